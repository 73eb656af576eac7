"""A faithful copy raises nothing, and odd keys are still named exactly."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from tests.support.watched import COLUMNS, at, numbered, without

ROWS = numbered(300)
PAIRS = [("postgres", "delta"), ("postgres", "postgres"), ("delta", "duckdb")]


def guid(number):
    return str(UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


KEYS = {
    "bigint": [-(2**63), -(2**63) + 1, -257, -256, -1, 0, 1, 2**32, 2**63 - 2, 2**63 - 1],
    "uuid": [guid(number) for number in range(10)],
    "text": ["a", "A", "a ", "", "ä", "Z", "o'brien", 'x"\\,{}', "😀", "NULL"],
    "date": [date(1, 1, 1), date(1969, 12, 31), date(2026, 3, 1), date(9999, 12, 31)],
    "timestamp": [
        datetime(1, 1, 1),
        datetime(1969, 12, 31, 23, 59, 59, 999_999),
        datetime(2300, 1, 1, 0, 0, 0, 1),
    ],
    "decimal(30,2)": [
        Decimal("-0.50"),
        Decimal("0.00"),
        Decimal("10.00"),
        Decimal("12345678901234567890123.45"),
    ],
    "binary": [b"", b"\0", b"\xff\0"],
}


def as_shown(key):
    if isinstance(key, Decimal):
        return int(key) if key == int(key) else f"{key.normalize():f}"
    return key.hex() if isinstance(key, bytes) else key.isoformat() if isinstance(key, date) else key


@pytest.mark.parametrize(("source", "destination"), PAIRS)
@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.slow
def test_any_key_is_named_exactly(watch, source, destination, kind):
    copy = watch(source, destination)
    rows = [(key, at(-place)) for place, key in enumerate(KEYS[kind])]
    for kept in (rows[::2], rows[:1] + rows[1::2]):
        copy.fill(rows, kept, COLUMNS | {"id": kind}, key=["id"])
        checked = copy.check()
        assert checked.counts == {"rows_missing": len(rows) - len(kept)}
        expected = [as_shown(row[0]) for row in rows if row not in kept]
        assert sorted(map(repr, checked["rows_missing"]["keys"])) == sorted(repr([key]) for key in expected)


def test_guids_match_in_either_letter_case_and_padded_text_without_its_padding(watch):
    copy = watch("postgres", "delta")
    copy.table["key"] = ["id", "code"]
    rows = [(guid(key), "ab", stamp) for key, stamp in ROWS]
    copied = [
        (key.upper(), "ab   " if place % 2 else "ab", stamp) for place, (key, _, stamp) in enumerate(rows)
    ]
    copy.fill(rows, copied[1:], {"id": "uuid", "code": "char(5)", "changed": "timestamp"})

    assert copy.check()["rows_missing"]["keys"] == [[guid(1), "ab"]]


@pytest.mark.parametrize("rows", [[], ROWS[:1]])
def test_empty_and_single_row_tables_are_ok(watch, rows):
    copy = watch("postgres", "delta")
    copy.fill(rows, rows)

    assert [copy.check(hours=hours).counts for hours in (0, 100)] == [{}, {}]


def test_older_versions_in_an_append_table_are_not_duplicates(watch):
    copy = watch("postgres", "delta")
    copy.table["write"] = "append"
    copy.fill(ROWS, ROWS + [(key, at(-key)) for key, _ in ROWS] + [(3, None)], key=["id"])

    assert copy.check().counts == {}


def test_snapshots_appended_without_a_watermark_are_a_note(watch):
    copy = watch()
    copy.table |= {"write": "append", "watermark": None}
    copy.fill(ROWS, ROWS * 3)

    checked = copy.check()

    assert (checked.status, checked.counts) == ("ok", {"rows_duplicated": 600})


@pytest.mark.parametrize("key", [["id"], ["id", "changed"]])
@pytest.mark.parametrize("half", [0, 500])
def test_seven_digits_kept_as_six_are_equal_whether_cut_or_rounded(watch, half, key):
    copy = watch()
    copy.table["key"] = key
    copy.fill([], [], COLUMNS | {"changed": "timestamp(7)"}, COLUMNS)
    nanoseconds = "1772323200000000000 + n * 1000123400"
    copy.source.execute(f"INSERT INTO src SELECT n, make_timestamp_ns({nanoseconds}) FROM range(900) t(n)")
    copy.destination.execute(
        f"INSERT INTO dst SELECT n, make_timestamp(({nanoseconds} + {half}) // 1000) "
        "FROM range(900) t(n) WHERE n <> 9"
    )

    assert copy.check().counts == {"rows_missing": 1}


@pytest.mark.parametrize("half", [0, 500])
def test_milliseconds_in_a_microsecond_column_warn_and_are_not_stale(watch, half):
    copy = watch("postgres", "delta")
    micros = {key: key * 1_000_137 for key in range(1, 300)}
    rows = [(key, at(0) + timedelta(microseconds=value)) for key, value in micros.items()]
    copy.fill(
        rows, [(key, at(0) + timedelta(milliseconds=(value + half) // 1000)) for key, value in micros.items()]
    )

    assert copy.check().counts == {"watermark_precision": None}


@pytest.mark.parametrize("converted", [False, True])
def test_local_times_are_equal_whether_or_not_the_copy_converts_them(watch, converted):
    copy = watch("postgres", "delta")
    copy.config["connections"]["from"]["timezone"] = "America/New_York"
    rows = [(key, datetime(2025, 1, 1, 12) + timedelta(days=key)) for key in range(300)]
    zone = ZoneInfo("America/New_York") if converted else UTC
    copied = [(key, stamp.replace(tzinfo=zone)) for key, stamp in without(rows, 200)]
    copy.fill(rows, copied, copied_as=COLUMNS | {"changed": "timestamptz"})

    assert copy.check().counts == {"rows_missing": 1}


def test_offsets_infinity_and_the_first_and_last_years_are_equal(watch):
    copy = watch("postgres", "delta")
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    india = datetime(2026, 3, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    rows = [(1, first), (2, india), (3, last)]
    copy.fill(
        [*rows, (4, "-infinity"), (5, "infinity")],
        [*rows, (4, first), (5, last)],
        COLUMNS | {"changed": "timestamptz"},
    )

    assert copy.check().counts == {"watermark_future": 2}


@pytest.mark.parametrize(
    ("kind", "stamp"),
    [
        ("bigint", lambda n: 2**63 - 400 + n),
        ("decimal(12,3)", lambda n: Decimal(n) / 1000),
        ("binary", lambda n: n.to_bytes(8)),
        ("text", lambda n: at(n).isoformat()),
    ],
)
def test_watermarks_that_are_not_times_keep_their_order(watch, kind, stamp):
    copy = watch("postgres", "delta")
    rows = [(key, stamp(key)) for key in range(1, 301)]
    copy.fill(rows, without(rows[:280], 7), COLUMNS | {"changed": kind})

    assert copy.check()["rows_missing"]["keys"] == [[7]]


@pytest.mark.parametrize("write", ["merge", "append"])
@pytest.mark.parametrize("extra", [[ROWS[4]], [(None, at(1)), (None, at(2))]])
def test_a_key_that_cannot_match_rows_is_said_even_when_both_sides_agree(watch, write, extra):
    copy = watch("postgres", "delta")
    copy.table["write"] = write
    copy.fill(ROWS + extra, ROWS + extra)

    checked = copy.check()

    assert checked.status == "unknown"
    assert "The key (id) is not unique" in checked["check_failed"]["cause"]


def test_hostile_names_stay_names(watch):
    copy = watch("postgres", "delta")
    name, key, stamp = 'Or"der [x]; -- é', 'se.lect "%s', "Last ?Change'"
    copy.source.write(("my.schema", name), {key: "int", stamp: "timestamp"}, ROWS, [key])
    copy.destination.write(("dim.custo mér",), {key.upper(): "int", stamp: "timestamp"}, ROWS[1:])
    copy.table |= {
        "source": {"schema": "MY.schema", "table": name},
        "destination": {"table": "DIM.custo mér"},
    }
    copy.table |= {"key": None, "watermark": stamp.lower()}

    assert copy.check()["rows_missing"]["keys"] == [[1]]


def test_a_misspelt_column_names_the_nearest(watch):
    copy = watch()
    copy.fill(ROWS, ROWS)
    copy.table["watermark"] = "chnaged"

    assert "Did you mean 'changed'?" in copy.check()["check_failed"]["advice"]
