"""The daily record's arithmetic, and the counts of runs."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from checks.history.log import History
from checks.history.tally import tally
from checks.runs import Run, RunStatus
from copywatch.base.standing import Standing
from copywatch.state.days import Days, Line, Sighting, Span, Spent, bytes_back_to, with_sighting
from copywatch.state.records import Records
from copywatch.state.run_counts import RunCounts
from copywatch.state.sqlite import SqliteStore

START = datetime(2026, 3, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)


def at(hours):
    return START + hours * HOUR


def met(now, written):
    return Sighting(at(now), span=Span(True, at(written), at(written + 4)), within=4 * HOUR)


def broken(now, since):
    return Sighting(at(now), span=Span(False, at(since), at(now)), within=4 * HOUR)


def recorded(*sightings, days=None):
    for seen in sightings:
        days = with_sighting(days, seen, present=seen.at)
    return days


def hours(days):
    """Met and broken, by day of the month."""
    lines = {int(day[-2:]): Line.parse(text) for day, text in days.lines.items()}
    return {day: (line.met / 3600, line.broken / 3600) for day, line in lines.items()}


def test_a_breach_counts_from_its_real_start_across_days_without_a_check():
    days = recorded(met(19, 18), broken(73, 22), broken(73, 22), met(76, 75))
    assert hours(days) == {2: (4, 2), 3: (0, 24), 4: (0, 24), 5: (1, 3)}


def test_time_that_no_check_vouches_for_stays_unknown():
    assert hours(recorded(met(1, 0), met(12, 11), broken(20, 18), met(45, 44))) == {2: (8, 2), 3: (1, 0)}


def test_a_breach_from_before_the_first_check_fills_no_earlier_day():
    assert hours(recorded(broken(7, -100))) == {2: (0, 7)}


def test_a_check_that_could_not_read_the_contract_loses_none_of_a_breach():
    blind = Sighting(at(5), Standing.UNKNOWN, within=4 * HOUR)
    assert hours(recorded(broken(2, 1), blind, broken(9, 1))) == {2: (0, 8)}


def test_a_check_that_finds_nothing_new_changes_nothing_and_its_cost_is_added_later():
    days = recorded(met(1, 0))
    spent = (Spent(START.date(), 1.5, 0.25),)
    assert recorded(replace(met(2, 0), spent=spent), days=days) is days
    line = Line.parse(recorded(replace(met(25, 24), spent=spent), days=days).lines["2026-03-02"])
    assert (line.source_ms, line.destination_ms) == (1500, 250)


def test_a_clock_that_is_behind_records_nothing_and_one_that_is_ahead_is_undone():
    days = recorded(*(met(24 * n + 1, 24 * n) for n in range(450)))
    assert 400 < len(days.lines) < 405
    assert recorded(broken(24 * 300 + 9, 24 * 300), days=days) is days
    right = met(24 * 450 + 1, 24 * 450)
    wrong = (broken(24 * n, 24 * 449 + 4) for n in (3000, 3001, 3002))
    assert recorded(*wrong, right, days=days).lines == recorded(right, days=days).lines


@pytest.mark.parametrize("rows", [5, 10**30])
def test_a_recent_period_is_read_from_the_start_of_the_record_alone(tmp_path, rows):
    days = recorded(*(replace(met(24 * n + 1, 24 * n), rows=rows) for n in range(120) if n % 7))
    with closing(SqliteStore(tmp_path / "state.db")) as store:
        records = Records(store, "days", Days)
        records.put("t", days)

        def read(size, first):
            [(_, part)] = records.starts(size, lambda own: own.reaches_before(first.isoformat()))
            wanted = {day: text for day, text in days.lines.items() if day >= first.isoformat()}
            assert wanted.items() <= part.lines.items() <= days.lines.items()
            assert replace(part, lines=days.lines) == days
            return part

        first = at(24 * 90).date()
        for size in (*range(1, 700, 3), *range(700, 9000, 97)):
            read(size, first)
        assert len(read(bytes_back_to(first, days.at), first).lines) < 70


def test_runs_are_counted_once_however_often_and_in_however_many_parts_they_are_reported():
    def parts(n):
        began = START + n * HOUR / 4
        run = Run(
            job="j", run_id=f"r{n}", status=RunStatus.SUCCEEDED, started_at=began, ended_at=began + HOUR / 6
        )
        failure = replace(run, table="b", status=RunStatus.FAILED, ended_at=began + HOUR / 60)
        second = {0: [failure], 1: [failure, replace(run, table="b")]}.get(n % 10, [replace(run, table="b")])
        return [replace(run, table="a"), *second]

    history, counts = History(), RunCounts()
    for last in (1, 2, 700, 700, 1000):
        runs = [run for n in range(last) for run in parts(n)]
        for reported in (runs[:-1], runs):
            merged = history.with_runs("file", reported)
            history = merged.trimmed()
            counts = counts.with_runs(tally(merged, at(999)), {e.run.run_id for e in history.entries})
    assert list(map(sum, zip(*counts.days.values(), strict=True))) == [1000, 100, 100]
    assert len(counts.recent) < 700
