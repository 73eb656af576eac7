from calendar import monthrange
from dataclasses import replace
from datetime import UTC, datetime
from random import Random

import pytest
from pydantic import TypeAdapter

from checks.findings import Kind, Severity, Verdict
from checks.performance.judgement import Baseline, judge_run
from tests.checks.performance.histories import (
    DAY,
    HEALTHY,
    HOUR,
    JOB,
    MINUTE,
    MONDAY,
    WEEK,
    caught,
    every,
    flagged,
    healthy,
    office,
    run,
    score,
    taxi,
    warnings,
)

MID_MONTH = MONDAY + 5 * WEEK + 2 * DAY  # Wednesday, 11 February
STEPS = pytest.mark.parametrize("step", [15 * MINUTE, HOUR, 6 * HOUR, DAY], ids=str)


def noisy(starts, rows=lambda at: 1200, seconds=lambda at: 120):
    random = Random(3)
    return [
        run(at, round(rows(at) * random.uniform(0.9, 1.1)), seconds(at) * random.uniform(0.9, 1.1))
        for at in starts
    ]


def test_taxi_series_warns_in_every_labelled_window_and_seldom_outside(samples):
    inside, false = score(*taxi(samples / "nab"))
    assert len(inside) == 5
    assert all(inside)
    assert len(false) <= 6


@pytest.mark.parametrize("factor", [0, 0.1])
@pytest.mark.slow
def test_single_taxi_runs_that_are_cut_are_caught(samples, factor):
    assert caught(taxi(samples / "nab")[0], factor, stride=13) >= 0.95


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_shapes_stay_quiet(name):
    assert warnings(healthy(name)) == []


@pytest.mark.parametrize(
    "name", ["Monday ten times Sunday", "office hours, growing 10% a week", "a nightly batch"]
)
@pytest.mark.slow
def test_quiet_shapes_still_show_a_drop(name):
    assert caught(healthy(name), 0.1, stride=11) >= 0.95


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.9])
def test_a_table_whose_runs_are_often_empty_stays_nearly_quiet(share):
    random = Random(5)
    runs = [
        run(at, 0 if random.random() < share else random.randint(200, 900)) for at in every(HOUR, 12 * WEEK)
    ]
    assert len(flagged(runs)) <= 2


@pytest.mark.parametrize("step", [HOUR, DAY], ids=str)
def test_a_table_that_turns_intermittent_stops_warning(step):
    random = Random(5)
    runs = noisy(every(step, 40 * WEEK), lambda at: 1200 * (at < MID_MONTH or random.random() > 0.3))
    assert 1 <= len(flagged(runs)) <= 40  # It takes 25 collapses within 100 runs.


