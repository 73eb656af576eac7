"""Keys and watermarks that the copy leaves out, or stores in another type."""

from uuid import UUID

import pytest

from tests.support.watched import COLUMNS, at, numbered, without

ROWS = numbered(40)
KEPT = without(ROWS, 17)


@pytest.mark.parametrize("destination", ["delta", "postgres", "sqlserver"])
def test_a_number_watermark_that_lands_as_text_is_still_a_number(watch, destination):
    copy = watch("duckdb", destination)
    rows = [(key, 2**62 + key if key > 30 else key - 5) for key, _ in ROWS]
    copies = [(key, str(version)) for key, version in without(rows, 17)]
    copy.fill(rows, copies, COLUMNS | {"changed": "bigint"}, COLUMNS | {"changed": "text"})
    checked = copy.check()
    assert (checked.counts, checked["rows_missing"]["keys"]) == ({"rows_missing": 1}, [[17]])


@pytest.mark.parametrize(
    ("kind", "original", "copied_as", "copied"),
    [("timestamp", at, "bigint", int), ("rowversion", lambda key: key.to_bytes(8), "text", str)],
)
def test_a_watermark_that_lands_without_its_order_is_left_out(watch, kind, original, copied_as, copied):
    copy = watch("sqlserver", "duckdb")
    rows, copies = [(key, original(key)) for key, _ in ROWS], [(key, copied(key)) for key, _ in KEPT]
    copy.fill(rows, copies, COLUMNS | {"changed": kind}, COLUMNS | {"changed": copied_as})
    assert not {"rows_missing", "rows_stale", "check_failed"} & copy.check().counts.keys()
    assert copy.check(hours=49)["rows_missing"]["keys"] == [[17]]


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("kept", [0.123, 0.124])
def test_milliseconds_in_a_microsecond_column_are_not_stale_in_a_tiny_table(watch, size, kept):
    copy = watch()
    copy.fill(*([(key, at(key + fraction)) for key in range(size)] for fraction in (0.123_789, kept)))
    assert copy.check().counts == {"watermark_precision": None}


def test_a_float_key_is_shown_as_its_number(watch):
    copy = watch()
    rows = [(-1.5, at(1)), (0.1, at(2)), (7.0, at(3))]
    copy.fill(rows, rows[2:], COLUMNS | {"id": "double"})
    assert copy.check()["rows_missing"]["keys"] == [["-1.5"], ["0.1"]]


def test_an_address_is_spelt_as_clients_see_it(watch):
    copy = watch("postgres", "delta")
    rows = [("10.0.0.1", at(1)), ("10.1.0.0/16", at(2)), ("::1", at(3))]
    copy.fill(rows, rows[1:], COLUMNS | {"id": "inet"}, COLUMNS | {"id": "text"})
    checked = copy.check()
    assert (checked.counts, checked["rows_missing"]["keys"]) == ({"rows_missing": 1}, [["10.0.0.1"]])


def guid(number):
    return UUID(int=number)


@pytest.mark.parametrize(
    ("kind", "original", "copied_as", "copied"),
    [
        ("uuid", guid, "binary", lambda key: guid(key).bytes),
        ("uuid", guid, "text", lambda key: f"{{{guid(key)}}}"),
        ("bigint", int, "text", lambda key: f"#{key}"),
    ],
)
def test_a_key_that_is_spelt_another_way_is_unknown_and_not_all_lost(
    watch, kind, original, copied_as, copied
):
    copy = watch("postgres", "delta")
    rows, copies = ([(spell(key), changed) for key, changed in ROWS] for spell in (original, copied))
    copy.fill(rows, copies, COLUMNS | {"id": kind}, COLUMNS | {"id": copied_as})
    checked = copy.check()
    assert (checked.status, "rows_missing" in checked.counts) == ("unknown", False)
    assert "spell it differently" in checked["check_failed"]["cause"]


def test_keys_that_are_spelt_alike_are_lost_even_if_none_is_shared(watch):
    copy = watch()
    copies = [(str(key), changed) for key, changed in numbered(40, first=100)]
    copy.fill(ROWS, copies, copied_as=COLUMNS | {"id": "text"})
    # No row of the destination can be the job's, so nothing stands in for its watermark.
    assert copy.check().counts == {"rows_extra": 40}
    assert copy.check(hours=48).counts == {"rows_missing": 40, "rows_extra": 40}


def test_a_primary_key_that_is_not_copied_gives_way_to_whole_rows_but_a_named_key_does_not(watch):
    copy = watch()
    copy.table["columns"] = {"changed": "changed"}
    copy.fill(ROWS, [row[1:] for row in KEPT], copied_as={"changed": "timestamp"}, key=["id"])
    assert "key column id" in copy.check()["check_failed"]["cause"]
    del copy.table["key"]
    checked = copy.check(hours=1)
    assert checked.counts == {"rows_missing": 1}
    assert "lacks the key (id)" in checked.remarks


