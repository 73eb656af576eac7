"""A plan touches no row that is accepted, out of scope or the job's, and says what a reset empties."""

from datetime import datetime

import pytest

from copywatch.repair import bounds
from tests.support.nightly import NAMED, ROWS, nightly, written
from tests.support.repairs import carry_out, execute, held, load, mend, planned, statements, words
from tests.support.watched import COLUMNS, at, numbered, without

pytestmark = pytest.mark.slow

ERASED = (11, 500, 800)


def keys_listed(copy, hours):
    (incident,) = copy.check(hours=hours).incidents
    path = copy.path.with_name("keys.csv")
    assert copy.command("repair", incident["id"], "--keys", path, hours=hours).exit_code == 0
    return path.read_text().splitlines()[1:]


def accepted(copy, hours=0):
    (incident,) = copy.check(hours=hours).incidents
    assert copy.command("accept", incident["id"], hours=hours).exit_code == 0


def reloading(copy):
    def fabric(step):
        if step["text"].startswith("Run job"):
            execute(copy.destination, "DELETE FROM dst")
            load(copy.destination, "dst", copy.source.execute("SELECT * FROM src"))

    return fabric


@pytest.mark.parametrize(
    ("table", "listed"),
    [
        ({}, 5_000),
        ({}, 250),
        ({"key": ["name", "id"]}, 250),
        ({"key": ["name"]}, 5_000),
        ({"watermark": None}, 5_000),
    ],
    ids=str,
)
def test_erased_rows_stay_erased_when_scattered_ones_are_restored(watch, monkeypatch, table, listed):
    monkeypatch.setattr(bounds, "_KEYS_LISTED", listed)
    rows = [(key, changed, f"n{key}") for key, changed, _ in ROWS]
    copy, kept = nightly(watch, rows=rows, **table), without(rows, *ERASED)
    copy.hold(rows, kept)
    accepted(copy, hours=1)
    copy.hold(rows, without(kept, *range(3, 901, 3)))

    assert len(keys_listed(copy, 2)) == 300
    mend(copy, hours=2)
    assert sorted(held(copy)) == kept


def test_accepted_duplicates_stay(watch):
    copy, rows = watch(), numbered(700)
    copy.fill(rows, [*rows, rows[10]])
    accepted(copy)
    copy.fill(rows, [*rows, rows[10], *rows[::3]])
    mend(copy, hours=1)
    assert sorted(held(copy)) == sorted([*rows, rows[10]])


def test_no_back_fill_is_printed_where_accepted_rows_have_no_key(watch):
    copy = watch()
    copy.table["key"] = "none"
    copy.fill(numbered(9), without(numbered(9), 2))
    accepted(copy)
    copy.fill(numbered(9), without(numbered(9), 2, 4))
    plan = planned(copy, hours=1)
    assert (statements(plan), "1 accepted row" in words(plan)) == ("", True)


def test_an_accepted_row_keeps_its_null_watermark(watch):
    copy = watch()
    copy.fill([*numbered(3), (8, None)], numbered(3))
    accepted(copy)
    copy.fill([*numbered(3), (8, None), (9, None)], numbered(3))
    carry_out(planned(copy, hours=1), copy.source, copy.destination)
    assert copy.source.execute("SELECT id FROM src WHERE changed IS NULL") == [(8,)]
    assert held(copy, "id") == [(1,), (2,), (3,), (9,)]


@pytest.mark.parametrize("key", [["id"], "none"], ids=str)
def test_rows_outside_the_window_are_neither_copied_nor_stamped(watch, key):
    copy = watch()
    copy.table |= {"key": key, "window": {"column": "year", "from": 2024}}
    rows = [(*row, 2020 if row[0] % 7 == 0 else 2024) for row in numbered(900)]
    inside = [row for row in rows if row[2] == 2024]
    nulls = [(901, None, 2020), (902, None, 2024)]
    copy.fill([*rows, *nulls], [*inside[:-1:2], inside[-1]], COLUMNS | {"year": "int"})
    carry_out(planned(copy), copy.source, copy.destination)
    assert sorted(held(copy)) == [*inside, nulls[1]]
    assert copy.source.execute("SELECT id FROM src WHERE changed IS NULL") == [(901,)]


