from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from checks.counts.gap import reconcile_counts
from checks.counts.memory import CountMemory
from checks.findings import Kind
from checks.jobs import TableSpec, Tolerance, Window, Write
from checks.runs import Run, RunContext, RunStatus
from tests.support.copies import opener, stored

START = datetime(2026, 3, 2, 7, tzinfo=UTC)
HOUR = timedelta(hours=1)


def at(hours):
    return START + hours * HOUR


def run(status, hours, last_success=None):
    latest = Run(job="j", run_id=f"r{hours}", status=RunStatus(status), started_at=at(hours))
    return RunContext(latest, False, True, None if last_success is None else at(last_success))


class Counted:
    def __init__(self, engine):
        self.engine, self.memory = engine, CountMemory()
        self.spec = TableSpec(job="j", name="dst", key=(), watermark="w")

    def set(self, **settings):
        self.spec = replace(self.spec, **settings)

    def write(self, tables, watermarks, kind="int"):
        for table in tables.split():
            self.engine.write(table, {"w": kind}, [(value,) for value in watermarks])

    def hold(self, source, destination):
        """The destination lacks the oldest rows."""
        self.write("src", range(source))
        self.write("dst", range(source - destination, source))

    def check(self, hours, runs=None):
        with opener(self.engine) as table:
            self.source = table("src")
            self.verdict, memory = reconcile_counts(
                self.spec, self.source, table("dst"), runs, self.memory, at(hours)
            )
        self.memory = stored(memory)
        return ", ".join(f"{f.kind} {f.severity} {f.count}" for f in self.verdict.findings)

    def gaps(self, *hours):
        return [self.check(hour).removeprefix("count_gap ") for hour in hours]


@pytest.fixture
def copy(engines):
    return Counted(engines("postgres"))


@pytest.fixture(params=["w", None], ids=["watermark", "no watermark"])
def either(request, copy):
    copy.set(watermark=request.param)
    return copy


def test_a_shortfall_warns_on_the_first_day_and_fails_on_the_second(engine):
    copy = Counted(engine)
    copy.write("src", range(110))
    copy.write("dst", range(7, 100))
    assert copy.gaps(0, 24) == ["warning 7", "failing 7"]
    assert copy.verdict.findings[0].since == START
    assert "cannot name rows" in copy.verdict.remarks[0]
    assert copy.source.statements == 2  # Opening it, and one query.


@pytest.mark.parametrize(
    ("hours", "failing"),
    [
        pytest.param([0, 1, 5, 12, 16], 0, id="one day"),
        pytest.param([16.9, 17.1], 0, id="across midnight"),
        pytest.param([-6.9, 16.9], 0, id="both ends of one day"),
        pytest.param([0, 23, 23.1], 2, id="a little early"),
        pytest.param([0, 22, 23, 24], 3, id="failing stays failing"),
        pytest.param([0, 0, 72], 1, id="a missed day"),
    ],
)
def test_what_counts_as_a_second_day(either, hours, failing):
    either.hold(100, 90)
    assert either.gaps(*hours) == ["warning 10"] * (len(hours) - failing) + ["failing 10"] * failing


def test_a_clean_day_resets(either):
    either.hold(100, 90)
    either.check(0)
    either.hold(100, 100)
    assert either.check(24) == ""
    assert either.verdict.whole_until == at(24)
    either.hold(110, 100)
    assert either.gaps(48, 72) == ["warning 10", "failing 10"]


@pytest.mark.parametrize("status", list(RunStatus))
def test_the_second_day_fails_whatever_the_job_says(either, status):
    either.hold(100, 90)
    assert "failing" not in either.check(0, run(status, -1))
    assert either.check(24, run(status, 23)) == "count_gap failing 10"


@pytest.mark.parametrize(
    ("tolerance", "expected"),
    [(Tolerance(rows=10), ""), (Tolerance(rows=9), "warning 10"), (Tolerance(share=0.1), "")],
)
def test_a_shortfall_within_the_tolerance_is_accepted_but_proves_nothing(either, tolerance, expected):
    either.set(tolerance=tolerance)
    either.hold(100, 90)
    assert either.gaps(0) == [expected]
    assert either.verdict.whole_until is None


