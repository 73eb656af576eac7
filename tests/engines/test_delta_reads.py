"""Delta reads only what it needs, and skips nothing that it needs."""

import io
import json
import os
import shutil
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from checks.columns import to_ticks
from checks.tables import KEY, Between, Buckets, Field, Form, IsNull, Measure, View
from copywatch.engines.delta.session import TableSession
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.failures import TooLarge

COUNT = Measure("count")
IO = Path("/proc/self/io")
counts_bytes = pytest.mark.skipif(not IO.exists(), reason="It takes Linux to count the bytes read.")


def fields(table):
    return [Field(c, Form.INTEGER if c.type.bits else Form.INSTANT) for c in table.columns]


@pytest.fixture
def lake(engines):
    """Ten files, of which only those that a test leaves can be read."""
    lake = engines("delta")
    for first in range(0, 1000, 100):
        rows = duckdb.sql(
            "SELECT n AS id, TIMESTAMP '2026-01-01' + n * INTERVAL '1000123 microseconds' AS changed "
            f"FROM range({first}, {first + 100}) AS numbers(n)"
        )
        write_deltalake(lake.folder("t"), rows, mode="append")
    return lake


def leave(lake, *firsts):
    for file in lake.folder("t").glob("*.parquet"):
        if pq.read_table(file)["id"][0].as_py() not in firsts:
            file.unlink()


def stamp(number):
    return to_ticks(datetime(2026, 1, 1, tzinfo=UTC)) + number * 10_001_230


def test_filters_ranges_and_keys_open_only_their_files(lake, read):
    leave(lake, 100, 900)
    table = read(lake)
    key, changed = fields(table)
    view = View((key,), changed)

    assert table.measure(COUNT, where=[Between(changed, stamp(999) - 1)]) == (1,)
    assert table.measure(COUNT, where=[IsNull(changed.column)]) == (0,)
    assert len(list(table.rows(view, Buckets(width=10), [11, 95]))) == 20
    assert len(table.lookup(view, Buckets(), [(100,), (999,)])) == 2
    assert table.measure(COUNT, Measure("min", key), Measure("max", changed)) == (1000, 0, stamp(999))


def test_a_survey_serves_its_version_and_no_later_one(lake, read):
    table = read(lake)
    view = View(fields(table)[:1])
    table.digests(view, Buckets())
    leave(lake)
    assert len(table.lookup(view, Buckets(), [(5,), (500,)])) == 2
    write_deltalake(lake.folder("t"), pa.table({"id": [5]}), mode="overwrite", schema_mode="overwrite")
    assert len(table.lookup(view, Buckets(), [(5,), (500,)])) == 1


def test_rows_that_do_not_fit_in_memory_are_streamed(lake, read, monkeypatch):
    monkeypatch.setattr("copywatch.engines.delta.scans.MOST_KEPT_BYTES", 100_000)
    table = read(lake)
    key, _ = fields(table)
    assert table.digests(View((key,), where=(Between(key, 9),)), Buckets())[0].rows == 990


def test_kept_rows_make_room_for_a_statement_that_needs_it(lake, read, monkeypatch):
    fetch = DuckDbSession.fetch

    def cramped(session, sql):
        if "GROUP BY" in sql and fetch(session, "FROM duckdb_tables()"):
            raise TooLarge("No room.")
        return fetch(session, sql)

    monkeypatch.setattr(DuckDbSession, "fetch", cramped)
    table = read(lake)
    assert table.digests(View(fields(table)[:1]), Buckets())[0].rows == 1000


def test_files_without_statistics_are_read(lake, read):
    for version in (0, 9):
        commit = lake.folder("t") / "_delta_log" / f"{version:020}.json"
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for action in actions:
            action.get("add", {}).pop("stats", None)
        commit.write_text("\n".join(map(json.dumps, actions)))
    table = read(lake)
    key, changed = fields(table)

    assert table.measure(COUNT) == (1000,)
    assert table.measure(Measure("min", key), Measure("max", changed)) == (0, stamp(999))
    assert table.measure(COUNT, where=[Between(key, 949)]) == (50,)


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")], ids=str)
def test_bounds_hold_to_the_ends_of_the_calendar(engines, read, kind, partitioned):
    lake = engines("delta")
    days = [date(1, 1, 2), date(1969, 12, 31), date(2026, 1, 1), date(9999, 12, 30)]
    for day in days:
        rows = pa.table({"A b": pa.array([day]).cast(kind), "n": [1]})
        write_deltalake(lake.folder("t"), rows, mode="append", partition_by=["A b"] if partitioned else None)
    table = read(lake)
    field = next(each for each in fields(table) if each.column.name == "A b")
    ticks = [to_ticks(datetime(day.year, day.month, day.day, tzinfo=UTC)) for day in days]

    for place, at in enumerate(ticks):
        assert table.measure(COUNT, where=[Between(field, at - 1)]) == (4 - place,)
        assert table.measure(COUNT, where=[Between(field, None, at)]) == (place + 1,)
    assert table.measure(Measure("min", field), Measure("max", field)) == (ticks[0], ticks[-1])


