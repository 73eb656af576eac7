"""For each kind of loss, the printed repair is carried out and the next check closes the incident."""

from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from copywatch.engines.sqlserver.engine import SqlServer
from copywatch.engines.sqlserver.script import WarehouseScript
from tests.support.engines import ENGINES, MYSQLS
from tests.support.repairs import carry_out, execute, held, load, mend, planned, statements, words
from tests.support.watched import COLUMNS, at, numbered, without

pytestmark = pytest.mark.slow

NAMED = COLUMNS | {"name": "text"}
everywhere = pytest.mark.parametrize("destination", ENGINES)


def named(count):
    return [(*row, f"n{row[0]}") for row in numbered(count)]


@pytest.mark.parametrize("destination", [*ENGINES, *MYSQLS])
@pytest.mark.parametrize("write", ["merge", "append"])
def test_late_stale_back_dated_and_null_rows_are_mended_together(watch, destination, write):
    copy = watch("duckdb", destination)
    copy.table["write"] = write
    source = [*without(named(20), 5, 6), (5, at(15), "newer"), (6, at(1), "set back"), (30, None, "null")]
    copy.fill([*source, (40, at(999), "waiting")], without(named(20), 2, 3), NAMED)
    plan = mend(copy)
    assert {name for (name,) in held(copy, "name")} >= {"n2", "n3", "newer", "set back", "null"}
    assert ("waiting",) not in held(copy, "name")
    assert "reset" not in words(plan).lower()


@pytest.mark.parametrize("source", ENGINES)
def test_many_scattered_rows_are_fetched_by_range_through_the_filter_and_the_mapping(watch, source):
    copy = watch(source, "postgres")
    copy.table |= {
        "where": "name <> 'n9' -- not that",
        "columns": {"id": "Key", "changed": "at", "name": "label"},
    }
    copy.table["destination"] = "DST"
    kept = [row for row in named(700) if row[0] % 3 or row[0] == 699]
    copy.fill(named(700), kept, NAMED, {"Key": "bigint", "at": "timestamp", "label": "text"})
    plan = mend(copy)
    assert " IN (" not in statements(plan)
    assert len(held(copy)) == 699


@pytest.mark.parametrize("source", ENGINES)
def test_a_source_query_is_honoured(watch, source):
    copy = watch(source, "duckdb")
    copy.table["source"] = {"query": "WITH q AS (SELECT * FROM src) SELECT id, changed FROM q WHERE id <> 4;"}
    copy.fill(numbered(9), without(numbered(9), 3, 4))
    mend(copy)
    assert len(held(copy)) == 8


@everywhere
@pytest.mark.parametrize("write", ["merge", "append"])
def test_a_repair_spares_a_newer_row_and_survives_double_loading_and_a_second_go(watch, destination, write):
    copy = watch("duckdb", destination)
    copy.table["write"] = write
    copy.fill(named(9), without(named(9), 2, 3), NAMED)
    plan = planned(copy)

    def meanwhile(step):
        if step["into"]:
            load(copy.destination, step["into"], named(3)[1:])

    load(copy.destination, "dst", [(2, at(50), "newer")])
    for _ in range(2):
        carry_out(plan, copy.source, copy.destination, meanwhile)
    assert [name for key, name in held(copy, "id, name") if key in (2, 3)] == ["newer", "n3"]


def test_the_seventh_digit_bounds_the_back_fill(watch):
    copy = watch("sqlserver", "duckdb")
    rows = [(n, f"2026-03-01 00:00:0{n}.1234563") for n in range(1, 6)]
    copy.fill(
        rows,
        without(rows, 3),
        {"id": "int", "changed": "timestamp(7)"},
        {"id": "int", "changed": "timestamp"},
    )
    assert "00:00:03.1234563" in statements(mend(copy))