def test_a_count_gap_closes_once_a_key_shows_the_table_whole(watch):
    copy = watch()
    copy.table["key"] = "none"
    copy.fill(ROWS, KEPT)
    assert copy.check().counts == {"count_gap": 1}
    copy.table["key"] = ["id"]
    copy.fill(ROWS, ROWS)
    assert copy.check(hours=1).status == "ok"


@pytest.mark.parametrize("source", ["postgres", "sqlserver"])
def test_no_sum_overflows_and_no_long_text_is_cut(watch, source):
    copy = watch(source, "delta")
    columns = COLUMNS | {"amount": "decimal(38,0)", "body": "text"}
    rows = [(2**63 - key, changed, 10**38 - key, "é" * 9_000 + "a") for key, changed in ROWS]
    copy.fill(rows, [(*rows[0][:3], "é" * 9_000 + "b"), *rows[1:]], columns)
    checked = copy.check("--values")
    assert (checked.counts, checked["values_altered"]["keys"]) == ({"values_altered": 1}, [[2**63 - 1]])


def test_the_remark_on_a_watermark_without_its_order_names_its_type(watch):
    copy = watch()
    copy.fill(ROWS, [(key, key) for key, _ in ROWS], copied_as=COLUMNS | {"changed": "bigint"})
    assert "keeps changed as bigint" in copy.check().remarks.lower()

    copy.fill(ROWS, [(key,) for key, _ in ROWS], copied_as={"id": "bigint"})
    assert "has no changed" in copy.check(hours=1).remarks


@pytest.mark.parametrize("destination", ["duckdb", "postgres", "sqlserver"])
@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [("bigint", 99, 100), ("decimal(9,2)", "9.75", "10.25"), ("timestamp", at(1), at(2))],
)
@pytest.mark.slow
def test_freshness_follows_a_watermark_that_lands_as_text(watch, destination, kind, before, after):
    copy = watch("duckdb", destination)
    copy.table["freshness"] = "4h"
    broken = []
    for hours, value in ((0, before), (3, after), (6, after), (8, after)):
        copy.fill([(1, value)], [(1, str(value))], COLUMNS | {"changed": kind}, COLUMNS | {"changed": "text"})
        checked = copy.check(hours=hours)
        assert "check_failed" not in checked.counts
        broken.append("freshness_broken" in checked.counts)
    assert broken == [False, False, False, True]


def test_freshness_goes_by_the_count_where_the_watermarks_text_has_no_order(watch):
    copy = watch("duckdb", "postgres")
    copy.table["freshness"] = "4h"
    del copy.job["source"]
    for hours, rows in ((0, 1), (3, 2), (6, 2)):
        copy.fill([], [(key, "AAAAAAAAB9E=") for key in range(rows)], copied_as=COLUMNS | {"changed": "text"})
        assert copy.check(hours=hours).counts == {}


@pytest.mark.parametrize("history", ["waiting", "all_waiting", "appended", "purged"])
def test_milliseconds_are_not_stale_where_the_first_rows_have_changed_since(watch, history):
    copy = watch()
    changed = {"waiting": range(0, 600, 3), "all_waiting": range(300)}.get(history, ())
    rows = [(key, at(key + 0.123_789 + 5_000 * (key in changed))) for key in range(600)]
    copies = [(key, at(key + 0.123)) for key in range(600) if key != 400]
    if history == "appended":
        copy.table["write"] = "append"
        copies = [(key, at(key - 5_000)) for key, _ in copies] + copies
    copy.fill(rows[300:] if history == "purged" else rows, copies)
    counts = copy.check().counts
    assert counts.pop("rows_extra", 0) == (300 if history == "purged" else 0)
    assert counts == {"rows_missing": 1, "watermark_precision": None}


def test_one_row_that_is_nearly_right_among_stale_ones_shows_no_habit(watch):
    copy = watch()
    rows = [(1, at(1.5)), *((key, at(key - 100)) for key in range(2, 41))]
    copy.fill(rows, ROWS)
    checked = copy.check()
    assert (checked.counts, checked.result["checked"][0]["waiting"]) == ({"rows_stale": 39}, 1)


@pytest.mark.parametrize(("kind", "shown"), [("decimal(38,0)", int), ("double", lambda n: f"{n}.0")])
def test_the_first_keys_are_the_lowest_numbers(watch, kind, shown):
    copy = watch()
    rows = numbered(300, first=-20)
    copy.fill(rows, rows[-1:], COLUMNS | {"id": kind})
    assert copy.check()["rows_missing"]["keys"] == [[shown(key)] for key in range(-20, 80)]


@pytest.mark.parametrize("write", ["merge", "append"])
@pytest.mark.parametrize("key", [["id"], ["id", "part"]])
def test_rows_that_land_without_their_key_are_counted_and_move_the_watermark(watch, write, key):
    copy = watch()
    copy.table |= {"write": write, "key": key}
    rows = [(*row, 1) for row in ROWS]
    copy.fill(rows, rows[:37] + [(None, *row[1:]) for row in rows[37:]], COLUMNS | {"part": "int"})
    assert copy.check().counts == {"rows_missing": 3, "rows_extra": 3}
