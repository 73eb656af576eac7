"""What differs between SQL Server's versions and Fabric's items, through the whole command."""

import pytest

from checks.tables import Buckets, Field, Form, View
from tests.support.fabric_server import WORKSPACE, fabric_error
from tests.support.watched import COLUMNS, at, numbered, without

TEXTS = [
    "plain",
    "",
    "a ",
    "a\nb",
    "\x7f\x80",
    "é",
    "\u07ff\u0800",
    "日本",
    "\uffff",
    "😀",
    "x\U00010000\U0010ffff<&",
]
REFRESH = f"workspaces/{WORKSPACE}/sqlEndpoints/e1/refreshMetadata"
MINUTE = 1 / 60


def test_2016_hashes_text_as_other_engines_do(engines, read):
    old, digests = engines("sqlserver"), []
    old.set_up(edition=3, version=13)
    for engine in (old, engines("duckdb")):
        engine.write("t", {"k": "text", "v": "text"}, list(zip(TEXTS, [None, *TEXTS], strict=False)))
        table = read(engine)
        key, value = (Field(column, Form.TEXT) for column in table.columns)
        digests.append(table.digests(View((key,), values=(value,)), Buckets(count=1_000)))
    assert digests[0] == digests[1]


def test_2016_finds_a_lost_text_key_and_a_value_with_too_many_bytes(watch):
    copy = watch("sqlserver", "sqlserver")
    copy.source.set_up(edition=2, version=14)
    copy.destination.set_up(edition=11, item="DataWarehouse", collation="Latin1_General_100_BIN2_UTF8")
    rows = [("é😀", at(1), "日本語"), ("ü", at(2), "éééé"), ("a", at(3), "abcd")]
    columns = {"id": "nvarchar(9)", "changed": "timestamp", "note": "nvarchar(4)"}
    copy.fill(rows, rows[1:], columns, columns | {"id": "varchar(40)", "note": "varchar(8)"})
    checked = copy.check()
    assert checked.counts == {"rows_missing": 1, "type_narrowed": 1}
    assert checked["rows_missing"]["keys"] == checked["type_narrowed"]["keys"] == [["é😀"]]


def test_2016_compares_whole_rows_of_text_with_an_endpoints_cut_ones(watch):
    copy = watch("sqlserver", "sqlserver")
    copy.source.set_up(edition=2, version=13)
    copy.destination.set_up(edition=11, item="LakeWarehouse", collation="Latin1_General_100_BIN2_UTF8")
    del copy.table["key"]
    copy.fill(
        [(1, at(1), "é" * 4_001), (2, at(2), "😀")],
        [(1, at(1), "é" * 4_000), (2, at(2), "😀")],
        COLUMNS | {"note": "text"},
        COLUMNS | {"note": "varchar(8000)"},
    )
    checked = copy.check()
    assert (checked.counts, checked.result["checked"][0]["standing"]) == ({}, "whole")


@pytest.mark.parametrize("source", ["src", {"query": "SELECT * FROM src"}], ids=["table", "query"])
def test_a_masked_column_is_left_out_and_a_masked_key_is_refused(watch, source):
    copy = watch("sqlserver")
    rows = [(*row, 7, 8) for row in numbered(3)]
    copy.fill(rows, rows, COLUMNS | {"pay": "int", "age": "int"})
    copy.table["source"] = source
    copy.source.mask("pay")
    copy.source.mask("age", may_unmask=True)
    checked = copy.check()
    assert (checked.counts, "lacks UNMASK: pay." in checked.remarks) == ({}, True)
    copy.source.mask("id")
    assert "UNMASK" in copy.check(hours=1)["check_failed"]["advice"]


def test_widening_keeps_a_columns_collation(watch, cli):
    copy = watch("duckdb", "sqlserver")
    copy.destination.set_up(collation="Finnish_Swedish_CS_AS")
    copy.fill([], [], COLUMNS | {"note": "text"}, COLUMNS | {"id": "int", "note": "varchar(5)"})
    copy.check()
    printed = cli("ddl", "--config", copy.path).stdout
    assert "[note] nvarchar(max) COLLATE Finnish_Swedish_CS_AS NULL;" in printed
    assert "[id] bigint NULL;" in printed


@pytest.fixture
def lake(watch):
    copy = watch("duckdb", "sqlserver")
    copy.destination.set_up(edition=11, item="LakeWarehouse", collation="Latin1_General_100_BIN2_UTF8")
    return copy


def test_an_endpoints_cut_is_no_loss_but_a_warehouses_is(lake):
    texts = ["a" * 9_000, "a" + "😀" * 3_000, "é" * 4_001, "a" * 7_999 + "日", "short", None]
    rows = [(*row, text) for row, text in zip(numbered(6), texts, strict=True)]
    shown = [(*row[:2], row[2] and row[2].encode()[:8_000].decode(errors="ignore")) for row in rows]
    lake.fill(rows, shown, COLUMNS | {"note": "text"}, COLUMNS | {"note": "varchar(8000)"})
    assert (lake.check().counts, lake.check().remarks) == ({}, "")

    lake.destination.execute("UPDATE dst SET note = left(note, 7000) WHERE id = 1")
    lake.check(hours=1)
    assert lake.check(hours=2)["values_altered"]["keys"] == [[1]]

    lake.destination.set_up(edition=11, item="DataWarehouse", collation="Latin1_General_100_BIN2_UTF8")
    assert lake.check(hours=3).counts == {"values_altered": 4, "type_lossy": None}


