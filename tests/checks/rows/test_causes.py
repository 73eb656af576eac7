"""A cause is named alone where the evidence settles it, and with its rivals where it does not."""

import re
from datetime import datetime, timedelta

import pytest

from checks.rows.cause_words import ALTERNATIVES, EXPLANATIONS
from checks.wording import inflected
from tests.support.watched import NOW, at, numbered, without

ROWS = numbered(100)
UPDATED = [*without(ROWS, 7), (7, at(50))]
PLURAL = re.compile(r"\b(they|them|their|those|these|others)\b", re.IGNORECASE)


@pytest.mark.parametrize(
    ("skipped", "reason", "said"),
    [
        (2, "skipped", "Not ruled out: a back-fill or late commit."),
        (1, "behind_watermark", "Another differs for a second reason. The job's runs report skipped rows"),
        (None, "behind_watermark", "Not ruled out: a run that skipped them."),
        (0, "behind_watermark", "so none will ever fetch them.$"),
    ],
)
def test_the_runs_counts_tell_skipped_rows_from_a_back_fill(watch, skipped, reason, said):
    copy = watch()
    copy.fill(ROWS, without(ROWS, 10, 20))
    copy.ran(-3)
    copy.ran(-2, rows_skipped=skipped)

    missing = copy.check()["rows_missing"]

    assert missing["reason"] == reason
    assert re.search(said, missing["cause"])


@pytest.mark.parametrize(("hours", "reason"), [(0.5, "behind_watermark"), (2, "overlapped")])
def test_a_row_that_a_slow_run_undid_is_blamed_on_the_overlap(watch, hours, reason):
    copy = watch()
    copy.fill(UPDATED, ROWS)
    copy.ran(-3, ended_at=(NOW + timedelta(hours=hours - 3)).isoformat())
    copy.ran(-2)

    assert copy.check()["rows_stale"]["reason"] == reason


def test_an_overlap_from_before_the_table_was_last_whole_is_not_blamed(watch):
    copy = watch()
    copy.fill(ROWS, ROWS)
    copy.ran(-3, ended_at=(NOW - timedelta(hours=1)).isoformat())
    copy.ran(-2)
    copy.check()
    copy.fill(UPDATED, ROWS)

    assert copy.check(hours=1)["rows_stale"]["reason"] == "behind_watermark"


@pytest.mark.parametrize(
    ("destination", "last"), [("delta", "."), ("duckdb", "; a run that is still writing or broke off.")]
)
@pytest.mark.slow
def test_without_run_history_all_that_a_run_can_do_is_named(watch, destination, last):
    copy = watch("duckdb", destination)
    copy.fill(UPDATED, ROWS)

    cause = copy.check()["rows_stale"]["cause"]

    assert cause.endswith(
        f"Not ruled out: a run that skipped the row; a slow run that undid a later one{last}"
    )


def test_a_future_watermark_stays_the_cause_when_a_reload_takes_it_back(watch):
    copy = watch()
    future = (200, datetime(2099, 1, 1))
    copy.fill([*ROWS, future], [*without(ROWS, 90), future])
    copy.check()
    copy.fill(ROWS, without(ROWS, 90))

    assert copy.check(hours=1)["rows_missing"]["reason"] == "future_watermark"


def test_rows_of_a_stopped_job_are_no_back_fill_once_an_unfinished_run_passes_them(watch):
    copy = watch()
    copy.fill(ROWS, ROWS[:90])
    copy.check()
    copy.check(hours=49)
    copy.fill(ROWS, without(ROWS, 95))
    copy.ran(50, "running")

    assert copy.check(hours=51)["rows_missing"]["reason"] == "never_copied"


def test_a_row_that_a_successful_run_passed_lies_behind_the_watermark_while_the_next_runs(watch):
    copy = watch()
    copy.fill(ROWS, ROWS[:90])
    copy.ran(-3)
    copy.ran(-2)
    copy.check()
    copy.fill(ROWS, without(ROWS, 95))
    copy.ran(1)
    copy.ran(3, "running")

    assert copy.check(hours=4)["rows_missing"]["reason"] == "behind_watermark"


def test_every_cause_has_a_singular():
    texts = [*(text for both in EXPLANATIONS.values() for text in both), *ALTERNATIVES.values()]

    assert [text for text in texts if PLURAL.search(inflected(text, 1))] == []
    assert [advice for _, advice in EXPLANATIONS.values() if "[" in advice] == []  # `repair` has no count.


def test_findings_about_one_row_speak_of_one_row(watch):
    copy = watch()
    copy.table["deletes"] = "mirrored"
    copy.fill([*without(UPDATED, 3), (300, None)], [*ROWS, ROWS[0]], key=["id"])
    findings = [finding for hours in (0, 49) for finding in copy.check(hours=hours).result["findings"]]

    assert {finding["count"] for finding in findings} == {1}
    assert len({finding["kind"] for finding in findings}) == 5
    texts = [finding[part] for finding in findings for part in ("summary", "cause", "advice")]
    assert [text for text in texts if PLURAL.search(text) or "[" in text] == []
