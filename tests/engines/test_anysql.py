"""What is particular to `type: sql`."""

import sys
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import oracle

from checks.findings import Unreadable
from checks.rows import suspects
from checks.tables import Buckets, Field, Form, Measure, View
from copywatch.engines import scratch
from copywatch.engines.anysql import catalogue, feed
from copywatch.engines.anysql.session import SqlSession
from copywatch.engines.anysql.vendors import vendor_of
from tests.exports.builders import activity, column, copy_job, export, external
from tests.support.anysql import THROUGH_SQL
from tests.support.watched import COLUMNS, at, numbered, without


@pytest.fixture
def streamed(monkeypatch):
    """The number of rows that each statement streamed. `then` runs after the first that reads many."""
    seen, batches = SimpleNamespace(sizes=[], then=None, least=100), SqlSession.batches

    def counted(session, select):
        rows = list(batches(session, select))
        seen.sizes.append(sum(map(len, rows)))
        if seen.then and seen.sizes[-1] > seen.least:
            then, seen.then = seen.then, None
            then()
        yield from rows

    monkeypatch.setattr(SqlSession, "batches", counted)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("name", THROUGH_SQL)
def test_a_comparison_reads_the_table_once(watch, streamed, name):
    copy, rows = watch(name, "delta"), [(*row, f"n{row[0]}") for row in numbered(3_000)]
    copy.table["freshness"] = "30d"
    copy.fill(rows, without(rows, 7), COLUMNS | {"note": "text"}, key=["id"])
    assert copy.check()["rows_missing"]["keys"] == [[7]]
    assert [size for size in streamed.sizes if size > 2_000] == [3_000]


def test_a_source_without_a_key_is_read_once_and_its_suspects_again(watch, streamed):
    copy, rows = watch("sql-postgres", "delta"), numbered(3_000)
    copy.table["key"] = None
    copy.fill(rows, [*without(rows, 7, 8), (0, at(0))])
    assert copy.check().counts == {"rows_missing": 2, "rows_extra": 1}
    copy.destination.write("dst", COLUMNS, without(rows, 7, 8, 9, 10))
    streamed.then = lambda: copy.source.execute("DELETE FROM src WHERE id = 10")
    streamed.least = 2_000
    assert copy.check(hours=1).counts == {"rows_missing": 3}
    assert [size for size in streamed.sizes if size > 2_000] == [3_000] * 2


