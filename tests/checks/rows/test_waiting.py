"""Lost is not late: what is proved at once, and what only by waiting."""

from datetime import date

import pytest

from copywatch.engines.sql.table import SqlTable
from tests.support.nightly import written
from tests.support.watched import at, numbered, without

ROWS = numbered(300)


@pytest.mark.parametrize(("copied", "reason"), [([], "empty_destination"), (ROWS[:290], "never_copied")])
def test_rows_above_the_watermark_are_lost_once_the_grace_is_over(watch, copied, reason):
    copy = watch("postgres", "delta")
    copy.fill(ROWS, copied)
    assert (copy.check().counts, copy.check(hours=47).counts) == ({}, {})

    copy.fill(ROWS + numbered(7, 400), copied)
    missing = copy.check(hours=49)["rows_missing"]

    assert (missing["count"], missing["reason"]) == (300 - len(copied), reason)
    assert copy.check(hours=50).counts == {"rows_missing": 300 - len(copied)}


def test_the_grace_is_twice_the_schedules_longest_gap_if_that_is_more(watch):
    copy = watch()
    copy.job["every"] = "3d"
    copy.fill(ROWS, ROWS[:290])

    assert [copy.check(hours=hours).status for hours in (0, 143, 145)] == ["ok", "ok", "failing"]


def test_only_a_successful_run_that_began_later_proves_a_waiting_row_lost(watch):
    copy = watch()
    copy.fill(ROWS, ROWS[:290])
    copy.ran(-3)
    copy.ran(-2)
    assert (copy.check().counts, "rows_missing" in copy.check(hours=40).counts) == ({}, False)

    copy.ran(41)

    assert copy.check(hours=42)["rows_missing"]["count"] == 10


@pytest.mark.parametrize("status", ["running", "failed", "cancelled"])
def test_a_half_written_run_is_no_loss_until_a_later_run_has_succeeded(watch, status):
    copy = watch()
    copy.fill(ROWS, ROWS[::2])
    copy.ran(-3)
    copy.ran(-0.5, status)
    first = copy.check()
    assert "rows_missing" not in first.counts
    assert "no loss is proved yet" in first.remarks

    copy.fill(ROWS, without(ROWS, 10))
    copy.ran(1)

    assert copy.check(hours=2)["rows_missing"]["keys"] == [[10]]


def test_a_run_is_judged_only_once_a_lagging_destination_shows_it(watch):
    copy = watch()
    copy.config["connections"]["to"]["lag"] = "30m"
    copy.fill(ROWS, without(ROWS, 10))
    copy.ran(-3)
    copy.ran(-0.25)

    assert [copy.check(hours=hours).status for hours in (0, 0.5)] == ["ok", "failing"]


def test_a_job_that_is_always_running_still_has_its_loss_proved(watch):
    copy = watch()
    copy.fill(ROWS, without(ROWS, 10))
    copy.ran(-2)
    copy.ran(-0.1, "running")
    assert copy.check().counts == {}

    copy.ran(1)
    copy.ran(1.9, "running")

    assert copy.check(hours=2)["rows_missing"]["keys"] == [[10]]


def test_a_proved_loss_does_not_recover_while_the_table_is_reloaded(watch):
    copy = watch()
    copy.fill(ROWS, without(ROWS, 200))
    copy.ran(-3)
    copy.ran(-2)
    (opened,) = copy.check().incidents

    copy.fill(ROWS, ROWS[:50])
    copy.ran(0.9, "running")
    during = copy.check(hours=1)

    assert (during.counts, during.incidents) == ({"rows_missing": 1}, [opened])