def sometimes_empty(step, weeks, seed=1, until=None):
    random = Random(seed)
    return noisy(every(step, weeks * WEEK), lambda at: 1200 * (random.random() > 0.05 or at > (until or at)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("step", "weeks"), [(HOUR, 12), (6 * HOUR, 26), (DAY, 52)], ids=str)
def test_a_table_that_always_had_a_few_empty_runs_settles_to_quiet(step, weeks, seed):
    found = flagged(sometimes_empty(step, weeks, seed))
    assert sum(at - step not in found for at in found) <= 2  # The third stretch shows the habit.


def test_a_table_with_a_few_empty_runs_still_shows_a_drop_and_a_stretch_of_nothing():
    runs = sometimes_empty(HOUR, 8)
    assert caught(runs, 0.1, stride=11) >= 0.95
    end = MONDAY + 8 * WEEK
    assert flagged([*runs, *(run(end + n * HOUR, 0) for n in range(5))]) == [end + 3 * HOUR, end + 4 * HOUR]


def test_an_empty_run_warns_again_once_they_have_become_rare():
    end = MONDAY + 20 * WEEK
    assert flagged([*sometimes_empty(HOUR, 20, until=MONDAY + 3 * WEEK), run(end, 0)]) == [end]


def days_left(at):
    return monthrange(at.year, at.month)[1] - at.day


def working_days_left(at):
    return sum((at + n * DAY).weekday() < 5 for n in range(1, days_left(at) + 1))


MONTH_ENDS = {
    "last day": lambda at: days_left(at) == 0,
    "last three days": lambda at: days_left(at) < 3,
    "last three working days": lambda at: at.weekday() < 5 and working_days_left(at) < 3,
    "from the 28th": lambda at: at.day >= 28,
    "into the next month": lambda at: days_left(at) == 0 or at.day <= 3,
}


@pytest.mark.parametrize("days", MONTH_ENDS)
@pytest.mark.parametrize("first", [MONDAY, MID_MONTH], ids=["first month", "second month"])
@pytest.mark.parametrize(("step", "weeks"), [(HOUR, 18), (DAY, 40)], ids=str)
def test_tenfold_month_ends_are_quiet(step, weeks, first, days):
    def load(at):
        return 10 if at > first and MONTH_ENDS[days](at) else 1

    runs = noisy(every(step, weeks * WEEK), lambda at: 1000 * load(at), lambda at: 60 * load(at))
    assert flagged(runs) == []


def test_a_surge_early_in_a_month_warns_unless_it_began_at_month_end():
    surge = datetime(2026, 3, 3, tzinfo=UTC)
    assert flagged(noisy(every(DAY, 12 * WEEK), lambda at: 12_000 if at == surge else 1200)) == [surge]


@pytest.mark.parametrize(
    ("factor", "first"), [(0.1, MONDAY), (0.1, MONDAY + 4 * WEEK), (0, MONDAY + 4 * WEEK)], ids=str
)
def test_collapses_of_one_run_in_ten_keep_warning(factor, first):
    random, starts = Random(5), every(HOUR, 12 * WEEK)
    cut = {at for at in starts if at >= first and random.random() < 0.1}
    found = set(flagged(noisy(starts, lambda at: 1200 * (factor if at in cut else 1))))
    scored = {at for at in cut if at >= MONDAY + 4 * WEEK}
    assert len(found & scored) >= 0.9 * len(scored)


def test_month_end_excuses_no_slow_run_with_the_usual_rows():
    end = datetime(2026, 3, 31, tzinfo=UTC)
    assert flagged(noisy(every(DAY, 14 * WEEK), seconds=lambda at: 1200 if at == end else 120)) == [end]


@pytest.mark.parametrize("first", [4, 11, 46])
def test_a_fortnightly_load_is_learned(first):
    loads = set(every(2 * WEEK, 52 * WEEK, MONDAY + first * DAY))
    assert len(flagged(noisy(every(DAY, 52 * WEEK), lambda at: 9000 if at in loads else 1000))) <= 2


def test_zero_to_three_rows_a_run_stay_quiet():
    random = Random(5)
    assert flagged(run(at, random.randint(0, 3)) for at in every(15 * MINUTE, 6 * WEEK)) == []


@STEPS
@pytest.mark.parametrize("days", [9, 14, 30])
def test_a_steady_table_that_reads_nothing_is_a_warning(step, days):
    at = MONDAY + days * DAY
    [finding] = warnings([*noisy(every(step, days * DAY)), run(at, 0, 30)])
    assert (finding.severity, finding.reason, finding.since) == (Severity.WARNING, "few_rows", at)
    assert (finding.job, finding.table, finding.run_id) == ("crm", "orders", at.isoformat())
    assert finding.summary.startswith("The run read 0 rows, where ")


def test_too_little_history_is_said_and_not_flagged():
    baseline = Baseline()
    warnings(noisy(every(HOUR, 5 * DAY)), baseline=baseline)
    verdict = judge_run(baseline, run(MONDAY + 5 * DAY, 0, 30), JOB, None)
    assert not verdict.findings
    assert "too little history" in verdict.remarks[0]


@pytest.mark.parametrize("rows", [None, -1])
def test_an_absent_count_is_not_zero(rows):
    assert flagged([*noisy(every(HOUR, MID_MONTH - MONDAY)), run(MID_MONTH, rows, 120)]) == []


def test_rows_written_stand_in_for_rows_read():
    runs = [run(at, rows_written=900 * (at < MID_MONTH)) for at in every(DAY, MID_MONTH + DAY - MONDAY)]
    assert warnings(runs)[0].summary.startswith("The run wrote 0 rows")


@STEPS
@pytest.mark.parametrize("weeks", [2, 3, 5])
def test_one_huge_run_last_week_hides_no_drop(step, weeks):
    today = MONDAY + weeks * WEEK + DAY
    odd = {today - WEEK: 500_000, today: 120}
    found = flagged(noisy(every(step, today + DAY - MONDAY), lambda at: odd.get(at, 1200)))
    assert today in found
    assert set(found) <= set(odd)


@STEPS
def test_a_first_full_load_hides_no_spike(step):
    odd = {MONDAY: 10**7, MONDAY + 9 * DAY: 20_000}
    runs = noisy(every(step, 2 * WEEK), lambda at: odd.get(at, 1200))
    assert [(f.since, f.reason) for f in warnings(runs)] == [(MONDAY + 9 * DAY, "many_rows")]


@STEPS
@pytest.mark.parametrize("factor", [0.1, 0.4, 4, 20])
def test_a_lasting_step_is_learned_within_days_and_then_guarded(step, factor):
    late = MID_MONTH + 3 * WEEK
    runs = noisy(
        every(step, 10 * WEEK),
        lambda at: 5000 * (factor if at >= MID_MONTH else 1) * (0.1 if at == late else 1),
    )
    *first, last = flagged(runs)
    assert (first[0], last) == (MID_MONTH, late)
    assert first[-1] <= MID_MONTH + 3 * DAY


@pytest.mark.parametrize("factor", [0.2, 6])
def test_a_step_in_office_hours_is_learned_across_a_weekend(factor):
    found = flagged(noisy(every(HOUR, 11 * WEEK), lambda at: office(at) * (factor if at > MID_MONTH else 1)))
    assert MID_MONTH < found[0] < found[-1] < MID_MONTH + 6 * DAY


def test_a_new_batch_on_weekday_nights_is_learned():
    def rows(at):
        return 90_000 if at > MID_MONTH and at.hour == 2 and at.weekday() < 5 else 1200

    assert 1 <= len(flagged(noisy(every(HOUR, 11 * WEEK), rows))) <= 4


def test_a_new_weekly_batch_is_learned_in_three_weeks():
    runs = noisy(every(DAY, 20 * WEEK), lambda at: 90_000 if at >= MID_MONTH and at.weekday() == 2 else 1200)
    assert flagged(runs) == [MID_MONTH + n * WEEK for n in range(3)]


def test_reading_nothing_keeps_warning_for_two_weeks():
    found = flagged(noisy(every(DAY, 12 * WEEK), lambda at: 1200 * (at < MID_MONTH)))
    assert found == [MID_MONTH + n * DAY for n in range(15)]


@STEPS
def test_the_return_from_a_two_day_drop_is_quiet(step):
    runs = noisy(every(step, 9 * WEEK), lambda at: 50 if MID_MONTH <= at < MID_MONTH + 2 * DAY else 1200)
    assert flagged(runs) == every(step, 2 * DAY, MID_MONTH)


@STEPS
def test_catching_up_after_an_outage_is_quiet(step):
    back = MID_MONTH + 5 * DAY
    starts = [at for at in every(step, 8 * WEEK) if not MID_MONTH < at < back]
    backlog = 5 * DAY / step
    runs = noisy(
        starts, lambda at: 1200 * (backlog if at == back else 1), lambda at: 600 if at == back else 60
    )
    assert flagged(runs) == []


def test_a_manual_run_just_after_a_scheduled_one_may_be_empty():
    assert flagged([*noisy(every(HOUR, 5 * WEEK)), run(MONDAY + 5 * WEEK - 50 * MINUTE, 0, 20)]) == []


def test_the_short_gap_of_a_timetable_excuses_no_drop():
    today = MID_MONTH + 8 * HOUR
    starts = [at for at in every(HOUR, 6 * WEEK) if at.hour in (6, 8, 18)]
    assert flagged(noisy(starts, lambda at: 1200 * (at != today))) == [today]


def test_a_load_in_the_middle_of_each_month_warns_once():
    runs = noisy(every(DAY, 40 * WEEK), lambda at: 20_000 if at.day == 15 else 1200)
    assert flagged(runs) == [datetime(2026, 1, 15, tzinfo=UTC)]


@pytest.mark.parametrize("rows", [0, 10**7])
def test_month_end_excuses_neither_a_drop_nor_a_full_reload(rows):
    end = datetime(2026, 3, 31, tzinfo=UTC)
    assert flagged(noisy(every(DAY, 14 * WEEK), lambda at: rows if at == end else 1200)) == [end]


@STEPS
@pytest.mark.parametrize("usual", [30, 240])
def test_a_run_five_times_as_slow_is_a_warning(step, usual):
    runs = [
        *noisy(every(step, MID_MONTH - MONDAY), seconds=lambda at: usual),
        run(MID_MONTH, 1200, 5 * usual),
    ]
    assert [(f.since, f.reason) for f in warnings(runs)] == [(MID_MONTH, "slow")]


def test_a_quick_run_is_news_only_where_rows_are_not_counted():
    runs = noisy(every(HOUR, 6 * WEEK), seconds=lambda at: 30 if at == MID_MONTH else 900)
    assert warnings(runs) == []
    assert [f.reason for f in warnings(replace(r, rows_read=None) for r in runs)] == ["quick"]


def test_the_third_normal_run_covers_the_warning_and_no_other_does():
    baseline = Baseline()
    warnings(noisy(every(HOUR, MID_MONTH - MONDAY)), baseline=baseline)
    counts = [1200, 0, 1200, 1200, 0, 1200, None, 1200, 1200, 1200]
    verdicts = [judge_run(baseline, run(MID_MONTH + i * HOUR, n), JOB, None) for i, n in enumerate(counts)]
    assert [i for i, verdict in enumerate(verdicts) if verdict.covers] == [8]
    assert verdicts[8].covers == {Kind.REFRESH_DELAYED}
    assert verdicts[0] == verdicts[9] == Verdict()


def test_a_stored_baseline_judges_as_one_kept_in_memory():
    adapter = TypeAdapter(Baseline)
    kept, stored = Baseline(), Baseline()
    for each in noisy(every(12 * HOUR, 8 * WEEK), lambda at: 9000 if at >= MID_MONTH else 1200):
        assert judge_run(stored, each, JOB, None) == judge_run(kept, each, JOB, None)
        stored = adapter.validate_json(adapter.dump_json(stored))
        assert stored == kept


@pytest.mark.parametrize("step", [MINUTE, HOUR, 31 * DAY + HOUR], ids=str)
def test_a_baseline_stays_small_and_keeps_the_latest_runs_for_charts(step):
    baseline = Baseline()
    runs = noisy(every(step, 12_000 * step if step < DAY else 300 * step), lambda at: 10**6)
    warnings(runs, baseline=baseline)
    assert len(TypeAdapter(Baseline).dump_json(baseline)) < 64_000
    assert [point.at for point in baseline.points] == [each.started_at for each in runs[-200:]]
    assert baseline.points[-1].rows_band[0] < 10**6 < baseline.points[-1].rows_band[1]


def test_wild_values_and_repeated_starts_give_bands_that_agree_with_the_verdict():
    random, baseline, at = Random(7), Baseline(), MONDAY
    for _ in range(3000):
        at += random.choice([0, 1, 60, 60, 60, 3000]) * MINUTE
        each = run(at, random.choice([None, 0, 5, 2**63]), random.choice([None, -5, 0, 10**6]))
        judge_run(baseline, each, JOB, None)
        p = baseline.points[-1]
        pairs = (p.rows, p.rows_band), (p.seconds, p.seconds_band)
        assert p.flagged == any(band and not band[0] <= value <= band[1] for value, band in pairs)
