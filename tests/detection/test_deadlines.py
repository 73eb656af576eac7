"""Waits that must end at their deadline, whatever changes meanwhile."""

from datetime import date

import pytest

from tests.support.repairs import planned, words
from tests.support.watched import at, numbered

WIDE = {"id": "bigint", "code": "text", "changed": "timestamp", "revised": "timestamp"}
PRICED = {"id": "bigint", "price": "bigint"}


@pytest.mark.parametrize("edit", [{"key": ["code"]}, {"watermark": "revised"}])
def test_an_edit_of_the_config_neither_ends_a_wait_nor_dates_a_newer_row_from_it(watch, edit):
    watched, rows = watch(), [(n, f"c{n}", at(n), at(n + 1)) for n in range(1, 13)]
    watched.fill([(1, "c1", at(50), at(51)), *rows[1:11]], rows[:10], WIDE)
    assert watched.check().counts == {}

    watched.table |= edit
    watched.source.execute("INSERT INTO src VALUES (12, 'c12', '2026-03-02', '2026-03-02')")
    assert watched.check(hours=40).counts == {}
    assert watched.check(hours=48).counts == {"rows_missing": 1, "rows_stale": 1}


def test_a_row_that_changes_daily_under_a_date_watermark_and_is_never_copied_is_overdue(watch):
    watched, old = watch(), [(1, date(2026, 3, 1)), (2, date(2026, 3, 2))]
    for day, counts in ((0, {}), (1, {}), (2, {"rows_stale": 1})):
        watched.fill([(1, date(2026, 3, 10 + day)), old[1]], old, {"id": "bigint", "changed": "date"})
        assert watched.check(hours=24 * day).counts == counts


def test_a_change_that_no_snapshot_takes_waits_and_is_then_overdue(watch):
    watched, rows = watch(), [(n, n) for n in range(1, 6)]
    watched.table |= {"write": "append", "watermark": None}
    watched.fill(rows, rows * 2, PRICED)
    watched.check()
    watched.source.execute("UPDATE src SET price = 0 WHERE id = 2")

    (table,) = watched.check(hours=1).result["checked"]
    assert (table["standing"], table["waiting"]) == ("waiting", 1)
    assert watched.check(hours=49)["rows_stale"]["keys"] == [[2]]
    assert "Run job, so that the latest snapshot is whole." in words(planned(watched, hours=50))

    watched.destination.execute("INSERT INTO dst VALUES (1, 1), (2, 0), (3, 3), (4, 4), (5, 5)")
    assert watched.check(hours=51).status == "ok"


def test_two_runs_are_enough_to_expect_a_third_that_is_not_listed_yet(watch):
    watched, rows = watch(), numbered(14)
    watched.ran(-12)
    watched.fill(rows[:10], rows[:10])
    watched.check(hours=-11)
    watched.ran(0)
    watched.fill(rows, [*rows[:12], rows[13]])

    assert watched.check(hours=12.1).counts == {}


def test_duplicates_of_a_broken_off_run_are_removed_only_after_the_run_that_repeats_it(watch):
    watched, rows = watch(), numbered(5)
    watched.table["write"] = "append"
    watched.fill(rows, [*rows, rows[3]])

    assert "run it until it succeeds, and then plan again" in planned(watched)["steps"][0]["text"]


def test_a_purged_destination_has_a_plan(watch):
    watched, rows = watch(), numbered(40)
    watched.fill(rows, rows[20:])

    assert watched.check()["rows_missing"]["reason"] == "oldest_purged"
    assert "Merge the staged rows" in words(planned(watched))


def test_an_accepted_value_does_not_excuse_its_row_vanishing_after_an_edit(watch):
    watched, rows = watch(), [(n, at(n), n) for n in range(1, 6)]
    watched.fill(
        rows, [*rows[:2], (3, at(3), 0), *rows[3:]], {"id": "bigint", "changed": "timestamp", "n": "int"}
    )
    assert watched.check().counts == {"values_altered": 1}
    assert watched.command("accept", "--job", "job").exit_code == 0

    watched.table["where"] = "id > 0"
    watched.destination.execute("DELETE FROM dst WHERE id = 3")
    assert watched.check(hours=1).counts == {"rows_missing": 1}


def test_an_accepted_duplicate_stays_accepted_under_another_key(watch):
    watched, rows = watch(), [(n, f"c{n}", at(n), at(n)) for n in range(1, 6)]
    watched.fill(rows, [*rows, rows[1]], WIDE)
    assert watched.check().counts == {"rows_duplicated": 1}
    watched.command("accept", "--job", "job")

    watched.table["key"] = ["code"]
    assert [watched.check(hours=hours).counts for hours in (1, 2)] == [{}, {}]


def test_a_short_snapshot_stays_short_under_another_key(watch):
    watched, rows = watch(), [(n, 10 * n) for n in range(1, 6)]
    watched.table |= {"write": "append", "watermark": None}
    watched.ran(-24)
    watched.fill(rows, rows * 2, PRICED)
    watched.check(hours=-1)
    watched.ran(0)
    watched.table["key"] = ["price"]

    assert watched.check(hours=1)["rows_missing"]["count"] == 5
