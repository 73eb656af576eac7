from datetime import datetime
from random import Random

import pytest

from checks.findings import Kind, Severity
from checks.jobs import JobSpec
from checks.performance.judgement import judge_silence
from tests.checks.performance.histories import (
    BERLIN,
    DAY,
    HOUR,
    JOB,
    MINUTE,
    MONDAY,
    NEW_YORK,
    SYDNEY,
    WEEK,
    every,
)


def local(zone, step, keep=lambda at: True):
    starts = every(step, 46 * WEEK, datetime(2026, 1, 5, tzinfo=zone))
    return [at for at in starts if keep(at.astimezone(zone))]


def working(at):
    return at.weekday() < 5 and 8 <= at.hour < 18


def jittered(starts, minutes):
    random = Random(2)
    return sorted(at + random.uniform(-minutes, minutes) * MINUTE for at in starts)


def late(starts, job=JOB):
    """The starts that came after a warning of silence."""
    known, found = [], []
    for at in starts:
        if judge_silence(job, known, at).findings:
            found.append(at)
        known.append(at)
        while known[0] < at - 5 * WEEK:
            del known[0]
    return found


SCHEDULES = {
    "every 5 minutes": every(5 * MINUTE, 7 * WEEK),
    "every 5 hours": every(5 * HOUR, 46 * WEEK),
    "every other day": every(2 * DAY, 46 * WEEK),
    "hourly with jitter": jittered(every(HOUR, 12 * WEEK), 8),
    "daily with jitter": jittered(every(DAY, 46 * WEEK), 30),
    "hourly in Berlin": local(BERLIN, HOUR),
    "daily in New York": local(NEW_YORK, DAY),
    "weekly in Berlin": local(BERLIN, WEEK),
    "weekdays in Sydney": local(SYDNEY, DAY, lambda at: at.weekday() < 5),
    "office hours in Berlin": local(BERLIN, HOUR, working),
    "office hours in Sydney": local(SYDNEY, HOUR, working),
    "office quarter hours in New York": local(NEW_YORK, 15 * MINUTE, working),
    "a timetable": local(BERLIN, HOUR, lambda at: at.hour in (6, 9, 18)),
    "Monday, Wednesday and Friday": local(BERLIN, DAY, lambda at: at.weekday() in (0, 2, 4)),
    "slower at night": local(
        BERLIN, 15 * MINUTE, lambda at: working(at) or (at.hour % 4, at.minute) == (0, 0)
    ),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_that_is_kept_stays_quiet(name):
    assert late(SCHEDULES[name]) == []


@pytest.mark.parametrize("name", SCHEDULES)
@pytest.mark.parametrize("days", [37, 39.8, 42.4])
def test_a_job_that_stops_is_a_warning_soon_after_its_next_run_was_due(name, days):
    stop = MONDAY + days * DAY
    starts = [at for at in SCHEDULES[name] if stop - 5 * WEEK <= at < stop]
    due = next(at for at in SCHEDULES[name] if at >= stop)
    assert not judge_silence(JOB, starts, due).findings
    verdict = judge_silence(JOB, starts, due + 5 * HOUR)
    [finding] = verdict.findings
    assert (finding.kind, finding.severity, finding.run_id) == (Kind.REFRESH_DELAYED, Severity.WARNING, None)
    assert not verdict.covers
    assert judge_silence(JOB, starts, due + 4 * WEEK).findings


@pytest.mark.parametrize("step", [HOUR, DAY], ids=str)
def test_one_missed_run_is_a_warning_that_the_next_run_covers(step):
    starts = every(step, 3 * WEEK)
    del starts[-3]
    assert late(starts) == [starts[-2]]
    assert judge_silence(JOB, starts[:-1], starts[-2] + MINUTE).covers == {Kind.REFRESH_DELAYED}


def test_an_outage_last_week_hides_none_today():
    starts = [at for at in every(HOUR, 30 * DAY) if not 22.9 < (at - MONDAY) / DAY < 24]
    assert judge_silence(JOB, starts, MONDAY + 30 * DAY + 2 * HOUR).findings


@pytest.mark.parametrize("mean", [10 * MINUTE, 3 * HOUR, DAY, 3 * DAY], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_runs_at_random_times_stay_quiet(mean, seed):
    random, starts = Random(seed), [MONDAY]
    for _ in range(2000):
        starts.append(starts[-1] + random.expovariate(1) * mean)
    assert late(starts) == []


def test_a_slower_schedule_is_learned_within_days():
    change = MONDAY + 4 * WEEK
    found = late(every(HOUR, 4 * WEEK) + every(DAY, 6 * WEEK, change))
    assert change < found[0] <= found[-1] <= change + 3 * DAY


@pytest.mark.parametrize("starts", [[], [MONDAY], every(HOUR, 5 * DAY)], ids=len)
def test_too_little_history_is_said_and_closes_nothing(starts):
    verdict = judge_silence(JOB, starts, MONDAY + 6 * DAY)
    assert verdict.remarks
    assert not verdict.findings
    assert not verdict.covers


def test_a_declared_gap_needs_no_history():
    job = JobSpec(name="crm", every=HOUR)
    assert judge_silence(job, [MONDAY], MONDAY + 80 * MINUTE).covers == {Kind.REFRESH_DELAYED}
    [finding] = judge_silence(job, [MONDAY], MONDAY + 3 * HOUR).findings
    assert finding.summary == "An expected run did not come: none has started for 3 h."
    assert finding.since == MONDAY + HOUR


def test_a_declared_gap_allows_for_the_hour_that_clocks_repeat():
    assert late(SCHEDULES["hourly in Berlin"], JobSpec(name="crm", every=HOUR)) == []
