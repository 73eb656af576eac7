"""A loss closes only on evidence, and `accept` takes only what was proved."""

import pytest

from checks.rows import losses
from tests.support.nightly import ROWS, lost, nightly, standing, written
from tests.support.watched import without

SHORT = without(ROWS, 5, 6)


def paged(watch, **table):
    copy = nightly(watch, **table)
    copy.hold(ROWS, SHORT)
    (copy.incident,) = copy.check(hours=1).incidents
    return copy


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"watermark": None},
        {"watermark": "id"},
        {"key": ["id", "name"]},
        {"key": "none"},
        {"where": "id > 10"},
    ],
    ids=str,
)
def test_no_change_at_the_source_or_in_the_config_closes_a_loss(watch, edit):
    copy, changed = paged(watch), SHORT + written(5, 2, hours=1.5)
    copy.table |= edit
    copy.hold(changed, SHORT)
    for hours in (2, 3):
        checked = copy.check(hours=hours)
        assert (checked["rows_missing"]["count"], checked.incidents) == (2, [copy.incident])

    copy.hold(changed, changed)

    assert copy.check(hours=4).incidents == []


def test_a_lost_row_is_mended_once_it_arrives_though_the_source_has_moved_on(watch):
    copy = paged(watch)
    copy.hold(SHORT + written(5, 2, hours=1.5), ROWS)

    assert copy.check(hours=2).incidents == []


def test_lost_rows_that_leave_the_source_fail_until_they_are_accepted(watch):
    copy = paged(watch)
    copy.hold(SHORT, SHORT)
    assert [lost(copy.check(hours=hours)) for hours in (2, 200)] == [(2, "gone_at_source")] * 2

    copy.command("accept", copy.incident["id"], hours=200)

    table = standing(copy.check(hours=201))
    assert (table["standing"], table["accepted"]) == ("accepted", 2)


def test_more_lost_rows_than_have_names_are_still_counted_once_they_leave_the_source(watch, monkeypatch):
    monkeypatch.setattr(losses, "NAMED", 50)
    copy = nightly(watch)
    copy.hold(ROWS, ROWS[::2])
    assert [copy.check(hours=hours)["rows_missing"]["count"] for hours in (1, 2)] == [500, 500]

    copy.hold(ROWS[::2], ROWS[::2])

    assert [lost(copy.check(hours=hours)) for hours in (3, 4)] == [(500, "gone_at_source")] * 2


def test_a_job_that_mirrors_deletes_owes_no_row_that_left_the_source(watch):
    copy = paged(watch, deletes="mirrored")
    copy.hold(SHORT, SHORT)

    assert copy.check(hours=2).incidents == []


def test_ignoring_the_column_lets_altered_values_go(watch):
    copy = nightly(watch)
    copy.hold(ROWS, [(key, at, None) for key, at, _ in ROWS])
    checked = copy.check(hours=1)
    assert "`ignore_columns: [name]`" in checked["values_altered"]["advice"]
    assert standing(checked)["whole_as_of"] is None

    copy.table["ignore_columns"] = ["name"]

    assert copy.check(hours=2).incidents == []


def test_rows_that_only_wait_are_not_accepted(watch):
    copy = nightly(watch)
    copy.hold(ROWS + written(2_001, 100, hours=1), SHORT)
    accepted = copy.command("accept", "--job", "job", hours=2).stdout
    assert ("rows_missing: 2 rows" in accepted, "100 waiting rows" in accepted) == (True, True)
    copy.night(1)

    assert copy.check(hours=24)["rows_missing"]["count"] == 100


def test_an_acceptance_has_an_author_and_a_reason_and_lapses(watch, monkeypatch):
    monkeypatch.setenv("LOGNAME", "oncall")
    copy = paged(watch)
    copy.command("accept", copy.incident["id"], "--reason", "Erased on request", "--for", "5h", hours=2)

    story = " ".join(copy.command("explain", copy.incident["id"], hours=2).stdout.split())
    assert "Accepted by oncall until 2026-03-10 07:00 UTC, with no repair: Erased on request" in story
    assert [copy.check(hours=hours).status for hours in (6, 7)] == ["ok", "failing"]


@pytest.mark.parametrize("edit", [{}, {"key": ["id", "name"]}, {"watermark": "id"}], ids=str)
def test_an_accepted_key_stays_accepted_through_changes(watch, edit):
    copy = paged(watch)
    copy.command("accept", copy.incident["id"], hours=2)
    copy.table |= edit
    copy.hold(SHORT + written(5, 2, hours=-200), SHORT)

    assert [standing(copy.check(hours=hours))["accepted"] for hours in (3, 4)] == [2, 2]