KEYLESS = {
    "id": (COLUMNS, numbered(3_000), {}),
    "time": (COLUMNS, [(n % 2, at(n)) for n in range(3_000)], {}),
    "repeats": (COLUMNS, [(n % 500, at(n % 500)) for n in range(0, 9_000, 3)], {}),
    "few values": (COLUMNS, [(n % 50, at(n // 50)) for n in range(3_000)], {}),
    "text": ({"name": "text"}, [(f"n{n // 3}",) for n in range(3_000)], {"watermark": None}),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", KEYLESS)
@pytest.mark.parametrize(
    "sides", [("sql-postgres", "duckdb"), ("duckdb", "sql-postgres"), ("sql-mariadb", "sql-mariadb")]
)
def test_whole_rows_are_read_once_for_each_comparison(watch, streamed, sides, shape):
    copy, (columns, rows, settings) = watch(*sides), KEYLESS[shape]
    copy.table |= {"key": None} | settings
    copy.fill(rows, rows[:7] + rows[9:], columns)

    checks = [copy.check(hours=hours) for hours in (0, 50)]

    assert checks[-1].counts == {"rows_missing": 2}
    streaming = sum(side.startswith("sql-") for side in sides)
    assert len([size for size in streamed.sizes if size > 2_000]) == len(checks) * streaming


def test_suspects_that_are_too_many_to_list_are_read_by_their_spans(watch, streamed, monkeypatch):
    monkeypatch.setattr(feed, "_VALUES_A_LIST", 10)
    copy, rows = watch("duckdb", "sql-postgres"), numbered(3_000)
    copy.table |= {"key": None, "window": {"from": "2020-01-01"}}
    copy.fill(rows, rows[:100] + rows[200:])
    streamed.least = 2_000
    streamed.then = lambda: copy.destination.execute(
        f"INSERT INTO dst VALUES (101, '{at(101)}'), (200, '{at(200)}')"
    )
    assert copy.check().counts == {"rows_missing": 98}
    assert [size for size in streamed.sizes if size > 2_000] == [2_900]


def test_a_row_that_is_found_by_its_time_may_land_after_the_destination_was_read(watch, streamed):
    copy, rows = watch("duckdb", "sql-postgres"), [(0, at(n + 0.000_123)) for n in range(500)]
    copy.table["key"], streamed.least = None, 400
    copy.fill(rows, rows[2:])
    streamed.then = lambda: copy.destination.execute(f"INSERT INTO dst VALUES (0, '{rows[1][1]}')")
    assert copy.check().counts == {"rows_missing": 1}


@pytest.mark.slow
@pytest.mark.parametrize("key", [["id"], None])
@pytest.mark.parametrize("name", ["sql-postgres", "sql-sqlite"])
def test_a_row_that_lands_after_the_destination_was_read_is_no_loss(watch, streamed, name, key):
    copy = watch("duckdb", name)
    copy.table["key"], streamed.least = key, 400
    copy.fill(numbered(500), without(numbered(500), 7, 8))
    copy.table["sweep"] = "off"
    streamed.then = lambda: copy.destination.execute(f"INSERT INTO dst VALUES (7, '{at(7)}')")
    lost = copy.check()["rows_missing"]
    assert (lost["count"], lost["keys"]) == (1, [[8]] if key else [])


def test_rows_that_are_changed_and_copied_after_the_source_was_read_are_not_stale(
    watch, streamed, monkeypatch
):
    monkeypatch.setattr(suspects, "REMEMBERED", 5)
    copy = watch("sql-postgres", "delta")
    copy.fill(numbered(500), [(n, at(n + 600 * (n < 50))) for n in range(1, 501)])
    copy.table["sweep"] = "off"
    streamed.then = lambda: copy.source.execute("UPDATE src SET changed = changed + '600s' WHERE id < 50")
    assert copy.check().counts == {}


@pytest.mark.parametrize("name", ["sql-postgres", "sql-mariadb"])
@pytest.mark.parametrize("source", ["src", {"query": "SELECT * FROM src"}])
def test_digits_and_zones_are_kept(watch, name, source):
    columns = {"id": "bigint", "changed": "decimal(20,2)", "n": "decimal(38,18)", "z": "timestamptz"}
    columns |= {"r": "real", "d": "date", "b": "binary", "f": "bool"}
    east, big = datetime(2026, 3, 1, 5, 0, 0, 7, timezone(timedelta(hours=5))), "12345678901234567890."
    numbers = [big + "000000000000000001", "0", "0.000000000000000001", "-5"]
    rows = [(k, k, Decimal(n), east, 0.1234567, east.date(), b"\0\xff", True) for k, n in enumerate(numbers)]
    copy = watch(name, "duckdb")
    copy.table["source"] = source
    altered = [(0, 0, Decimal(big + "000000000000000002"), *rows[0][3:]), *rows[1:]]
    copy.fill(rows, altered, columns, columns | {"b": "blob"})
    assert copy.check()["values_altered"]["keys"] == [[0]]


def test_a_value_that_is_not_of_its_type_is_one_altered_row(watch):
    columns = COLUMNS | {"n": "int", "f": "double", "t": "timestamp", "d": "decimal(10,2)"}
    rows = [[k, at(k), 1, 1.5, at(0), 2.5] for k in range(9)]
    copy = watch("sql-sqlite", "duckdb")
    copy.fill(rows, rows, columns)
    changes = ["n = 'x'", "n = 1.4", "f = 'x'", "t = 'soon'", "d = 'n/a'", "t = '2026-03-01T02:00:00+02:00'"]
    for key, change in enumerate(changes):
        copy.source.execute(f"UPDATE src SET {change} WHERE id = {key}")
    assert copy.check()["values_altered"]["keys"] == [[0], [1], [2], [3], [4]]


def test_infinity_is_the_end_of_time(watch):
    copy, rows = watch("sql-postgres", "postgres"), [(1, at(1), "infinity"), (2, at(2), "-infinity")]
    copy.fill(rows, rows, COLUMNS | {"until": "timestamp"})
    assert copy.check().counts == {}


def test_a_sqlite_file_lies_beside_the_config_and_is_never_created(watch, tmp_path):
    copy = watch("sql-sqlite", "duckdb")
    copy.fill(numbered(3), numbered(3))
    copy.config["connections"]["from"]["url"] = "sqlite:///near.db"
    assert "no SQLite file" in copy.check()["check_failed"]["cause"]
    assert not (tmp_path / "near.db").exists()
    copy.source.path.rename(tmp_path / "near.db")
    assert copy.check(hours=1).counts == {}


def test_a_function_cannot_write(engines, read):
    engine = engines("sql-postgres")
    engine.execute("CREATE SEQUENCE s")
    with pytest.raises(Unreadable) as failure:
        read(engine, {"query": "SELECT nextval('s') AS k"}).measure(Measure("count"))
    assert "read-only" in failure.value.detail


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("oracle://u:hunter2@127.0.0.1:1/x", "pip install oracledb"),
        ("snowflake://u:hunter2@127.0.0.1:1/x", "pip install snowflake-sqlalchemy"),
        ("postgresql://u:hunter2@x@127.0.0.1:1/x", "%40"),
        ("u:hunter2", "dialect://"),
    ],
)
def test_a_bad_url_or_missing_driver_is_named_without_the_password(read, monkeypatch, url, advice):
    for driver in ("oracledb", "snowflake", "snowflake.sqlalchemy"):
        monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(Unreadable) as failure:
        read({"type": "sql", "url": url})
    assert advice in failure.value.advice
    assert "hunter2" not in repr(vars(failure.value))


def test_the_spool_is_capped(engines, read, monkeypatch):
    monkeypatch.setattr(scratch, "running_in_azure", lambda: True)
    monkeypatch.setattr(scratch, "MOST_BYTES_IN_AZURE", 10)
    engine = engines("sql-sqlite")
    engine.write("t", COLUMNS, numbered(100))
    table = read(engine)
    with pytest.raises(Unreadable, match="temporary disk"):
        table.digests(View((Field(table.columns[0], Form.INTEGER),)), Buckets())
    assert table.measure(Measure("count")) == (100,)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (oracle.NUMBER(), {"family": "decimal", "precision": None}),
        (oracle.NUMBER(10, 2), {"precision": 10, "scale": 2}),
        (sa.INTEGER(), {"family": "decimal", "precision": 38}),
        (oracle.DATE(), {"family": "timestamp", "unit": 10_000_000}),
        (oracle.TIMESTAMP(local_timezone=True), {"zoned": True}),
        (sa.CHAR(5), {"padded": True, "length": 5}),
    ],
)
def test_oracles_types_keep_their_precision(declared, expected):
    kind = catalogue._declared(SimpleNamespace(backend="oracle", vendor=vendor_of("oracle://")), declared)
    assert {name: getattr(kind, name) for name in expected} == expected


def test_a_sweep_finds_an_altered_row_in_its_slice(watch, monkeypatch):
    monkeypatch.setattr("checks.rows.reconciliation.SMALL", 10)
    copy, rows = watch("sql-sqlite", "duckdb"), [(*row, "a") for row in numbered(50)]
    copy.table["sweep"] = "2d"
    copy.fill(rows, [(*rows[0][:2], "b"), *rows[1:]], COLUMNS | {"note": "text"})
    assert [copy.check(hours=24 * day).counts for day in range(3)][-1] == {"values_altered": 1}


def test_the_commands_print_selects_that_run_and_say_what_they_cannot(watch, cli):
    copy = watch("sql-sqlite", "sql-sqlite")
    copy.fill(numbered(20), without(numbered(20), 7), key=["id"])
    incident = copy.check().incidents[0]["id"]
    plan = cli("repair", incident, "--format", "json", "--config", copy.path)
    (select,) = (sql for step in plan.json["steps"] for sql in step["sql"])
    assert copy.source.execute(select) == [(7, str(at(7)))]
    assert "No statement is printed" in plan.stdout
    assert "SELECT" in cli("explain", incident, "--config", copy.path).stdout
    assert "--target" in cli("ddl", "--config", copy.path).stdout
    assert "CREATE TABLE" in cli("ddl", "--target", "warehouse", "--config", copy.path).stdout
    assert cli("doctor", "--config", copy.path).exit_code == 0


def test_init_reads_oracle_through_sql_and_says_how_each_table_is_compared(tmp_path, cli):
    keyed = activity(into="a", write="Upsert", keys=["id"], watermark=column("modified", "DATE"))
    export(tmp_path, copy_job(keyed, activity(into="b"), source=external("OracleTable")))
    said = cli("init", tmp_path, "--output", tmp_path / "out.yaml").stdout
    assert "type: sql\n" in (tmp_path / "out.yaml").read_text()
    assert "dbo.a: compared by key (id), with the watermark modified." in said
    assert "or else by whole rows, without a watermark.\n    Stronger: Name a unique `key`" in said
    assert "pip install oracledb" in said


def test_a_table_without_a_key_is_compared_by_whole_rows(watch):
    copy, rows = watch("sql-sqlite", "delta"), numbered(20) * 2
    del copy.table["key"]
    copy.fill(rows, rows[1:])
    assert copy.check().counts == {"rows_missing": 1}


@pytest.mark.parametrize(
    ("declared", "standing"), [("timestamptz", "lost"), ("string", "lost"), ("numeric", "waiting")]
)
def test_sqlite_keeps_a_time_as_text_under_any_declared_type(watch, declared, standing):
    copy, rows = watch("sql-sqlite", "sql-sqlite"), [(n, f"2026-01-0{n} 00:00:00+00:00") for n in range(1, 6)]
    copy.fill(rows, rows[1:], {"id": "bigint", "changed": declared})
    assert [line["standing"] for line in copy.check().result["checked"] if line["table"]] == [standing]
