"""Data is lost while the run says Succeeded."""

from datetime import datetime, timedelta

import pytest

from tests.support.engines import ENGINES
from tests.support.watched import COLUMNS, at, numbered, without

ROWS = numbered(600)
PAIRS = [*((engine, "delta") for engine in ENGINES), *(("postgres", e) for e in ENGINES if e != "delta")]


@pytest.mark.parametrize(("source", "destination"), PAIRS)
def test_late_commits_are_named_while_other_rows_wait(watch, source, destination):
    copy = watch(source, destination)
    updated = [(key, at(5_000 + key)) if key % 50 == 0 else (key, stamp) for key, stamp in ROWS]
    copy.fill(updated + numbered(20, 7_000), without(ROWS, 3, 77, 301, 302, 599), key=["id"])

    checked = copy.check()

    assert checked.counts == {"rows_missing": 5}
    assert checked["rows_missing"]["keys"] == [[3], [77], [301], [302], [599]]
    assert checked.result["checked"][0]["waiting"] == 32
    assert checked.exit_code == 1


def test_a_back_fill_is_counted_exactly_and_blamed_on_the_watermark(watch):
    copy = watch("postgres", "delta")
    copy.fill(ROWS + [(key, at(-key)) for key in range(1_000, 15_000)], ROWS, key=["id"])
    copy.ran(-2, rows_read=0, rows_written=0)

    missing = copy.check()["rows_missing"]

    assert (missing["count"], missing["reason"]) == (14_000, "behind_watermark")
    assert missing["keys"] == [[key] for key in range(1_000, 1_100)]
    assert "behind the watermark" in missing["cause"]


@pytest.mark.parametrize("write", ["merge", "append", "overwrite", "scd2"])
@pytest.mark.parametrize(("stamp", "reason"), [(at(300), "behind_watermark"), (at(-9), "back_dated")])
def test_an_update_with_an_old_watermark_is_stale(watch, write, stamp, reason):
    copy = watch()
    copy.table["write"] = write
    copy.fill([*without(ROWS, 7), (7, stamp)], ROWS)

    checked = copy.check()

    assert checked.counts == {"rows_stale": 1}
    assert (checked["rows_stale"]["keys"], checked["rows_stale"]["reason"]) == ([[7]], reason)


def test_one_microsecond_is_a_difference_where_precisions_are_equal(watch):
    copy = watch()
    copy.fill([*without(ROWS, 7), (7, at(7.000001))], ROWS)

    assert copy.check().counts == {"rows_stale": 1}


def test_rows_with_a_null_watermark_are_missing_and_warned_of(watch):
    copy = watch()
    copy.fill([*ROWS, (700, None), (701, None), (702, None)], [*ROWS, (700, None)])

    checked = copy.check()

    assert checked.counts == {"rows_missing": 2, "watermark_null": 3}
    assert checked["rows_missing"]["reason"] == "null_watermark"
    assert len(checked.incidents) == 1


def test_a_row_dated_2099_is_named_with_all_that_followed(watch):
    copy = watch("postgres", "delta")
    future = (601, datetime(2099, 1, 1))
    copy.fill([*ROWS, future, *numbered(30, 602)], [*ROWS, future])

    checked = copy.check()

    assert checked.counts == {"rows_missing": 30, "watermark_future": 1}
    assert checked["watermark_future"]["keys"] == [[601]]
    assert checked["rows_missing"]["reason"] == "future_watermark"


def test_a_future_row_that_is_not_copied_never_makes_later_rows_lost(watch):
    copy = watch()
    future = (601, datetime(2099, 1, 1))
    copy.fill([*ROWS, future], ROWS)
    copy.check()
    copy.fill([*ROWS, future, *numbered(5, 700)], ROWS)

    copy.ran(1)

    assert copy.check(hours=47).counts == {"watermark_future": 1}
    assert copy.check(hours=49)["rows_missing"]["keys"] == [[601]]