def test_a_sleeping_endpoint_gets_a_second_look_before_rows_count_as_lost(lake):
    lake.fill(numbered(5), without(numbered(5), 2))
    first = lake.check()
    assert (first.counts, first.incidents, "Not confirmed yet" in first.remarks) == ({}, [], True)
    assert "NOT CONFIRMED: no findings" in lake.command("check", hours=MINUTE).stdout
    # A day later it has slept again, and other rows are behind.
    lake.fill(numbered(9), without(numbered(9), 7))
    assert lake.check(hours=24).counts == {}
    assert lake.check(hours=48).counts == lake.check(hours=48 + MINUTE).counts == {"rows_missing": 1}


def test_a_daily_check_that_never_confirms_is_not_ok_and_pages_on_the_third_day(lake):
    days = []
    for day in range(3):
        lake.fill(numbered(9), without(numbered(9), 2 + day))
        days.append(lake.check(hours=24 * day))
    assert [(day.status, day.exit_code) for day in days] == [("warning", 0), ("warning", 0), ("unknown", 3)]
    assert [incident["kinds"] for incident in days[2].incidents] == [["check_failed"]]
    lake.fill(numbered(9), numbered(9))
    assert lake.check(hours=48 + 5 * MINUTE).status == "ok"


def test_a_doubt_of_one_kind_hides_no_loss_that_is_confirmed(lake):
    lake.fill(numbered(9), without(numbered(9), 2))
    assert "<skipped" in lake.command("check", "--format", "junit").stdout
    lake.fill(numbered(9), [*without(numbered(9), 2, 5), (5, at(0))])
    checked = lake.check(hours=24)
    assert (checked.counts, "Not confirmed yet" in checked.remarks) == ({"rows_missing": 1}, True)


def test_lag_on_the_day_after_a_mended_loss_is_no_loss(lake):
    lake.fill(numbered(9), without(numbered(9), 2))
    assert [lake.check(hours=hours).counts for hours in (0, 24)] == [{}, {"rows_missing": 1}]
    lake.fill(numbered(9), without(numbered(9), 7, 8))
    assert lake.check(hours=48).counts == {}


def test_what_only_the_sweep_sees_is_confirmed_too(lake, monkeypatch):
    monkeypatch.setattr("checks.rows.reconciliation.SMALL", 1)
    lake.table["sweep"] = "1d"
    rows = [(*row, 7) for row in numbered(3)]
    lake.fill(rows, [(*rows[0][:2], 8), *rows[1:]], COLUMNS | {"amount": "int"})
    first = lake.check()
    assert (first.counts, first.result["checked"][0]["standing"]) == ({}, "unknown")
    assert lake.check(hours=5 * MINUTE).counts == {"values_altered": 1}


def test_a_sleeping_endpoint_breaks_no_contract(lake):
    lake.table["freshness"] = "1h"
    lake.fill(numbered(1), numbered(1))
    lake.check()
    assert lake.check(hours=2).counts == {}
    lake.fill(numbered(2), numbered(2))
    assert lake.check(hours=2 + 5 * MINUTE).counts == {}
    assert lake.check(hours=4).counts == {}
    assert list(lake.check(hours=4 + 5 * MINUTE).counts) == ["freshness_broken"]


@pytest.mark.parametrize(
    ("answer", "arrives", "lost", "waits"),
    [
        ({"value": [{"tableName": "dst", "status": "Success"}]}, True, None, False),
        ({"value": [{"tableName": "dst", "status": "NotRun"}]}, False, 1, False),
        ({"value": [{"tableName": "dbo.dst", "status": "Failure"}]}, False, None, True),
        (fabric_error(403, "InsufficientPrivileges"), False, None, True),
    ],
)
def test_an_endpoint_is_refreshed_where_the_role_allows(lake, fabric, answer, arrives, lost, waits):
    class Routes(dict):
        def __getitem__(self, path):
            if path == REFRESH and arrives:
                lake.destination.execute("INSERT INTO dst VALUES (2, '2026-03-01 00:00:02')")
            return super().__getitem__(path)

    def lakehouse(host, endpoint):
        return {
            "displayName": "db",
            "properties": {"sqlEndpointProperties": {"connectionString": host, "id": endpoint}},
        }

    listed = {"value": [lakehouse("other.test", "e0"), lakehouse("127.0.0.1", "e1")]}
    fabric.routes = Routes({f"workspaces/{WORKSPACE}/lakehouses": listed, REFRESH: answer})
    fabric.add_item("job")
    lake.config["runs"] = [fabric.source]
    lake.fill(numbered(5), without(numbered(5), 2))
    checked = lake.check()
    assert (checked.counts.get("rows_missing"), "Not confirmed yet" in checked.remarks) == (lost, waits)
