from random import Random

import pytest

from checks.findings import Kind, Verdict
from checks.incidents import Observation, Scope, Subject, advance
from checks.jobs import JobSpec
from checks.performance.judgement import Baseline, judge_run, judge_silence
from checks.runs import Partition
from tests.checks.performance.histories import DAY, HOUR, JOB, MINUTE, MONDAY, WEEK, every, run, warnings


def timed(*seconds):
    return tuple(Partition(seconds=each) for each in seconds)


@pytest.mark.parametrize(("minutes", "warns"), [(95, False), (96, True), (130, True)])
def test_a_run_near_the_timeout_needs_no_history(minutes, warns):
    assert bool(warnings([run(MONDAY, 10, 60 * minutes)], Kind.TIMEOUT_RISK)) is warns


def test_the_jobs_own_timeout_counts():
    [finding] = judge_run(
        Baseline(), run(MONDAY, 10, 540), JobSpec(name="j", timeout=10 * MINUTE), None
    ).findings
    assert finding.summary == "The run took 9 min, 90% of the 10 min timeout."


@pytest.mark.parametrize(("step", "span"), [(3 * HOUR, 30 * DAY), (DAY, 30 * DAY), (WEEK, 5 * WEEK)], ids=str)
def test_a_trend_warns_before_any_run_is_near(step, span):
    random = Random(1)
    runs = [
        run(at, 10, (1000 + 4600 * ((at - MONDAY) / span)) * random.uniform(0.98, 1.02))
        for at in every(step, span + step)
    ]
    found = warnings(runs, Kind.TIMEOUT_RISK)
    assert {finding.reason for finding in found} == {"trend"}
    assert "runs reach it in about" in found[0].summary


@pytest.mark.parametrize(
    "minutes",
    [lambda day: 75, lambda day: 30 if day < 30 else 80, lambda day: 80 if day % 7 < 5 else 20],
    ids=["steady", "one step", "weekdays"],
)
@pytest.mark.parametrize("seed", range(5))
def test_long_runs_without_a_trend_stay_quiet(minutes, seed):
    random = Random(seed)
    runs = [run(MONDAY + day * DAY, 10, 60 * minutes(day) * random.uniform(0.9, 1.1)) for day in range(90)]
    assert warnings(runs, Kind.TIMEOUT_RISK) == []


def test_a_slow_partition_gives_the_speed_up_really_obtained():
    [finding] = warnings([run(MONDAY, partitions=timed(*[60] * 31, 3000))], Kind.PARTITION_SKEW)
    assert finding.summary == (
        "The slowest of 32 partitions took 50 min and the median 1 min, so the speed-up was only 1.6x."
    )
    assert "stable hash" in finding.advice


@pytest.mark.parametrize(
    "partitions",
    [
        timed(10, 10, 40),
        timed(500),
        timed(0, 0, 2),
        timed(0, 0, 0),
        (Partition(1), Partition(1), Partition(99)),
    ],
)
def test_partitions_without_evidence_of_skew_stay_quiet(partitions):
    assert warnings([run(MONDAY, partitions=partitions)], Kind.PARTITION_SKEW) == []


@pytest.mark.parametrize(
    ("files", "size", "workers", "warns"),
    [(1, 40, 1, True), (1, 40, 8, False), (1, 40, None, False), (1, 0.01, 1, False), (9, 40, 1, False)],
)
def test_one_big_file_on_a_single_worker(files, size, workers, warns):
    each = run(MONDAY, files_read=files, bytes_read=int(size * 10**9), parallel_copies=workers)
    assert [f.reason for f in warnings([each], Kind.PARTITION_SKEW)] == ["single_file"] * warns


def test_silence_and_volume_each_close_only_their_own_warning():
    subject, baseline, starts = Subject(Scope.TABLE, "crm"), Baseline(), every(HOUR, 3 * WEEK)
    now = MONDAY + 3 * WEEK
    [low] = warnings([*(run(at, 1200) for at in starts), run(now, 0)], baseline=baseline)
    [missed] = judge_silence(JOB, starts, now + DAY).findings
    both = advance(None, Observation(subject, Verdict((low, missed))), now).incident
    punctual = judge_silence(JOB, starts, now)
    *_, normal = (judge_run(baseline, run(now + n * HOUR, 1200), JOB, None) for n in (1, 2, 3))

    def after(verdict):
        return advance(both, Observation(subject, verdict), now + DAY).incident

    assert [problem.finding for problem in after(punctual).problems] == [low]
    assert [problem.finding for problem in after(normal).problems] == [missed]
    assert after(punctual + normal).resolved_at
    assert after(Verdict(covers=frozenset({Kind.REFRESH_DELAYED}))).resolved_at