def test_a_deletion_vector_keeps_its_places_when_row_groups_are_skipped(samples, tmp_path, read):
    folder = shutil.copytree(
        samples / "delta" / "table-with-dv-small", tmp_path / "t", copy_function=shutil.copyfile
    )
    (file,) = folder.glob("*.parquet")
    size = file.stat().st_size
    pq.write_table(pq.read_table(file), file, row_group_size=2)
    for commit in folder.glob("_delta_log/*.json"):
        commit.write_text(commit.read_text().replace(f'"size":{size}', f'"size":{file.stat().st_size}'))
    table = read({"type": "delta", "path": str(tmp_path)})
    (value,) = fields(table)

    for above in range(-1, 10):
        rows = table.rows(View((value,), where=(Between(value, above),)), Buckets())
        assert sorted(row[KEY] for row in rows) == list(range(max(above + 1, 1), 9))
    assert table.measure(COUNT) == (8,)
    assert table.measure(Measure("min", value), Measure("max", value)) == (1, 8)


def test_a_renamed_column_is_filtered_by_its_own_statistics(engines, read):
    lake = engines("delta")
    write_deltalake(lake.folder("t"), pa.table({"a": [1, 2], "b": [100, 200]}))
    commit = next(lake.folder("t").glob("_delta_log/*.json"))
    actions = {
        name: body for line in commit.read_text().splitlines() for name, body in json.loads(line).items()
    }
    schema = json.loads(actions["metaData"]["schemaString"])
    for number, (column, name) in enumerate(zip(schema["fields"], "ba", strict=True), 1):
        mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": column["name"]}
        column |= {"name": name, "metadata": mapping}
    settings = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"}
    actions["metaData"] |= {"schemaString": json.dumps(schema), "configuration": settings}
    actions["protocol"] = {"minReaderVersion": 2, "minWriterVersion": 5}
    commit.write_text("\n".join(json.dumps({name: body}) for name, body in actions.items()))
    table = read(lake)
    b, a = fields(table)

    assert table.measure(COUNT, where=[Between(a, 150)]) == (1,)
    assert table.measure(COUNT, where=[Between(b, None, 1)]) == (1,)
    assert table.measure(Measure("max", a), Measure("max", b)) == (200, 2)


@counts_bytes
def test_a_comparison_that_names_lost_rows_reads_its_columns_once(watch):
    copy = watch("delta", "delta")
    copy.table["sweep"] = "off"
    rows = (
        "SELECT (hash(n) >> 2)::bigint AS id, make_timestamp((hash(-n) >> 14)::bigint) AS changed "
        "FROM range(150000) AS numbers(n)"
    )
    copy.table["write"] = "merge"
    write_deltalake(copy.source.folder("src"), duckdb.sql(rows))
    write_deltalake(copy.destination.folder("dst"), duckdb.sql(f"{rows} WHERE n % 30000 <> 7"))
    copy.check("--dry-run")  # Imports read files too.
    folders = copy.source.folder("src"), copy.destination.folder("dst")
    stored = sum(file.stat().st_size for folder in folders for file in folder.glob("*.parquet"))

    before = int(IO.read_text().split()[1])
    assert copy.check().counts["rows_missing"] == 5
    assert int(IO.read_text().split()[1]) - before < 1.5 * stored


