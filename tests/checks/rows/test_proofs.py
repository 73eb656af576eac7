"""The five proofs, and what is no proof."""

from datetime import timedelta

import pytest

from tests.support.nightly import NAMED, ROWS, lost, nightly, standing, written
from tests.support.watched import NOW, without

EITHER = pytest.mark.parametrize("destination", ["duckdb", "delta"])
FULL_LOAD = {"write": "overwrite", "watermark": None}
NEW = written(2_001, 20, hours=1)


def iso(hours):
    return (NOW + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


@EITHER
def test_a_green_overwrite_that_leaves_nothing_has_left_every_row_out(watch, destination):
    copy = nightly(watch, destination, **FULL_LOAD)
    copy.hold(ROWS, [])
    copy.night(1)

    checked = copy.check(hours=24)

    assert (lost(checked), standing(checked)["standing"]) == ((1_000, "left_out"), "lost")


def test_a_busy_source_loses_only_the_rows_that_it_held_before_the_load(watch):
    copy = nightly(watch, **FULL_LOAD)
    copy.hold([(1, ROWS[0][1], "b"), *ROWS[1:], *NEW], ROWS[::2])
    copy.night(1)

    checked = copy.check(hours=24)

    assert (checked.counts, standing(checked)["waiting"]) == ({"rows_missing": 500}, 21)


@pytest.mark.parametrize(("busy", "least"), [(False, 200), (True, 5)])
def test_a_large_full_load_is_judged_exactly_when_quiet_and_by_its_sample_when_busy(watch, busy, least):
    rows = written(1, 20_000)
    copy = nightly(watch, rows=rows, **FULL_LOAD)
    changed = [(key, at, "b" if busy and key % 50 == 0 else name) for key, at, name in rows]
    copy.hold(changed, [row for row in changed if row[0] % 100 != 1])
    copy.night(1)

    assert least <= copy.check(hours=24)["rows_missing"]["count"] <= 200


def test_a_full_load_that_writes_old_values_is_caught_and_a_late_change_is_not(watch):
    copy = nightly(watch, "delta", **FULL_LOAD)
    changed = [(1, ROWS[0][1], "b"), *ROWS[1:]]
    copy.hold(changed, ROWS)
    copy.night(1)
    assert copy.check(hours=24).counts == {}
    copy.night(2)

    assert copy.check(hours=48)["values_altered"]["keys"] == [[1]]


@pytest.mark.parametrize(("destination", "history"), [("duckdb", True), ("delta", True), ("delta", False)])
def test_each_appended_snapshot_must_be_whole(watch, destination, history):
    copy, held, seen = (
        nightly(watch, destination, history=history, write="append", watermark=None),
        list(ROWS),
        [],
    )
    for day, rows in enumerate((1_000, 700, 0, 1_000), 1):
        held += ROWS[:rows]
        copy.hold(ROWS, held)
        copy.night(day)
        seen.append(copy.check(hours=24 * day).counts.get("rows_missing"))

    assert seen == [None, 300, 1_000 if history else 300, None]


def test_a_snapshot_with_wrong_values_is_no_whole_one(watch):
    copy = nightly(watch, write="append", watermark=None)
    copy.hold(ROWS, [*ROWS, (1, ROWS[0][1], None), *ROWS[1:]])
    copy.night(1)

    assert copy.check(hours=24)["values_altered"]["keys"] == [[1]]


def test_purging_old_snapshots_loses_nothing(watch):
    copy = watch()
    copy.table |= {"write": "append", "watermark": None}
    seen = []
    for day in range(4):
        days = [(NOW + timedelta(days=d)).date() for d in (day - 1, day)]
        held = [(*row, on) for on in days for row in ROWS[: 90 if on.day == 13 else 100]]
        copy.fill(ROWS[:100], held, NAMED, NAMED | {"taken": "date"})
        copy.ran(24 * day - 1)
        seen.append(copy.check(hours=24 * day).counts.get("rows_missing"))

    assert seen == [None, None, None, 10]


def test_an_append_that_adds_only_new_rows_owes_no_snapshot(watch):
    copy = nightly(watch, write="append", watermark=None)
    copy.hold(ROWS + NEW, ROWS + NEW)
    for day in (1, 2):
        copy.night(day)
        assert copy.check(hours=24 * day).status == "ok"


@EITHER
@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("kept", [0, 500, 997])
def test_rows_that_were_there_and_are_gone_are_lost_at_once(watch, destination, history, kept):
    copy = nightly(watch, destination, history=history)
    copy.hold(ROWS + NEW, ROWS[:kept])

    checked = copy.check(hours=2)

    assert (lost(checked), standing(checked)["waiting"]) == ((1_000 - kept, "vanished"), 20)


def test_a_back_fill_has_not_vanished_even_while_a_run_is_in_progress(watch):
    copy = nightly(watch)
    copy.hold([*ROWS, *written(5_000, 30, hours=-200)], ROWS)
    copy.ran(0.9, "running")

    assert lost(copy.check(hours=1)) == (30, "behind_watermark")


def test_a_reload_excuses_absent_rows_only_for_the_jobs_timeout(watch):
    copy = nightly(watch)
    copy.hold(ROWS, ROWS[:400])
    copy.ran(1, "running")

    during = copy.check(hours=1.5)

    assert (during.counts, standing(during)["deadline"]) == ({}, iso(3))
    assert lost(copy.check(hours=3)) == (600, "vanished")


@pytest.mark.parametrize("history", [True, False])
def test_an_overwrite_that_no_history_lists_is_a_reload_while_it_moves(watch, history):
    copy, seen = nightly(watch, history=history, **FULL_LOAD), []
    for hours, rows in ((1, 300), (4, 600), (5, 600), (6, 600)):
        copy.hold(ROWS, ROWS[:rows])
        seen.append(copy.check(hours=hours).counts.get("rows_missing"))

    assert seen == [None, None, None, 400]


@pytest.mark.parametrize("history", ["none", "down", "lists only ended runs", "is a run behind"])
def test_a_half_written_run_waits_whatever_the_history(watch, history):
    copy = nightly(watch, history=history != "none")
    copy.hold(ROWS + NEW, ROWS + NEW[10:])
    if history in ("down", "is a run behind"):
        copy.night(1)
    if history == "down":
        copy.config["runs"].append({"type": "file", "path": "absent.jsonl"})

    checked = copy.check(hours=47.1 if history == "is a run behind" else 23.1)

    assert ("rows_missing" in checked.counts, standing(checked)["waiting"]) == (False, 10)


@pytest.mark.parametrize(("destination", "history"), [("duckdb", True), ("delta", False)])
def test_a_row_that_a_finished_run_passed_is_lost_at_once(watch, destination, history):
    copy = nightly(watch, destination, history=history)
    copy.hold(ROWS + NEW, ROWS + NEW[1:])
    copy.night(1, rows_written=19)

    assert copy.check(hours=24)["rows_missing"]["keys"] == [[2_001]]


@EITHER
def test_a_bystanders_row_does_not_stand_in_for_the_watermark(watch, destination):
    copy = nightly(watch, destination)
    copy.hold(ROWS + NEW, ROWS + written(-1, 1, hours=2))

    assert copy.check(hours=3).counts == {"rows_extra": 1}


@pytest.mark.parametrize("status", ["cancelled", "running", None])
def test_every_wait_ends_at_its_deadline(watch, status):
    copy = nightly(watch)
    copy.hold(ROWS + NEW, ROWS)
    assert standing(copy.check(hours=2))["deadline"] == iso(50)
    for day in (1, 2) if status else ():
        copy.night(day, status)

    assert [copy.check(hours=hours).counts.get("rows_missing") for hours in (49, 50)] == [None, 20]


def test_a_weekly_job_gets_two_weeks(watch):
    copy = watch()
    copy.fill(ROWS + NEW, ROWS, NAMED)
    copy.ran(-169)
    copy.ran(-1)

    assert standing(copy.check(hours=2))["deadline"] == iso(2 + 336)


def test_an_absent_key_is_one_difference_however_often_it_changes(watch):
    copy = nightly(watch)
    copy.hold(ROWS + written(2_001, 1, hours=1), ROWS)
    copy.check(hours=2)
    copy.night(1)
    copy.hold(ROWS + written(2_001, 1, hours=23.5), ROWS)

    assert lost(copy.check(hours=24)) == (1, "never_copied")


def test_rows_that_wait_because_runs_fail_belong_to_the_jobs_incident(watch):
    copy = nightly(watch)
    copy.hold(ROWS + NEW, ROWS)
    copy.check(hours=2)
    for day in (1, 2, 3):
        copy.night(day, "failed")
    (incident,) = copy.check(hours=72).incidents
    assert (incident["table"], "rows_missing" in incident["kinds"]) == (None, True)

    copy.hold(ROWS + NEW, ROWS + NEW)
    copy.night(4)

    assert copy.check(hours=96).incidents == []


def test_a_busy_table_is_whole_as_of_its_last_runs_start(watch):
    copy = nightly(watch)
    copy.hold(ROWS + NEW + written(3_001, 5, hours=23.5), ROWS + NEW)
    copy.night(1)

    table = standing(copy.check(hours=24))

    assert (table["standing"], table["whole_as_of"], table["waiting"]) == ("waiting", iso(23), 5)


def test_a_finding_dates_from_its_own_rows(watch):
    copy = nightly(watch)
    copy.hold(ROWS + NEW, ROWS)
    copy.check(hours=2)
    copy.hold(ROWS + NEW + written(3_001, 1, hours=0.5), ROWS + NEW)
    copy.night(1)
    (incident,) = copy.check(hours=24).incidents

    assert "2026-03-10 02:00" not in copy.command("explain", incident["id"], hours=24).stdout


def test_a_source_that_counts_anew_is_not_ok_until_the_table_is_reloaded(watch):
    copy, columns = watch(), {"id": "bigint"}
    copy.table["watermark"] = "id"
    seen = []
    for hours, (source, copied) in enumerate(((100, 100), (97, 100), (10, 100), (70, 100), (70, 70))):
        copy.fill([(n + 1,) for n in range(source)], [(n + 1,) for n in range(copied)], columns)
        seen.append(
            [f["reason"] for f in copy.check(hours=hours).result["findings"] if f["severity"] == "failing"]
        )

    assert seen == [[], [], ["source_restarted"], ["source_restarted"], []]


@pytest.mark.parametrize("had_them", [True, False])
def test_a_destination_that_keeps_only_new_rows_pages_once_with_the_line_to_add(watch, had_them):
    rows = [written(day, 1, hours=24 * (day - 30))[0] for day in range(30)]
    copy = nightly(watch, rows=rows) if had_them else watch()
    copy.fill(rows, rows[20:], NAMED)
    found = copy.check(hours=1)["rows_missing"]
    assert (found["reason"], "`window: {column: changed, last: 10d}`" in found["advice"]) == (
        "oldest_purged",
        True,
    )

    copy.table["window"] = {"column": "changed", "last": "10d"}

    assert copy.check(hours=2).incidents == []
    (closed,) = copy.command("incidents", "--all", "--format", "json", hours=2).json["incidents"]
    assert closed["resolution"] == "accepted"


def test_history_that_the_source_gains_is_no_purge_of_the_destination(watch):
    rows = [written(day, 1, hours=24 * (day - 30))[0] for day in range(30)]
    copy = nightly(watch, rows=rows[20:])
    copy.fill(rows, rows[20:], NAMED)

    found = [copy.check(hours=hours)["rows_missing"] for hours in (1, 2)]

    assert [(each["count"], each["reason"]) for each in found] == [(20, "behind_watermark")] * 2
    assert not any("window" in each["advice"] for each in found)


def test_a_dropped_primary_key_weakens_nothing(watch):
    copy = watch()
    del copy.table["key"]
    copy.fill(ROWS, ROWS, NAMED, key=["id"])
    copy.check()
    copy.fill(ROWS, without(ROWS, 5, 6), NAMED)
    assert copy.check(hours=1)["rows_missing"]["keys"] == [[5], [6]]

    copy.fill(ROWS, ROWS, NAMED)

    assert copy.check(hours=2).incidents == []