def test_a_range_leaves_the_rows_that_only_wait(watch):
    copy, new = nightly(watch, history=False, write="append"), written(2_001, 601, hours=1)
    copy.hold(ROWS + new[::2], ROWS)
    copy.check(hours=2)
    copy.hold(ROWS + new, ROWS)
    carry_out(planned(copy, hours=51), copy.source, copy.destination)
    assert sorted(held(copy)) == ROWS + new[::2]


def test_a_range_leaves_ignored_columns_as_they_are(watch):
    copy = watch()
    copy.table["ignore_columns"] = ["name"]
    copy.fill(ROWS, [(*row[:2], "scored") for row in ROWS if row[0] % 3], NAMED)
    mend(copy)
    assert held(copy, "name").count(("scored",)) == 667


@pytest.mark.parametrize(
    ("write", "kind", "yes", "no"),
    [("merge", "bool", True, False), ("append", "text", "Y", "N"), ("merge", "timestamp", at(0), None)],
)
def test_deletes_are_flagged_and_a_wrong_flag_is_cleared(watch, write, kind, yes, no):
    copy = watch()
    copy.table |= {"write": write, "deletes": "mirrored", "deleted_column": "gone"}
    copy.job["grace"] = "1h"
    copied = [(*row, yes if row[0] in (2, 4) else no) for row in numbered(6)]
    copy.fill(without(numbered(6), 3, 4), copied, COLUMNS, COLUMNS | {"gone": kind})
    copy.check()
    mend(copy, hours=2)
    assert [(key, flag == no) for key, flag in held(copy, "id, gone")] == [
        (key, key not in (3, 4)) for key in range(1, 7)
    ]


@pytest.mark.parametrize(
    ("write", "engine"),
    [("merge", "delta"), ("merge", "sqlserver"), ("append", "duckdb"), ("scd2", "duckdb")],
)
def test_a_flagged_row_does_not_come_back_beside_another(watch, write, engine):
    copy = watch("duckdb", engine)
    copy.table |= {"write": write, "deleted_column": "gone"}
    own = {"Is_Current": "bool"} if write == "scd2" else {}
    rows = [(*row, "right") for row in numbered(20)]
    odd = [(1, "old", True), (1, "wrong", False), (2, "old", True), (2, "old", True), (3, "right", True)]
    copied = [(key, at(key), *rest) for key, *rest in odd] + [(*row, False) for row in rows[3:]]
    copy.fill(rows, [(*row, *[True] * len(own)) for row in copied], NAMED, NAMED | {"gone": "bool"} | own)
    mend(copy)
    assert [row[:2] for row in held(copy, "id, name, gone") if row[2]] == [(1, "old"), (2, "old"), (2, "old")]


def test_rows_that_the_source_has_flagged_are_not_staged(watch):
    copy = watch()
    copy.table["deleted_column"] = "gone"
    rows = [(*row, row[0] % 7 == 0) for row in numbered(901)]
    live = [row for row in rows if not row[2]]
    copy.fill(rows, [*live[:-1:2], live[-1]], COLUMNS | {"gone": "bool"})
    mend(copy)
    assert sorted(held(copy)) == live


@pytest.mark.parametrize("flag", [{}, {"Is_Current": "bool"}], ids=str)
def test_scd2_is_mended_under_its_documented_names(watch, flag):
    copy = watch()
    copy.table |= {"write": "scd2", "deletes": "mirrored"}
    copy.job["grace"] = "1h"
    never, columns = datetime(9999, 12, 31), {"Valid_From": "timestamp", "Valid_To": "timestamp"} | flag
    versions = [(1, at(0)), (3, at(3)), (3, at(1)), (4, at(4)), (8, at(2))]
    copied = [(*row, at(0), never, *[True] * len(flag)) for row in versions]
    copy.fill(numbered(4), copied, COLUMNS, COLUMNS | columns)
    copy.check()
    mend(copy, hours=2)
    rows = held(copy, "id, Valid_To, Valid_From")
    assert [key for key, end, start in rows if end == never and start] == [1, 2, 3, 4]
    assert [key for key, end, _ in rows if end < never] == [1, 3, 8]


