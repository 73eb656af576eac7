import duckdb
import pytest
import yaml

from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.page.view import build_page
from copywatch.watch.check import run_check
from tests.page.estates import NOW


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "zone", "ending"),
    [
        ("TIMESTAMP", {"timezone": "Asia/Tokyo"}, ":00 (Asia/Tokyo)"),
        ("TIMESTAMP", {}, ":00 (as stored)"),
        ("TIMESTAMPTZ", {"timezone": "Asia/Tokyo"}, ":00Z"),
    ],
)
def test_a_watermark_names_its_zone(tmp_path, kind, zone, ending):
    for name, kept in (("crm", "true"), ("lake", "n > 20")):
        with duckdb.connect(tmp_path / f"{name}.duckdb") as database:
            database.execute(f"""CREATE TABLE t AS SELECT n AS id,
                {kind} '2026-03-01' + to_hours(n) AS changed FROM range(100) r(n) WHERE {kept}""")
    connections = {name: {"type": "duckdb", "path": f"{name}.duckdb"} | zone for name in ("crm", "lake")}
    table = {"source": "t", "destination": "t", "key": "id", "watermark": "changed"}
    jobs = [{"name": "j", "source": "crm", "destination": "lake", "tables": [table]}]
    path = tmp_path / "copywatch.yaml"
    path.write_text(yaml.safe_dump({"connections": connections, "jobs": jobs}))
    run_check(load_config(path), NOW)
    with open_context(load_config(path), NOW) as context:
        told = build_page(context).open[0].told[0]
    assert [part.endswith(ending) for part in told.facts["Watermark"].split("; ")] == [True, True]
    assert told.charts[0].title == f"Where the rows lie, by watermark{ending.removeprefix(':00').strip('Z')}"
