"""Proofs stay sound while a table is reloaded, and when a run begins during a check."""

from datetime import date, timedelta

import pytest

from checks.jobs import TableSpec
from checks.rows.comparison import compare
from checks.rows.inspection import CompareOptions
from checks.rows.reconciliation import RowMemory, reconcile
from checks.runs import Run, RunContext, RunStatus
from tests.support.copies import opener
from tests.support.watched import NOW, at, numbered, without

ROWS = numbered(100)
MINUTE = timedelta(minutes=1)


def after_two_runs(watch, source, destination, **settings):
    copy = watch()
    copy.table |= settings
    copy.fill(source, destination)
    copy.ran(-3)
    copy.ran(-2)
    return copy


def run_at(minutes, status=RunStatus.SUCCEEDED):
    return Run(job="job", run_id=f"r{minutes}", status=status, started_at=NOW + minutes * MINUTE)


def reconciled(copy, memory, minutes, last_run, **setting):
    spec, run = TableSpec(job="job", name="dst", watermark="changed"), run_at(last_run)
    runs = RunContext(run, only_run=False, visible=True, last_success=run.started_at)
    with opener(copy.source) as source, opener(copy.destination) as destination:
        comparison = compare(spec, ["id"], source("src"), destination("dst"), NOW)
        return reconcile(
            comparison, memory, CompareOptions(now=NOW + minutes * MINUTE, seed=1, runs=runs, **setting)
        )


@pytest.mark.parametrize(("newer", "lost"), [(None, [1]), (run_at(1, RunStatus.RUNNING), [])])
def test_a_run_that_began_after_the_history_was_read_may_be_half_written(watch, newer, lost):
    copy = watch()
    copy.fill(ROWS, without(ROWS, 10))

    done = reconciled(copy, RowMemory(), 0, last_run=-60, newer_run=lambda: newer)

    assert [finding.count for finding in done.verdict.findings] == lost


@pytest.mark.parametrize(("began", "lost"), [(5, []), (11, [2])])
def test_a_run_that_began_during_a_check_has_not_had_its_chance(watch, began, lost):
    copy = watch()
    copy.fill(ROWS, ROWS[:98])
    first = reconciled(copy, RowMemory(), 0, last_run=-60, clock=lambda: NOW + 10 * MINUTE)

    second = reconciled(copy, first.memory, 60, last_run=began)

    assert [finding.count for finding in second.verdict.findings] == lost


def test_rows_that_once_waited_are_not_lost_for_being_absent_from_a_reload(watch):
    copy = after_two_runs(watch, ROWS, ROWS[:90])
    copy.check()
    copy.ran(1)
    copy.ran(2, "running")
    copy.fill(ROWS, ROWS[1::2])

    assert "rows_missing" not in copy.check(hours=3).counts


def test_what_a_failed_overwrite_has_emptied_is_part_of_that_failure(watch):
    copy = after_two_runs(watch, ROWS, ROWS, write="overwrite", watermark=None)
    copy.check()
    copy.ran(1, "failed")
    copy.fill(ROWS, ROWS[1::2])

    (incident,) = copy.check(hours=1.5).incidents

    assert incident["kinds"] == ["run_failed", "rows_missing"]


def test_an_unfinished_run_leaves_only_the_rows_that_waited_to_be_judged(watch):
    copy = after_two_runs(watch, ROWS, ROWS[:90])
    copy.check()
    copy.ran(1)
    copy.ran(2, "running")
    copy.fill(numbered(110), without(numbered(110), 95, 105))

    assert copy.check(hours=3)["rows_missing"]["keys"] == [[95]]


def test_one_more_surplus_copy_is_no_recovery(watch):
    copy = after_two_runs(watch, ROWS, [*ROWS, ROWS[0]], write="append")
    (opened,) = copy.check().incidents
    copy.ran(1, "running")
    copy.fill(ROWS, [*ROWS, ROWS[0], ROWS[0]])

    during = copy.check(hours=1.5)

    assert (during.counts, during.incidents) == ({"rows_duplicated": 2}, [opened])


def test_a_reload_that_hides_surplus_rows_is_a_recovery_only_once_it_has_ended(watch):
    copy = after_two_runs(watch, ROWS, [*ROWS, ROWS[0]], write="append")
    (opened,) = copy.check().incidents
    copy.ran(1, "running")
    copy.fill(ROWS, ROWS[50:])
    assert copy.check(hours=1.5).incidents == [opened]

    copy.ran(1)
    copy.fill(ROWS, ROWS)

    assert copy.check(hours=2).incidents == []


def test_a_few_rows_that_stay_behind_do_not_stand_for_rows_that_came_since(watch):
    copy = watch()
    del copy.table["watermark"]
    copy.fill([], [])
    copy.source.execute("INSERT INTO src SELECT n, NULL FROM range(30000) t(n)")
    copy.check()
    copy.destination.execute("INSERT INTO dst SELECT n, NULL FROM range(30000) t(n) WHERE n % 1000 > 0")
    copy.source.execute("INSERT INTO src VALUES (30001, NULL)")

    keys = copy.check(hours=49)["rows_missing"]["keys"]

    assert {key % 1000 for (key,) in keys} == {0}


def test_without_run_history_a_held_back_day_is_lost_after_the_grace(watch):
    copy = watch()
    rows = [(1, date(2026, 3, 9)), (2, date(2026, 3, 10))]
    copy.fill(rows, rows[:1], {"id": "int", "changed": "date"})

    assert [copy.check(hours=hours).counts for hours in (1, 48, 50)] == [{}, {}, {"rows_missing": 1}]


def test_only_run_history_tells_a_half_written_run_from_a_late_commit(watch):
    """Both leave these very tables, and a late commit has to be reported at once."""
    source, half = [*ROWS, (101, at(101)), (102, at(102))], [*ROWS, (102, at(102))]
    copy = watch()
    copy.fill(source, half)
    missing = copy.check()["rows_missing"]
    assert "a run that is still writing or broke off" in missing["cause"]

    copy.fill(source, source)
    assert copy.check(hours=1).incidents == []

    copy.fill(source, half)
    copy.ran(1.5, "running")
    assert copy.check(hours=2).counts == {}
