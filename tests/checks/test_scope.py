"""Declared scope, through the command, by key and by count alike."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.watched import COLUMNS, NOW, Watched, numbered, without

DAYS = [(number, NOW.replace(tzinfo=None) - timedelta(hours=6 * (80 - number))) for number in range(80)]
ROWS = numbered(10)


@pytest.fixture(params=[["id"], "none"], ids=["by key", "by count"])
def copy(request, engines, cli, tmp_path):
    watched = Watched(tmp_path, cli, engines("duckdb"), engines("duckdb"))
    watched.table["key"] = request.param
    watched.loss = "count_gap" if request.param == "none" else "rows_missing"
    return watched


@pytest.mark.parametrize(
    "window",
    [{"last": "10d"}, {"from": date(2026, 3, 2)}, {"column": "id", "from": 48}],
    ids=["last", "from a date", "from a number"],
)
def test_only_rows_in_the_window_are_expected(copy, window):
    copy.table["window"] = window
    kept = [(-1, datetime(2020, 1, 1)), *DAYS[44:]]  # A purge by whole days, which has missed a row.
    copy.fill(DAYS, kept)
    assert copy.check(hours=1).counts == {}
    copy.fill(DAYS, without(kept, 60))
    assert copy.check(hours=2).counts == {copy.loss: 1}


@pytest.mark.parametrize("hours", [9, 0], ids=["converted", "as spelt"])
def test_a_window_holds_the_same_rows_where_local_times_land_as_instants(copy, hours):
    copy.config["connections"]["from"]["timezone"] = "Asia/Tokyo"
    copy.table["window"] = {"from": "2026-03-02T06:00"}
    copied = [(number, at.replace(tzinfo=UTC) - timedelta(hours=hours)) for number, at in DAYS[49:]]
    copy.fill(DAYS, copied, copied_as=COLUMNS | {"changed": "timestamptz"})
    assert copy.check().counts == {}


def test_a_row_flagged_deleted_is_absent(copy):
    copy.table |= {"deletes": "mirrored", "deleted_column": "GONE"}
    flagged = [(*row, {3: True, 4: None}.get(row[0], False)) for row in ROWS]
    copy.fill(without(ROWS, 3), flagged, copied_as=COLUMNS | {"gone": "boolean"})
    assert copy.check().counts == {}
    copy.fill(ROWS, flagged, copied_as=COLUMNS | {"gone": "boolean"})
    assert copy.check(hours=1).counts == {copy.loss: 1}


def test_a_flag_that_is_copied_leaves_its_rows_out_on_both_sides(copy):
    copy.table["deleted_column"] = "gone"
    flagged = [(*row, row[0] in (3, 4)) for row in ROWS]
    copy.fill(flagged, without(flagged, 3), COLUMNS | {"gone": "boolean"})
    assert copy.check().counts == {}


def test_a_value_outside_the_window_need_not_fit(copy):
    copy.table["window"] = {"column": "id", "from": 1}
    copy.fill([(-(2**40), ROWS[0][1]), *ROWS], ROWS, copied_as=COLUMNS | {"id": "int"})
    assert copy.check().exit_code == 0


@pytest.mark.parametrize(
    ("column", "current", "closed"),
    [
        ({"IS_CURRENT": "boolean"}, True, False),
        ({"Valid_To": "timestamp"}, datetime(9999, 12, 31), datetime(2026, 3, 5)),
        ({"valid_to": "timestamp"}, None, datetime(2026, 3, 5)),
    ],
)
def test_scd2s_documented_names_tell_the_current_version(copy, column, current, closed):
    copy.table |= {"write": "scd2", "deletes": "mirrored"}
    versions = [(*row, closed if row[0] in (3, 4) else current) for row in ROWS]
    copy.fill(without(ROWS, 3), versions, copied_as=COLUMNS | column)
    assert copy.check().counts == {copy.loss: 1}


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"window": {"column": "id"}}, "needs a bound"),
        ({"window": {"from": "March"}}, "'March' is not a date, time or number"),
        ({"window": {"from": 5, "last": "9d"}}, "`last` needs a time column"),
        ({"window": {"last": "9d"}, "watermark": None}, "needs a `column`"),
    ],
)
def test_a_window_that_cannot_work_is_refused(copy, table, said):
    copy.table |= table
    assert said in copy.command("check").stderr