def test_rows_lost_to_a_coarse_watermark_are_mended(watch):
    copy = watch("postgres", "postgres")
    rows = [(n, at(n // 2 + n % 2 / 4)) for n in range(2, 20)]
    copy.fill(rows, without(rows, 7), COLUMNS, {"id": "bigint", "changed": "timestamp(0)"})
    plan = planned(copy)
    reload = next(n for n, step in enumerate(plan["steps"]) if "full precision" in step["text"])
    carry_out({"steps": plan["steps"][:reload]}, copy.source, copy.destination)
    assert copy.check(hours=1).counts == {"watermark_precision": None}


def test_the_repeated_hour_is_mended(watch):
    copy = watch()
    copy.config["connections"]["from"]["timezone"] = "Europe/Berlin"
    rows = [(n, datetime(2025, 10, 26, 1, 30) + timedelta(minutes=10 * n)) for n in range(12)]
    copy.fill(rows, without(rows, 4, 5))
    assert "in UTC" in words(mend(copy))


@everywhere
def test_hostile_names_and_composite_text_keys_stay_text(watch, destination):
    copy = watch("postgres", destination)
    columns = {"a'b]`c": "text", "select": "uuid", "changed": "timestamptz"}
    copy.table["key"] = list(columns)[:2]
    keys = ["o'x", "'; DROP TABLE dst; --", "back\\slash\\", "é*/", "Q", "q", "last"]
    rows = [(key, UUID(int=1), at(n)) for n, key in enumerate(keys)]
    copy.fill(rows, rows[-2:], columns)
    mend(copy)
    assert len(held(copy)) == len(keys)


def test_control_characters_in_keys_reach_no_terminal(watch):
    copy = watch("postgres", "duckdb")
    rows = [("a\n\x1b[31m", at(1)), ("z", at(2))]
    copy.fill(rows, rows[1:], {"id": "text", "changed": "timestamp"})
    assert "\x1b" not in statements(mend(copy))


@everywhere
@pytest.mark.parametrize("write", ["merge", "append"])
def test_duplicates_go_even_exact_copies_and_only_append_keeps_history(watch, destination, write):
    copy = watch("duckdb", destination)
    copy.table["write"] = write
    copy.fill(named(6), [*named(6), *named(3), *named(1), (2, at(0), "old")], NAMED)
    plan = mend(copy)
    assert len(held(copy)) == (7 if write == "append" else 6)
    assert ("Do not reset" in words(plan)) == (write == "append")


def test_a_warehouse_has_its_duplicates_replaced(watch, monkeypatch):
    copy = watch("duckdb", "sqlserver")
    monkeypatch.setattr(SqlServer, "script", lambda *_: WarehouseScript())
    copy.fill(named(6), [*named(6), *named(3)], NAMED)
    assert "copywatch_kept" in statements(mend(copy))


@everywhere
@pytest.mark.parametrize(("kind", "yes", "no"), [("text", "True", "False"), ("bool", True, False)])
def test_scd2_keeps_history_and_one_current_row_a_key(watch, destination, kind, yes, no):
    copy = watch("duckdb", destination)
    copy.table |= {"write": "scd2", "deletes": "mirrored"}
    copy.job["grace"] = "1h"
    versions = [
        (1, at(0), yes),
        (3, at(3), yes),
        (3, at(3), yes),
        (3, at(1), yes),
        (4, at(4), yes),
        (8, at(2), yes),
    ]
    scd2 = COLUMNS | {"copyjob_is_current": kind, "copyjob_valid_to": "text"}
    copy.fill(numbered(4), [(*row, "9999-12-31") for row in versions], COLUMNS, scd2)
    copy.check()
    mend(copy, hours=2)
    rows = held(copy, "id, copyjob_is_current, copyjob_valid_to")
    assert [(key, end) for key, flag, end in rows if flag == yes] == [(n, "9999-12-31") for n in range(1, 5)]
    assert [key for key, flag, end in rows if flag == no and end < "9999"] == [1, 3, 8]


@everywhere
def test_unmirrored_deletes_go_and_missing_rows_come_though_counts_match(watch, destination):
    copy = watch("duckdb", destination)
    copy.table["deletes"], copy.job["grace"] = "mirrored", "1h"
    rows = [(key, at(n)) for n, key in enumerate(["a", "A", "b", "z"])]
    copy.fill(without(rows, "a"), without(rows, "b"), {"id": "text", "changed": "timestamp"})
    copy.check()
    mend(copy, hours=2)
    assert held(copy, "id") == [("A",), ("b",), ("z",)]


@pytest.mark.parametrize("destination", ["postgres", "duckdb", "delta"])
def test_a_narrow_column_is_widened_before_the_skipped_rows_are_fetched(watch, destination):
    copy = watch("duckdb", destination)
    rows = [(n, at(n), 2**40 if n == 3 else n) for n in range(1, 9)]
    copy.fill(rows, without(rows, 3), COLUMNS | {"points": "bigint"}, COLUMNS | {"points": "int"})
    copy.ran(-2)
    copy.ran(-1, table="dst", rows_read=2, rows_written=1, rows_skipped=1)
    plan = mend(copy)
    assert "BIGINT" in next(step["sql"][0] for step in plan["steps"] if step["sql"]).upper()


@everywhere
@pytest.mark.parametrize("write", ["merge", "append"])
def test_altered_values_are_copied_again(watch, destination, write):
    copy = watch("duckdb", destination)
    copy.table["write"] = write
    copy.fill(named(5), [*without(named(5), 2), (2, at(2), "old")], NAMED)
    mend(copy, "--values")
    assert len(held(copy)) == 5


def test_cut_decimals_get_a_wider_type_first(watch):
    copy = watch("postgres", "postgres")
    rows = [(1, at(1), Decimal("0." + "1" * 25)), (2, at(2), Decimal(2))]
    cut = [(1, at(1), Decimal("0.11")), rows[1]]
    copy.fill(rows, cut, COLUMNS | {"rate": "numeric"}, COLUMNS | {"rate": "decimal(38,18)"})
    mend(copy, "--values")
    assert held(copy, "rate")[0] == (rows[0][2],)


def test_an_overwriting_job_is_changed_first(watch):
    copy = watch("duckdb", "delta")
    copy.table["write"] = "overwrite"
    copy.fill(numbered(30), numbered(5, 26))
    assert "from Overwrite to Merge" in mend(copy)["steps"][0]["text"]


@pytest.mark.parametrize("copied", [0, 6])
def test_rows_proved_by_waiting_are_fetched_but_not_those_that_came_since(watch, copied):
    copy = watch()
    copy.fill(numbered(9), numbered(copied))
    copy.ran(-2)
    copy.ran(-1)
    copy.check()
    copy.ran(1)
    copy.source.write("src", COLUMNS, numbered(12))
    mend(copy, hours=2)
    assert len(held(copy)) == 9


def test_without_run_history_a_job_that_may_have_stopped_is_run_first(watch):
    copy = watch()
    copy.fill(numbered(9), numbered(6))
    copy.check()
    assert "may only have stopped" in words(mend(copy, hours=50))


@pytest.mark.parametrize(
    ("write", "destination"), [("merge", "duckdb"), ("append", "postgres"), ("append", "delta")]
)
def test_a_future_watermark_is_corrected_and_the_job_reset(watch, write, destination):
    copy = watch("postgres", destination)
    copy.table["write"], copy.job["item_id"] = write, "5f0c"
    rows = [*numbered(5), (99, datetime(2099, 1, 1))]
    copy.fill([*rows, *numbered(3, 6)], rows)

    def fabric(step):
        if step["text"].startswith("Run job"):
            if write == "merge":
                execute(copy.destination, "DELETE FROM dst")
            load(copy.destination, "dst", copy.source.execute("SELECT * FROM src"))

    plan = mend(copy, meanwhile=fabric)
    assert any("/copyJobs/5f0c/resetCopyJob" in (step["command"] or "") for step in plan["steps"])
    assert ("duplicates them" in words(plan)) == (write == "append")


def test_a_future_row_that_was_not_yet_copied_needs_no_reset(watch):
    copy = watch()
    copy.fill([*numbered(5), (99, datetime(2099, 1, 1))], numbered(5))
    assert "Reset" not in words(mend(copy))


@everywhere
def test_a_count_gap_is_filled_and_equal_rows_are_counted(watch, destination):
    copy = watch("duckdb", destination)
    copy.table["key"] = "none"
    copy.fill([*numbered(8), *numbered(1), (50, at(50))], without(numbered(8), 4))
    mend(copy)
    assert len(held(copy)) == 9


def test_a_table_without_a_watermark_is_mended_by_key(watch):
    copy = watch()
    del copy.table["watermark"]
    copy.fill(numbered(6), [(1, at(77)), *without(numbered(6), 4)])
    copy.check()
    mend(copy, hours=50)
    assert held(copy) == numbered(6)


def test_a_new_column_is_added(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    copy.check()
    copy.source.execute("ALTER TABLE src ADD COLUMN tier TEXT")
    assert 'ADD COLUMN "tier"' in statements(mend(copy, hours=1))


def test_a_watermark_in_an_unknown_zone_is_not_set_ahead_of_the_sources_clock(watch):
    copy = watch()
    copy.fill([*numbered(3), (8, None)], numbered(3))
    mend(copy)
    assert copy.source.execute("SELECT changed FROM src WHERE id = 8") == [(at(4),)]
