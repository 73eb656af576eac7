"""`check --recent`: a shortcut that may delay a finding, and never hides one."""

from datetime import datetime

import pytest

from tests.support.watched import at, numbered, without

OLD = [(key, at(key * 100)) for key in range(1, 501)]
SWAPPED = {"rows_missing": 1, "rows_extra": 1}
LOAD = numbered(40, 60_000)


def test_a_repeat_check_says_how_much_it_covered(watch):
    copy = watch("postgres", "delta")
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill(OLD + LOAD, OLD + LOAD)

    checked = copy.check("--recent", hours=1)

    assert checked.status == "ok"
    assert checked.remarks == (
        "Compared only the newest 76 rows. The older ones were only counted. "
        "The whole table, then of 500 rows, was last compared at "
        "2026-03-10 00:00 UTC, and is due again at 2026-03-11 00:00 UTC."
    )


def test_a_recent_loss_is_found_and_brings_on_the_full_comparison(watch):
    copy = watch("postgres", "delta")
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill([*OLD, *LOAD, (999, at(1))], OLD + without(LOAD, 60_001))

    assert copy.check("--recent", hours=1)["rows_missing"]["keys"] == [[999], [60_001]]


def test_an_old_loss_is_found_by_its_count_and_then_stays(watch):
    copy = watch()
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill([*OLD, (999, at(1))], OLD)

    statuses = [copy.check(*flags, hours=1).counts for flags in (["--recent"], [], ["--recent"])]

    assert statuses == [{"rows_missing": 1}] * 3


def test_the_first_check_is_always_full(watch):
    copy = watch()
    copy.fill(OLD, OLD[1:])

    assert copy.check("--recent").counts == {"rows_missing": 1}


def test_repeat_checks_alone_put_off_an_old_loss_by_a_day_at_most(watch):
    copy = watch()
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill([*OLD[1:], (999, at(1))], OLD)  # The counts still agree.

    assert [copy.check("--recent", hours=hours).counts for hours in (23, 24)] == [{}, SWAPPED]


@pytest.mark.parametrize("jumped_before", [True, False])
def test_a_watermark_that_has_jumped_ahead_hides_no_new_row(watch, jumped_before):
    copy = watch("duckdb", "delta")
    copied = [*OLD, (600, datetime(2099, 1, 1))]
    copy.fill(*[copied if jumped_before else OLD] * 2)
    copy.check()
    copy.fill(copied + LOAD, copied)

    assert copy.check("--recent", hours=1).counts == {"rows_missing": 40, "watermark_future": 1}


def test_a_new_row_without_a_watermark_brings_on_the_full_comparison_and_a_copied_one_does_not(watch):
    copy = watch("postgres", "delta")
    copied = [*OLD, (600, None)]
    copy.fill(copied, copied)
    copy.check()
    assert "only the newest" in copy.check("--recent", hours=1).remarks
    copy.fill([*copied, (601, None)], copied)

    assert copy.check("--recent", hours=2)["rows_missing"]["keys"] == [[601]]


def test_the_schedule_says_when_the_full_comparison_is_due(watch):
    copy = watch()
    copy.config["schedule"] = {"reconciliation": "7d"}
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill([*OLD[1:], (999, at(1))], OLD)  # The counts still agree.

    assert [copy.check("--recent", hours=hours).counts for hours in (167, 168)] == [{}, SWAPPED]


def test_a_repeat_check_does_not_clear_a_fault_among_the_older_rows(watch):
    copy = watch()
    copy.fill(OLD, OLD)
    copy.check()
    copy.fill([*OLD, (1, at(2))], OLD)

    assert [copy.check(*flags, hours=1).status for flags in ((), ("--recent",))] == ["unknown", "unknown"]