def test_a_date_watermark_holds_back_its_last_day(watch):
    copy = watch("postgres", "delta")
    rows = [(key, date(2026, 3, 8 + key // 10)) for key in range(30)]
    copy.fill(rows, without(rows, 25), {"id": "int", "changed": "date"})
    for hours in (1, 2, 4):
        copy.ran(hours)
        assert "rows_missing" not in copy.check(hours=hours + 0.5).counts

    copy.ran(25)

    assert copy.check(hours=26)["rows_missing"]["keys"] == [[25]]


@pytest.mark.parametrize("status", ["running", "failed", "cancelled"])
def test_a_half_written_run_does_not_make_a_held_back_day_lost(watch, status):
    copy, columns = watch(), {"id": "int", "changed": "date"}
    rows = [(key, date(2026, 3, 8 + key // 10)) for key in range(50)]
    copy.fill(rows[:30], rows[:20], columns)
    copy.ran(-170)
    copy.ran(-2)
    copy.check(hours=1)
    copy.ran(2)
    copy.ran(170, status)
    copy.fill(rows, without(rows, 25), columns)
    assert "rows_missing" not in copy.check(hours=171).counts

    copy.ran(172)

    assert copy.check(hours=173)["rows_missing"]["keys"] == [[25]]


def test_without_a_watermark_only_keys_that_stay_absent_are_lost(watch):
    copy = watch()
    del copy.table["watermark"]
    copy.fill(ROWS, without(ROWS, 1, 2))
    assert copy.check().counts == {}

    copy.fill(ROWS + numbered(9, 400), without(ROWS, 2))
    assert copy.check(hours=49)["rows_missing"]["keys"] == [[2]]

    copy.fill(ROWS + numbered(12, 400), ROWS + numbered(9, 400))
    assert copy.check(hours=50).incidents == []


@pytest.mark.parametrize("watermark", ["changed", None])
def test_more_lost_rows_than_can_be_remembered_are_still_counted_exactly(watch, watermark):
    copy = watch()
    copy.table["watermark"] = watermark
    copy.fill([], ROWS)
    copy.source.execute(
        "INSERT INTO src SELECT n, TIMESTAMP '2026-03-01' + to_seconds(n) FROM range(1, 80001) t(n)"
    )
    assert copy.check().counts == {}

    assert [copy.check(hours=hours).counts for hours in (49, 50)] == [{"rows_missing": 79_700}] * 2


def test_a_destination_that_moves_during_the_check_proves_nothing_at_once(watch, monkeypatch):
    copy = watch("duckdb", "postgres")
    copy.fill(ROWS, without(ROWS[:-1], 10))
    lookup, waiting = SqlTable.lookup, [f"INSERT INTO dst VALUES (300, '{at(300)}')"]

    def while_a_run_writes(table, view, buckets, keys):
        if (10,) in keys and waiting:
            copy.destination.execute(waiting.pop())
        return lookup(table, view, buckets, keys)

    monkeypatch.setattr(SqlTable, "lookup", while_a_run_writes)
    checked = copy.check()

    assert checked.counts == {}
    assert "a run wrote during the check" in checked.remarks


def test_skipped_rows_close_only_once_all_that_waited_has_arrived(watch):
    copy = watch()
    copy.fill(ROWS, ROWS[:298])
    copy.ran(-3)
    copy.ran(-1, rows_read=10, rows_written=8, rows_skipped=2)
    assert [copy.check(hours=hours).status for hours in (0, 1)] == ["failing", "failing"]

    copy.fill(ROWS, ROWS)

    assert copy.check(hours=2).incidents == []


def test_a_row_that_keeps_changing_is_not_lost_while_its_copy_follows(watch):
    copy = watch()
    for day in range(5):
        copy.fill(*([*without(ROWS, 1), (1, at(1_000 + day + ahead))] for ahead in (1, 0)))
        assert copy.check(hours=49 * day).counts == {}


def test_the_first_load_proves_nothing_of_rows_that_changed_while_it_ran(watch):
    copy, during = watch(), written(400, 2, hours=-0.99)
    copy.fill(ROWS + [row[:2] for row in during], [*without(ROWS, 10), during[1][:2]])
    copy.ran(-1, rows_read=300, rows_written=300)

    assert copy.check()["rows_missing"]["keys"] == [[10]]
