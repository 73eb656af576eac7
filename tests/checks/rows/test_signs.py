"""`check --recent` finds a change behind the watermark, and reads no more than its signs call for."""

import pytest
from deltalake import DeltaTable

from checks.rows import recent
from copywatch.watch import steps
from tests.support.watched import COLUMNS, at, numbered

OLD = [(key, at(key * 7200)) for key in range(1, 51)]
BACK_FILL = [(key, at(5)) for key in range(901, 906)]
FIVE = [[key] for key, _ in BACK_FILL]
QUIET, COUNTED = "Nothing hints", "only counted"


@pytest.fixture(autouse=True)
def large(monkeypatch):
    """These few rows are treated as millions are."""
    for name in ("reconciliation.ALWAYS_COUNTED", "recent.ALWAYS_COUNTED", "signs._QUICKLY_COUNTED"):
        monkeypatch.setattr(f"checks.rows.{name}", 0)


def insert(side, rows, table="src"):
    if hasattr(side, "append"):
        side.append(table, COLUMNS, rows)
    else:
        side.execute(f"INSERT INTO {table} VALUES " + ", ".join(f"({key}, '{stamp}')" for key, stamp in rows))


def flush(copy):
    copy.source.execute("SELECT pg_stat_force_next_flush()")
    copy.source.execute("SELECT 1")


def run(copy, number):
    rows = numbered(10, 400_000 + number * 10_000)
    insert(copy.source, rows)
    insert(copy.destination, rows, "dst")


@pytest.fixture
def copy(watch):
    copy = watch("postgres", "delta")
    copy.fill(OLD, OLD, key=["id"])
    flush(copy)
    copy.check()
    return copy


@pytest.mark.parametrize("engine", ["postgres", "delta", "duckdb", "sqlserver", "mysql"])
def test_a_back_fill_is_named_at_once(watch, engine):
    copy = watch(engine, "delta")
    copy.fill(OLD, OLD)
    copy.check()
    run(copy, 1)
    assert "only the newest" in copy.check("--recent", hours=1).remarks
    insert(copy.source, BACK_FILL)

    assert copy.check("--recent", hours=2)["rows_missing"]["keys"] == FIVE


def test_a_back_fill_is_seen_before_the_counters_show_it(copy):
    flush(copy)  # The session now keeps its counts to itself for a while.
    insert(copy.source, BACK_FILL)

    assert copy.check("--recent", hours=1)["rows_missing"]["keys"] == FIVE


def test_clean_runs_are_not_counted_and_each_look_moves_on(copy):
    for number in (1, 2):
        run(copy, number)
        flush(copy)
        assert f"newest 10 rows. {QUIET}" in copy.check("--recent", hours=number).remarks


@pytest.mark.parametrize(
    "false_sign", ["BEGIN; INSERT INTO src VALUES (900, '2026-03-01'); ROLLBACK", "SELECT pg_stat_reset()"]
)
def test_a_false_sign_costs_one_count(copy, false_sign):
    copy.source.execute(false_sign)
    flush(copy)

    assert COUNTED in copy.check("--recent", hours=1).remarks
    assert QUIET in copy.check("--recent", hours=2).remarks


@pytest.mark.parametrize(
    ("made", "clean"),
    [
        ("CREATE VIEW src AS SELECT * FROM base", COUNTED),
        (
            "CREATE TABLE src (LIKE base) PARTITION BY RANGE (id); "
            "ALTER TABLE src ATTACH PARTITION base DEFAULT",
            QUIET,
        ),
    ],
)
def test_views_and_partitioned_tables_hide_no_back_fill(watch, made, clean):
    copy = watch("postgres", "delta")
    copy.fill(OLD, OLD)
    copy.source.execute(f"ALTER TABLE src RENAME TO base; {made}")
    flush(copy)
    copy.check()
    assert clean in copy.check("--recent", hours=1).remarks
    insert(copy.source, BACK_FILL, "base")
    flush(copy)

    assert copy.check("--recent", hours=2)["rows_missing"]["keys"] == FIVE


def test_rows_that_vanish_from_the_destination_are_a_sign(copy):
    DeltaTable(copy.destination.folder("dst")).delete("id = 3")
    run(copy, 1)
    flush(copy)

    assert copy.check("--recent", hours=1)["rows_missing"]["keys"] == [[3]]


def test_deletes_and_updates_do_not_cancel_a_back_fill(copy):
    copy.source.execute("DELETE FROM src WHERE id <= 5")
    copy.source.execute(f"UPDATE src SET changed = '{at(500_000)}' WHERE id BETWEEN 6 AND 10")
    insert(copy.source, BACK_FILL)
    flush(copy)

    assert copy.check("--recent", hours=1)["rows_missing"]["keys"] == FIVE


def test_a_late_update_is_found(copy):
    copy.source.execute(f"UPDATE src SET changed = '{at(50 * 7200 - 60)}' WHERE id = 1")
    flush(copy)

    assert copy.check("--recent", hours=1).counts == {"rows_stale": 1}


@pytest.mark.parametrize("write", ["append", "merge"])
def test_a_busy_table_with_accepted_extra_and_waiting_rows_is_compared_in_full_once_at_most(watch, write):
    copy = watch()
    copy.table["write"] = write
    source, copied = dict(OLD + BACK_FILL), [*OLD, (800, at(1))]
    copy.fill(list(source.items()), copied)
    copy.check()
    copy.command("accept", "--job", "job")
    assert "rows_missing" not in copy.check().counts
    partial = []
    for hour in (1, 2, 3):
        arrived = [row for row in source.items() if row not in copied and row not in BACK_FILL]
        copied = copied + arrived if write == "append" else list(dict(copied + arrived).items())
        source |= {hour: at(400_000 + hour * 10), 100 + hour: at(400_001 + hour * 10)}
        if hour > 1:
            del source[20 + hour]
        copy.fill(list(source.items()), copied)
        checked = copy.check("--recent", hours=hour)
        assert checked.counts.keys() <= {"rows_extra"}
        partial.append(COUNTED in checked.remarks)

    assert partial == [True, False, True]


def test_without_a_budget_a_sign_asks_for_the_full_comparison(copy, monkeypatch):
    insert(copy.source, BACK_FILL)
    with monkeypatch.context() as spent:
        look = recent.reconcile_recent
        spent.setattr(steps, "reconcile_recent", lambda *given, **_: look(*given, may_escalate=False))
        checked = copy.check("--recent", hours=1)
    assert (checked.counts, "budget" in checked.remarks) == ({}, True)

    assert copy.check("--recent", hours=2)["rows_missing"]["keys"] == FIVE
