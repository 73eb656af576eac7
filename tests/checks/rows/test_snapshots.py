"""Append without a watermark: accepted rows, and loads that are caught half way."""

import pytest

from tests.support.nightly import nightly, standing, written
from tests.support.watched import without

ROWS = written(1, 20)


@pytest.fixture
def copy(watch):
    copy, held = nightly(watch, rows=ROWS, write="append", watermark=None), list(ROWS)

    def load(day, rows, source=ROWS, **run):
        held.extend(rows)
        copy.hold(source, held)
        copy.night(day, **run)

    copy.load = load
    return copy


def accept(copy, *options, hours):
    assert copy.command("accept", "--table", "dst", *options, hours=hours).exit_code == 0


def test_a_row_that_every_load_leaves_out_stays_accepted_and_another_is_news(copy):
    copy.load(1, without(ROWS, 3))
    assert copy.check(hours=24)["rows_missing"]["keys"] == [[3]]
    accept(copy, hours=25)

    copy.load(2, without(ROWS, 3))
    table = standing(copy.check(hours=48))
    assert (table["standing"], table["accepted"]) == ("accepted", 1)

    copy.load(3, without(ROWS, 3, 9))
    found = copy.check(hours=72)["rows_missing"]
    assert (found["count"], found["keys"]) == (1, [[9]])


def test_an_accepted_row_that_arrives_and_is_left_out_again_is_news(copy):
    copy.load(1, without(ROWS, 3))
    copy.check(hours=24)
    accept(copy, hours=24)
    copy.load(2, ROWS)
    assert standing(copy.check(hours=48))["standing"] == "whole"

    copy.load(3, without(ROWS, 3))
    assert copy.check(hours=72)["rows_missing"]["keys"] == [[3]]


def test_an_acceptance_lapses(copy):
    copy.load(1, without(ROWS, 3))
    copy.check(hours=24)
    accept(copy, "--for", "5h", hours=24)

    assert copy.check(hours=28).status == "ok"
    assert copy.check(hours=30)["rows_missing"]["keys"] == [[3]]


def test_an_overdue_change_stays_accepted_until_the_row_changes_again(copy):
    def rename(name, hours):
        copy.source.execute(f"UPDATE src SET name = '{name}' WHERE id = 2")
        return copy.check(hours=hours)

    rename("b", hours=1)
    assert copy.check(hours=49)["rows_stale"]["keys"] == [[2]]
    accept(copy, hours=50)
    assert standing(copy.check(hours=51))["standing"] == "accepted"

    assert standing(rename("c", hours=52))["standing"] == "waiting"
    assert copy.check(hours=100)["rows_stale"]["keys"] == [[2]]


def test_rows_that_no_snapshot_holds_are_counted_beside_those_that_the_last_one_lacks(copy):
    source = ROWS + written(21, 2)
    copy.load(0, [], source)
    copy.check(hours=1)
    copy.load(1, without(ROWS, 3, 4, 5), source)

    found = copy.check(hours=24)["rows_missing"]
    assert (found["count"], sorted(found["keys"])) == (5, [[3], [4], [5], [21], [22]])


def test_a_look_in_the_middle_of_one_load_does_not_hide_what_the_next_leaves_out(copy):
    copy.load(1, ROWS)
    copy.load(2, ROWS[:10], status="running")
    assert copy.check(hours=47.01).status == "ok"
    copy.load(2, ROWS[10:])
    assert copy.check(hours=47.2).status == "ok"

    copy.load(3, without(ROWS, 15))
    assert copy.check(hours=72)["rows_missing"]["keys"] == [[15]]


@pytest.mark.parametrize("began", [5, 23], ids=["by hand", "when due"])
def test_a_short_load_is_found_though_a_look_came_before_the_history_listed_it(copy, began):
    copy.hold(ROWS, ROWS + without(ROWS, 3))
    assert copy.check(hours=began + 0.5).status == "ok"
    copy.ran(began)

    assert copy.check(hours=began + 1)["rows_missing"]["keys"] == [[3]]


def test_a_row_added_by_hand_is_no_load(copy):
    copy.hold(ROWS, ROWS + ROWS[:1])

    assert [copy.check(hours=hours).status for hours in (24, 27)] == ["ok", "ok"]
