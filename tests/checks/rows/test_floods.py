"""More differences than can be remembered one by one."""

import pytest

from checks.rows import bookkeeping, counter, suspects
from tests.support.watched import numbered, without

ROWS = numbered(3_000)


@pytest.fixture(autouse=True)
def _short_memory(monkeypatch):
    for module in (suspects, bookkeeping, counter):
        monkeypatch.setattr(module, "REMEMBERED", 200)


@pytest.mark.parametrize("write", ["merge", "append"])
def test_duplicates_are_found_among_countless_purged_rows(watch, write):
    copy = watch("duckdb", "postgres")
    copy.table["write"] = write
    copy.fill(ROWS[-100:], ROWS + ROWS[2_000:2_003], key=["id"])

    checked = copy.check()

    assert checked.counts == {"rows_duplicated": 3, "rows_extra": 2_900}
    assert checked["rows_duplicated"]["keys"] == [[2_001], [2_002], [2_003]]


def test_the_first_keys_of_countless_scattered_losses_are_the_lowest(watch):
    copy = watch()
    copy.fill(ROWS, ROWS[1::2])

    lost = copy.check()["rows_missing"]

    assert (lost["count"], lost["keys"]) == (1_500, [[key] for key in range(1, 200, 2)])


def test_a_flood_of_one_kind_neither_delays_nor_swells_another(watch):
    copy = watch()
    copy.table |= {"watermark": None, "deletes": "mirrored"}
    copy.fill(ROWS[10:], ROWS[:500])
    copy.check()
    copy.fill(ROWS[15:], ROWS[:500])

    for hours in (49, 50):
        checked = copy.check(hours=hours)
        assert checked.counts == {"rows_missing": 2_500, "rows_extra": 10}
        assert checked["rows_extra"]["severity"] == "failing"


def test_what_is_left_of_a_flood_does_not_stand_for_rows_that_came_since(watch):
    copy = watch()
    del copy.table["watermark"]
    copy.fill(ROWS, [])
    copy.check()
    copy.fill(ROWS, without(ROWS, 7))
    copy.check(hours=1)
    copy.fill(numbered(3_050), without(ROWS, 7))

    assert copy.check(hours=49)["rows_missing"]["keys"] == [[7]]