@pytest.mark.parametrize(("check_every", "copy_every"), [(24, 24), (3, 24), (24, 168)])
def test_a_growing_table_with_a_lagging_copy_never_pages(either, check_every, copy_every):
    either.set(grace=2 * copy_every * HOUR)
    said = []
    for hour in range(0, 2 * copy_every + 25, check_every):
        either.write("src", range(100 + hour))
        either.write("dst", range(99 + hour // copy_every * copy_every))
        said.append(either.check(hour))
    assert not any("failing" in text for text in said)
    assert not any(said[0 if either.spec.watermark else copy_every // check_every :])


def test_rows_above_the_watermark_count_once_a_later_run_has_passed_them_by(copy):
    copy.write("src", range(100))
    copy.write("dst", range(95))
    assert copy.check(0, run("succeeded", -1, -1)) == ""
    assert copy.check(24, run("failed", 23, -1)) == ""
    assert copy.check(30, run("succeeded", 29, 29)) == "count_gap warning 5"
    assert copy.check(54, run("succeeded", 53, 53)) == "count_gap failing 5"


@pytest.mark.parametrize("status", ["cancelled", "running", "failed"])
@pytest.mark.parametrize("write", [Write.MERGE, Write.OVERWRITE])
def test_rows_that_wait_fail_at_their_deadline_whatever_the_runs_do(either, status, write):
    either.set(write=write)
    either.write("src", range(100))
    either.write("dst", range(95))
    said = [either.check(hour, run(status, hour - 0.1, -30)) for hour in (0, 24, 48)]
    assert said[-1] == "count_gap failing 5"


def test_a_source_that_keeps_less_than_the_destination_hides_no_loss_nor_does_its_purge(copy):
    copy.write("src", range(100, 150))
    copy.write("dst", range(150))
    assert copy.check(0, run("succeeded", -1, -1)) == "rows_extra note 100"
    copy.write("src", range(110, 160))
    copy.write("dst", [*range(150), *range(156, 160)])
    assert copy.check(24, run("succeeded", 23, 23)) == "count_gap warning 6"
    copy.write("src", range(160, 210))
    copy.write("dst", [*range(150), *range(156, 210)])
    assert copy.check(48, run("succeeded", 47, 47)) == "count_gap failing 6"
    copy.write("dst", range(210))
    assert copy.check(72, run("succeeded", 71, 71)) == "rows_extra note 160"


def test_a_source_that_shrinks_closes_no_gap(either):
    either.hold(100, 90)
    either.gaps(0, 24)
    either.write("src", range(10, 100))
    assert either.gaps(48) == ["failing 10"]


@pytest.mark.parametrize("left", [0, 40], ids=["truncated", "restored"])
def test_rows_that_the_destination_had_are_missed_at_once(either, left):
    either.hold(100, 100)
    either.check(0)
    either.write("dst", range(left))
    assert either.gaps(1, 25) == [f"warning {100 - left}", f"failing {100 - left}"]


def test_a_green_reload_that_leaves_the_destination_short_is_a_gap(either):
    either.set(write=Write.OVERWRITE)
    either.hold(100, 100)
    either.check(0, run("succeeded", -1, -1))
    either.write("dst", range(50))
    assert either.check(2, run("succeeded", 1, 1)) == "count_gap warning 50"
    assert either.check(26, run("succeeded", 25, 25)) == "count_gap failing 50"


def test_each_successful_append_without_a_watermark_adds_a_snapshot(copy):
    copy.set(write=Write.APPEND, watermark=None)
    copy.write("src", range(10))
    said = []
    for day, rows in enumerate([10, 20, 27, 27, 37]):
        copy.write("dst", range(rows))
        said.append(copy.check(24 * day, run("succeeded", 24 * day - 1, 24 * day - 1)))
    assert said == ["", "", "count_gap warning 3", "count_gap failing 10", ""]


@pytest.mark.parametrize("runs", [None, run("succeeded", -1, -1)], ids=["no history", "history behind"])
def test_a_half_written_run_that_the_history_does_not_show_is_no_gap(copy, runs):
    copy.hold(100, 100)
    copy.check(0, runs)
    copy.write("src", range(200))
    copy.write("dst", [*range(100), *range(150, 200)])
    assert copy.check(24, runs) == ""
    assert Kind.COUNT_GAP not in copy.verdict.covers
    assert copy.check(48, runs) == "count_gap failing 50"


def test_declaring_a_window_lets_a_gap_before_it_go(copy):
    copy.hold(100, 90)
    copy.gaps(0, 24)
    copy.set(window=Window("w", Decimal(10)))
    assert copy.check(48) == ""
    assert copy.verdict.declared


def test_a_clock_that_was_once_ahead_blocks_nothing(either):
    either.hold(100, 90)
    either.check(500)
    assert either.gaps(0, 24) == ["warning 10", "failing 10"]


def test_a_destination_that_stays_empty_fails(either):
    either.hold(100, 0)
    assert either.gaps(0, 24) == ["warning 100", "failing 100"]


def test_a_run_that_is_writing_at_every_check_pages_nobody(copy):
    for day in range(3):
        copy.write("src", range(100 * day + 100))
        copy.write("dst", [*range(100 * day), 100 * day + 99])
        assert copy.check(24 * day, run("running", 24 * day - 0.1)) == ""


def test_a_reload_in_progress_is_not_judged(either):
    either.set(write=Write.OVERWRITE)
    either.hold(100, 10)
    assert [either.check(hour, run("running", hour - 0.1)) for hour in (0, 24)] == ["", ""]
    assert Kind.COUNT_GAP not in either.verdict.covers


def test_the_last_day_of_a_date_watermark_may_wait_for_ever(copy):
    copy.write("src", ["2026-02-01", "2026-02-02", "2026-02-02"], "date")
    copy.write("dst", ["2026-02-01", "2026-02-02"], "date")
    assert copy.gaps(0, 24, 72) == [""] * 3
    copy.write("src", ["2026-02-01", "2026-02-01", "2026-02-02", "2026-02-02"], "date")
    assert copy.gaps(96) == ["warning 1"]


def test_rows_in_the_last_second_of_a_coarse_watermark_wait(copy):
    copy.write(
        "src", ["2026-02-01 08:00:00.1", "2026-02-01 08:00:05.1", "2026-02-01 08:00:05.4"], "timestamp(6)"
    )
    copy.write("dst", ["2026-02-01 08:00:00", "2026-02-01 08:00:05"], "timestamp(0)")
    assert copy.gaps(0, 24) == ["", ""]


def test_a_surplus_is_a_note_and_proves_nothing(either):
    either.write("src", range(90))
    either.write("dst", [*range(90), *range(10)])
    assert either.check(0) == "rows_extra note 10"
    assert either.verdict.whole_until is None


def test_appended_snapshots_are_no_surplus(either):
    either.set(write=Write.APPEND)
    either.write("src", range(10))
    either.write("dst", [*range(10)] * 3)
    assert either.check(0) == ""
    assert either.verdict.whole_until is None


def test_scd2_history_hides_no_shortfall(copy):
    copy.set(write=Write.SCD2)
    copy.write("src", [1, 5, 6])
    history = [(2, "false"), (3, "false"), (5, "true"), (6, "true")]
    copy.engine.write("dst", {"w": "int", "copyjob_is_current": "text"}, history)
    assert copy.gaps(0) == ["warning 1"]


def test_a_live_table_is_whole_up_to_the_last_look_that_the_copy_has_passed(copy):
    for hour, rows in [(0, 100), (24, 200)]:
        copy.write("src", range(rows))
        copy.write("dst", range(rows - 5))
        copy.check(hour)
    assert copy.verdict.whole_until == at(0)


def test_two_empty_sides_are_unknown_once_the_table_has_had_rows(either):
    either.hold(0, 0)
    assert either.check(0) == ""
    either.hold(1, 1)
    assert either.check(24) == ""
    either.hold(0, 0)
    assert either.gaps(48, 72) == ["check_failed unknown None"] * 2
    assert not either.verdict.covers


def test_future_and_null_watermarks_are_told_with_the_rows_they_lose(copy):
    copy.write("src", ["2026-03-01", "2026-03-02", "2099-01-01", None], "timestamp(6)")
    copy.write("dst", ["2026-03-01", "2099-01-01"], "timestamp(6)")
    assert copy.check(0) == "count_gap warning 2, watermark_future warning 1, watermark_null warning 1"


def test_frequent_checks_keep_the_memory_small(either):
    either.hold(10, 10)
    either.gaps(*(quarter / 4 for quarter in range(9)))
    assert len(either.memory.sightings) == 3


@pytest.mark.parametrize("converts", [True, False])
def test_local_times_copied_to_instants_move_no_row_across_the_watermark(copy, converts):
    copy.set(source_timezone="America/New_York")
    copy.write("src", ["2026-03-01 07:00", "2026-03-01 08:00", "2026-03-01 09:00"], "timestamp(6)")
    copy.write("dst", ["2026-03-01 13:00" if converts else "2026-03-01 08:00"], "timestamptz")
    assert copy.gaps(0) == ["warning 1"]