@counts_bytes
def test_the_newest_rows_cost_little_more_than_their_own_file(engines, read):
    lake = engines("delta")
    for numbers in ("range(200000)", "range(200000, 200100)"):
        rows = duckdb.sql(
            "SELECT n AS id, TIMESTAMP '2026-01-01' + n * INTERVAL '1000123 microseconds' AS changed "
            f"FROM {numbers} AS numbers(n)"
        )
        write_deltalake(lake.folder("t"), rows, mode="append")
    table = read(lake)
    key, changed = fields(table)
    newest = View((key,), changed, where=(Between(changed, stamp(199_999)),))

    before = int(IO.read_text().split()[1])
    assert table.digests(newest, Buckets())[0].rows == 100
    assert int(IO.read_text().split()[1]) - before < 300_000


def rewrite(file, content):
    """An hour after the table's writer."""
    later = file.stat().st_mtime + 3_600
    file.write_bytes(content)
    os.utime(file, (later, later))


def with_fewer_rows(file):
    """As long as it was, since Parquet allows a gap before the footer."""
    content = io.BytesIO()
    pq.write_table(pq.ParquetFile(file).read()[:1], content, store_schema=False, write_statistics=False)
    whole = content.getvalue()
    footer = 8 + int.from_bytes(whole[-8:-4], "little")
    return whole[:-footer].ljust(file.stat().st_size - footer, b"\0") + whole[-footer:]


HARMS = {
    "gone": Path.unlink,
    "cut": lambda file: file.write_bytes(b"PAR1"),
    "spoilt": lambda file: rewrite(file, bytes(file.stat().st_size)),
    "replaced": lambda file: rewrite(file, with_fewer_rows(file)),
}


def test_files_are_read_for_a_count_only_once_one_has_changed(engines, read, monkeypatch):
    lake = engines("delta")
    write_deltalake(lake.folder("t"), pa.table({"id": [1, 2], "day": ["a b:c%", "é"]}), partition_by=["day"])
    scans, scanned = [], TableSession._scanned
    monkeypatch.setattr(TableSession, "_scanned", lambda *given: scans.append(1) or scanned(*given))
    read(lake).require_files()
    assert scans == []
    file = next(lake.folder("t").glob("*/*.parquet"))
    rewrite(file, file.read_bytes())
    read(lake).require_files()
    assert scans == [1]


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
@pytest.mark.parametrize("has_source", [True, False])
def test_a_table_with_a_lost_file_is_not_passed_on_the_logs_word(site, tmp_path, harm, has_source):
    for first in (0, 10):
        rows = pa.table({"id": range(first, first + 10), "day": ["a b:c"] * 10})
        write_deltalake(tmp_path / "lake" / "t0", rows, mode="append", partition_by=["day"])
    site.tables[0] = {"destination": "t0"} | ({"source": "t0", "key": "none"} if has_source else {})
    site.tables[0]["freshness"] = "3650d"
    if not has_source:
        del site.settings["jobs"][0]["source"]
    site.connect_really("to", {"type": "delta", "path": str(tmp_path / "lake")})
    site.run()
    assert site.cards() == []
    harm(next((tmp_path / "lake" / "t0").glob("*/*.parquet")))
    site.now += timedelta(days=1)
    site.run(10)
    assert site.cards() == [[("opened", "check_failed")]]


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["commit", "lost file", "spoilt file"])
def test_after_a_run_an_unchanged_version_is_not_read_again(site, tmp_path, monkeypatch, harm):
    folder = tmp_path / "lake" / "t0"
    rows = "SELECT n AS id, TIMESTAMP '2026-01-01' + to_seconds(n) AS changed FROM range(20) r(n)"
    write_deltalake(folder, duckdb.sql(rows))
    site.connect_really("to", {"type": "delta", "path": str(tmp_path / "lake")})
    scans, scanned = [], TableSession._scanned
    monkeypatch.setattr(TableSession, "_scanned", lambda *given: scans.append(1) or scanned(*given))

    def run():
        scans.clear()
        site.ran(str(site.now))
        site.run(10)
        return bool(scans), site.cards()

    assert [run(), run(), run()] == [(True, []), (True, []), (False, [])]
    (file,) = folder.glob("*.parquet")
    if harm == "commit":
        write_deltalake(folder, duckdb.sql(f"{rows} WHERE n <> 7"), mode="overwrite")
    elif harm == "lost file":
        file.unlink()
    else:
        file.write_bytes(bytes(file.stat().st_size))
    assert run() == (True, [[("opened", "rows_missing" if harm == "commit" else "check_failed")]])
    assert run() == (True, [])