@pytest.mark.parametrize("write", ["merge", "append"])
def test_a_reset_has_a_backup_and_a_warning_and_leaves_accepted_rows_as_they_were(watch, write):
    copy, rows, future = watch(), written(1, 9), (99, datetime(2099, 1, 1), "a")
    copy.table["write"] = write
    kept = sorted([*without(rows, 2, 3), (*rows[2][:2], "masked")])
    copy.fill(rows, kept, NAMED)
    accepted(copy)
    copy.fill([*rows, future], [*kept, future], NAMED)

    plan = mend(copy, hours=1, meanwhile=reloading(copy))

    assert sorted(held(copy))[:-1] == kept
    assert "`fullLoadBehavior: Truncate`" in words(plan)
    assert "brings back 2 accepted rows" in words(plan)
    backup = copy.destination.execute(f"SELECT * FROM copywatch_before_{plan['incident']} ORDER BY id")
    assert backup == [*kept, future]


def test_a_source_that_started_again_is_backed_up_and_reset(watch):
    copy = nightly(watch, watermark="id")
    copy.hold(written(1, 10, hours=1, name="new"), ROWS)
    plan = mend(copy, hours=2, meanwhile=reloading(copy))
    assert "UPDATE" not in statements(plan)
    assert copy.destination.execute(f"SELECT COUNT(*) FROM copywatch_before_{plan['incident']}") == [(1_000,)]


@pytest.mark.parametrize("write", ["overwrite", "merge", "append"])
def test_what_a_full_load_left_out_takes_another_run(watch, write):
    copy = nightly(watch, watermark=None, write=write)
    copy.night(1)
    copy.hold(ROWS, ROWS[:700] + ROWS * (write == "append"))
    if write == "merge":
        copy.hold(ROWS + written(2_001, 5), ROWS)
        copy.check(hours=24)
        copy.night(2)
    plan = planned(copy, hours=48 if write == "merge" else 24)
    assert any(step["text"].startswith("Run job. ") for step in plan["steps"])
    assert bool(statements(plan)) == (write == "merge")


def test_an_overwrite_is_said_to_bring_back_accepted_rows(watch):
    copy = nightly(watch, watermark=None, write="overwrite")
    for day, rows in ((1, without(ROWS, 5)), (2, ROWS[300:])):
        copy.night(day)
        copy.hold(ROWS, rows)
        if day == 1:
            accepted(copy, hours=24)
    assert "An Overwrite job does that at every run" in words(planned(copy, hours=48))


def test_a_purge_leads_with_the_window(watch):
    copy = nightly(watch)
    copy.hold(ROWS, ROWS[300:])
    first = planned(copy, hours=1)["steps"][0]
    assert (first["where"], "`window: {column: changed, " in first["text"]) == ("In the config", True)


def test_rows_that_left_the_source_or_changed_there_are_told_and_not_staged(watch):
    copy, short = nightly(watch), without(ROWS, 5, 6, 7)
    copy.hold(ROWS, short)
    copy.check(hours=1)
    copy.hold([*without(ROWS, 5, 7), *written(7, 1, hours=1.5)], short)
    assert sorted(keys_listed(copy, 2)) == ["5", "6", "7"]
    plan = planned(copy, hours=2)
    carry_out(plan, copy.source, copy.destination)
    assert sorted(held(copy)) == without(ROWS, 5, 7)
    assert "1 lost row that the source no longer shows" in words(plan)
    assert "1 lost row that the source has changed since" in words(plan)


def test_rows_that_are_overdue_because_runs_fail_are_left_to_the_next_run(watch):
    copy = nightly(watch)
    copy.hold(ROWS + written(2_001, 5, hours=1), ROWS)
    copy.check(hours=2)
    for day in (1, 2, 3):
        copy.night(day, "failed")
        copy.check(hours=24 * day)
    plan = planned(copy, hours=73)
    assert (statements(plan), "overdue rows of dst" in words(plan)) == ("", True)
    assert len(keys_listed(copy, 73)) == 5