def test_rows_of_the_repeated_hour_are_missing_and_nothing_else_is_flagged(watch):
    copy = watch()
    copy.config["connections"]["from"]["timezone"] = "Europe/Berlin"
    night = datetime(2025, 10, 26, 2)
    copied = [(key, night + timedelta(minutes=key)) for key in range(-30, 90)]
    copy.fill(copied + [(200 + key, night + timedelta(minutes=key, seconds=5)) for key in range(40)], copied)

    checked = copy.check()

    assert checked.counts == {"rows_missing": 40}
    assert checked["rows_missing"]["reason"] == "clock_change"


@pytest.mark.parametrize(("zone", "future"), [(None, False), ("Pacific/Auckland", False), ("UTC", True)])
def test_local_times_ahead_of_utc_are_not_in_the_future(watch, zone, future):
    copy = watch()
    copy.config["connections"]["from"]["timezone"] = zone
    rows = [(1, datetime(2026, 3, 10, 12, 59))]
    copy.fill(rows, rows)

    assert ("watermark_future" in copy.check().counts) is future


def test_a_coarse_watermark_warns_first_and_then_explains_the_loss(watch):
    copy = watch("postgres", "postgres")
    coarse = COLUMNS | {"changed": "timestamp(0)"}
    rows = [(key, at(key + 0.25)) for key in range(1, 101)]
    copy.fill(rows, rows, copied_as=coarse)
    assert copy.check().counts == {"watermark_precision": None}

    copy.fill([*rows, (200, at(50.3)), (201, at(50.4))], rows, copied_as=coarse)
    missing = copy.check()["rows_missing"]

    assert (missing["keys"], missing["reason"]) == ([[200], [201]], "precision")


def test_rows_that_share_the_highest_watermark_are_judged(watch):
    copy = watch()
    rows = [(key, at(0)) for key in range(100)]
    copy.fill(rows, without(rows, 98, 99))

    missing = copy.check()["rows_missing"]

    assert (missing["count"], missing["reason"]) == (2, "shared_watermark")


def test_a_reset_under_append_duplicates_rows_and_the_advice_warns_of_resets(watch):
    copy = watch("duckdb", "delta")
    copy.table["write"] = "append"
    copy.fill(ROWS, [*ROWS, *ROWS[:40], ROWS[0]], key=["id"])

    checked = copy.check()

    assert checked.counts == {"rows_duplicated": 41}
    assert "a reset copies every row again" in checked["rows_duplicated"]["advice"]


def test_a_repeated_older_version_is_a_duplicate_even_while_its_row_waits(watch):
    copy = watch()
    copy.table["write"] = "append"
    copy.fill([*without(ROWS, 5), (5, at(9_000))], [*ROWS, (5, at(-1)), (5, at(-1))], key=["id"])

    assert copy.check().counts == {"rows_duplicated": 1}


def test_two_rows_for_one_key_are_duplicates_under_merge(watch):
    copy = watch()
    copy.fill(ROWS, [*ROWS, (5, at(-1))], key=["id"])

    assert copy.check().counts == {"rows_duplicated": 1}


def test_missing_and_extra_rows_are_never_netted(watch):
    copy = watch()
    copy.fill(without(ROWS, 1, 5, 6), without(ROWS, 2, 3, 7), key=["id"])

    checked = copy.check()

    assert checked.counts == {"rows_missing": 3, "rows_extra": 3}
    assert checked["rows_extra"]["severity"] == "note"


def test_deleted_rows_are_a_note_unless_deletes_are_mirrored_and_overdue(watch):
    copy = watch()
    copy.fill(without(ROWS, 4), ROWS)
    assert (copy.check().status, copy.check(hours=49).status) == ("ok", "ok")

    copy.table["deletes"] = "mirrored"
    assert copy.check(hours=50).status == "ok"
    copy.fill(without(ROWS, 4, 9), ROWS)
    extra = copy.check(hours=99)["rows_extra"]

    assert (extra["severity"], extra["keys"]) == ("failing", [[4]])


def test_a_sink_that_keeps_only_the_last_batch_was_overwritten(watch):
    copy = watch()
    copy.table["write"] = "overwrite"
    copy.fill(ROWS, ROWS[-10:])

    missing = copy.check()["rows_missing"]

    assert (missing["count"], missing["reason"]) == (590, "overwritten")


def test_no_rows_on_either_side_is_unknown_once_the_table_has_had_rows(watch):
    copy = watch()
    copy.fill(ROWS, ROWS)
    copy.check()
    copy.fill([], [])

    checked = copy.check(hours=1)

    assert (checked.status, checked.exit_code) == ("unknown", 3)
    assert "Row-level security" in checked["check_failed"]["cause"]


@pytest.mark.parametrize("key", [["id"], "none"])
def test_no_rows_at_the_source_alone_is_unknown_until_accepted(watch, key):
    copy = watch()
    copy.table["key"] = key
    copy.fill(ROWS, ROWS)
    copy.check()
    copy.fill([], ROWS)

    for checked in (copy.check("--recent", hours=1), copy.check(hours=2)):
        assert checked.status == "unknown"
        assert "The source shows no rows" in checked["check_failed"]["cause"]

    assert copy.command("accept", "--job", "job", "--table", "dst", hours=3).exit_code == 0
    assert [copy.check(hours=hours).status for hours in (4, 5, 60, 120, 180)] == ["ok"] * 5

    copy.fill(ROWS, ROWS)
    copy.check(hours=181)
    copy.fill([], ROWS)
    assert copy.check(hours=182).status == "unknown"


def test_an_emptied_source_is_a_delete_where_deletes_are_mirrored(watch):
    copy = watch()
    copy.table["deletes"] = "mirrored"
    copy.fill(ROWS, ROWS)
    copy.check()
    copy.fill([], ROWS)

    assert [copy.check(hours=hours).status for hours in (1, 50)] == ["ok", "failing"]


def test_a_mapping_a_filter_and_a_query_source_are_followed(watch):
    copy = watch("postgres", "delta")
    columns = {"Id": "int", "Changed": "timestamp", "region": "text"}
    rows = [(key, stamp, "EU" if key % 2 else "US") for key, stamp in ROWS]
    copy.fill(
        rows,
        [row[:2] for row in without(rows, 11) if row[2] == "EU"],
        columns,
        {"k": "bigint", "w": "timestamp"},
    )
    copy.table |= {"columns": {"id": "k", "changed": "w"}, "where": "region = 'EU'"}
    assert copy.check()["rows_missing"]["keys"] == [[11]]

    del copy.table["where"]
    copy.table["source"] = {"query": "SELECT * FROM src WHERE region = 'EU';"}
    assert copy.check()["rows_missing"]["keys"] == [[11]]


def test_scd2_compares_the_current_version(watch):
    copy = watch("duckdb", "delta")
    copy.table["write"] = "scd2"
    versions = [(*row, "true") for row in ROWS] + [(5, at(-5), "false"), (900, at(1), "false")]
    flagged = COLUMNS | {"copyjob_is_current": "text"}
    copy.fill(ROWS, versions, copied_as=flagged, key=["id"])
    assert copy.check().counts == {}

    copy.fill(
        ROWS, [*without(versions, 8), (8, at(8), "false"), (6, at(-6), "true")], copied_as=flagged, key=["id"]
    )
    assert copy.check().counts == {"rows_missing": 1, "rows_duplicated": 1}


@pytest.mark.parametrize(("zone", "found"), [("UTC", {"rows_missing": 1}), ("America/Los_Angeles", {})])
def test_a_day_is_held_back_until_it_is_over_at_the_source_too(watch, zone, found):
    copy, old = watch(), [(1, "2026-03-01")]
    copy.config["connections"]["from"]["timezone"] = zone
    copy.fill([*old, (2, "2026-03-09")], old, {"id": "bigint", "changed": "date"})
    copy.ran(-22)
    copy.check(hours=-4)
    copy.ran(2)

    assert copy.check(hours=3).counts == found
