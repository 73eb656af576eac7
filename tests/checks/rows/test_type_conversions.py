"""What a copy faithfully does to a value is equal. Damage in the same column is not."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.support.watched import COLUMNS, at, numbered

pytestmark = pytest.mark.slow

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
WIDE, INF, NAN = "decimal(38,18)", float("inf"), float("nan")
DAY, NOON = date(2024, 2, 29), datetime(2024, 2, 29, 12, 0, 0, 123_456)
THIRDS = "0.66666666666666666667"

# The source's type and value, the destination's type, its faithful value, and a damaged one.
ANYWHERE = [
    ("real", 0.1, "double", 0.1, 1e300),
    ("real", 0.1, "double", 0.10000000149011612, 1e-300),
    ("real", 0.1, WIDE, "0.100000001490116119", "0.1001"),
    ("double", 0.1, "real", 0.1, 0.1000001),
    ("double", 0.1 + 0.2, WIDE, "0.3", "0.3000000000001"),
    ("double", 1e-5 / 3, WIDE, "0.000003333333333333", "0.000003"),
    ("double", 1e-7, "text", "1E-07", "1E-06"),
    ("double", 1e22, "text", "1E+22", ""),
    ("double", 2.0**60, "text", "1.152921504606847E+18", "1.15E+18"),
    ("double", -0.0, "decimal(9,2)", "0", None),
    ("decimal(9,2)", "19.99", "real", 19.99, 19.98),
    (WIDE, "0.333333333333333333", "double", 1 / 3, 0.33333333),
    ("decimal(12,4)", "-0.5000", "text", "-.5000", "n/a"),
    ("bigint", 2**60, "double", 2.0**60, 2.0**60 + 256),
    ("bool", False, "text", "False", ""),
    ("bool", True, "text", "1", "1e30"),
    ("bool", True, "smallint", 1, 0),
    ("text", "Y", "bool", True, False),
    ("uuid", GUID, "text", GUID.upper(), GUID[:30]),
    ("binary", b"\0\xff", "binary", b"\0\xff", b"\0"),
    ("text", "a\r\nb", "text", "a\r\nb", "a\nb"),
    ("text", "", "text", "", None),
    ("date", DAY, "timestamptz", datetime(2024, 2, 29, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)),
    ("date", DAY, "text", "2024-02-29", ""),
    ("date", DAY, "text", "2024-02-29 00:00:00.0000000", "2023-02-29"),
    ("text", "2024-02-29", "date", DAY, None),
    ("timestamp", NOON, "text", "2024-02-29T12:00:00.1234560", "2024-02-29 12:00:00 Nowhere"),
    ("timestamptz", NOON, "text", "2024-02-29 17:30:00.123456+05:30", "2024-02-29 12:00:00+00:00"),
    ("timestamptz", NOON, "timestamp", NOON, at(0)),
]
OWN_TYPES = {
    "postgres": [
        ("numeric", THIRDS, WIDE, "0.666666666666666667", "0.67"),
        ("numeric", THIRDS, WIDE, "0.666666666666666666", None),
        ("numeric", THIRDS, "double", 2 / 3, 0.667),
        ("numeric", "NaN", "double", NAN, 0.0),
        ("double", -INF, "text", "-Infinity", "0"),
        ("money", "1234.56", WIDE, "1234.56", "1234"),
        ("char(5)", "ab", "text", "ab   ", "a"),
        ("json", '{"b": 1,  "a": 2}', "text", '{"a":2,"b":1}', '{"a":2'),
        ("xml", "<a  x='1'><b/></a>", "text", '<a x="1">\n <b></b>\n</a>', '<a x="1">'),
        ("time", "12:00:00.5", "text", "12:00:00.5000000", "soon"),
        ("inet", "10.0.0.1", "text", "10.0.0.1/32", "10.0.0."),
        ("macaddr", "08:00:2b:01:02:03", "text", "08002B010203", "08002B"),
        ("date", "infinity", "date", date.max, DAY),
        ("timestamp", "-infinity", "timestamp", datetime(1, 1, 1), NOON),
        ("mood", "glad", "text", "glad", "gla"),
        ("citext", "Ann", "text", "Ann", "ann"),
    ],
    "sqlserver": [
        ("money", "1.2345", WIDE, "1.2345", "1.23"),
        ("nchar(5)", "ab   ", "text", "ab", "a"),
        ("xml", "<a><b/></a>", "text", "<a><b /></a>", "<a />"),
        ("time(7)", "12:00:00.5", "text", "12:00:00.5000000", ""),
        ("datetime", "2024-02-29 12:00:00.003", "timestamp", "2024-02-29 12:00:00.003333", NOON),
        ("datetime2(7)", "2024-02-29 12:00:00.1234567", "timestamp", NOON, "2024-02-29 12:00:00.123"),
        ("datetime2(7)", "2024-02-29 12:00:00.1234557", "timestamp", NOON, "2024-02-29 12:00:00"),
        ("rowversion", bytes(7) + b"\1", "binary", bytes(7) + b"\1", b""),
    ],
}
# These have more spellings than can be told from damage, so only a NULL counts.
UNTOLD = [
    ("interval", "1 day 2 hours", "text", "1.02:00:00", None),
    ("int[]", "{1,2}", "text", "[1,2]", None),
    ("binary", b"\0\xff", "text", "AP8=", None),
    ("uuid", GUID, "binary", bytes(16), None),
    ("uuid", GUID, "text", f"{{{GUID}}}", None),
    ("time", "12:00", "bigint", 43_200_000, None),
    ("timestamp", NOON, "bigint", 1_709_208_000, None),
    ("date", DAY, "text", "29/02/2024", None),
    ("money", "1234.56", "text", "$1,234.56", None),
    ("bool", True, "text", "wahr", None),
    ("bool", True, WIDE, Decimal(1), None),
]


def check_cases(copy, cases):
    """One column a case. Rows 1 to 3 are faithful, and row 4 is damaged in every column."""
    names = [f"c{place}" for place in range(len(cases))]
    kinds, values, copied_as, faithful, damaged = zip(*cases, strict=True)
    copy.fill(
        [(*row, *values) for row in numbered(4)],
        [(*row, *faithful) for row in numbered(3)] + [(4, at(4), *damaged)],
        COLUMNS | dict(zip(names, kinds, strict=True)),
        COLUMNS | dict(zip(names, copied_as, strict=True)),
    )
    checked = copy.check("--values")
    assert "check_failed" not in checked.counts, checked["check_failed"]
    found = checked["values_altered"]["evidence"]["columns"]
    assert [
        (found.get(name), case) for name, case in zip(names, cases, strict=True) if found.get(name) != 1
    ] == []
    assert checked["values_altered"]["keys"] == [[4]]
    return checked


@pytest.mark.parametrize(
    ("source", "destination"),
    [("postgres", "delta"), ("sqlserver", "delta"), ("delta", "postgres"), ("duckdb", "sqlserver")],
)
def test_only_the_damaged_row_is_altered(watch, source, destination):
    copy = watch(source, destination)
    if source == "postgres":
        copy.source.execute("CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('glad')")
    cases = [case for case in ANYWHERE + OWN_TYPES.get(source, []) if (source, case[0]) != ("delta", "uuid")]
    assert "Not compared" not in check_cases(copy, cases).remarks


def test_a_type_with_many_spellings_is_compared_for_null_alone(watch):
    remarks = check_cases(watch("postgres", "delta"), UNTOLD).remarks
    assert f"its own way: {', '.join(f'c{place}' for place in range(len(UNTOLD)))}." in remarks


def test_digits_that_a_needlessly_narrow_type_drops_are_altered(watch):
    cuts = [
        ("numeric", THIRDS, "decimal(38,2)", "0.67"),
        ("double", 2 / 3, "decimal(9,4)", "0.6667"),
        ("bigint", 2**53 + 1, "double", 2.0**53),
        ("decimal(20,2)", "123456789012345678.91", "double", 123456789012345678.91),
        ("decimal(12,2)", "1234567.89", "real", 1234567.89),
        ("date", DAY, "text", ""),
    ]
    copy, names = watch("postgres", "delta"), [f"c{place}" for place in range(len(cuts))]
    kinds, values, copied_as, copied = zip(*cuts, strict=True)
    types = (COLUMNS | dict(zip(names, side, strict=True)) for side in (kinds, copied_as))
    copy.fill([(1, at(1), *values)], [(1, at(1), *copied)], *types)
    assert copy.check("--values")["values_altered"]["evidence"]["columns"] == dict.fromkeys(names, 1)


def test_a_thousand_delta_columns_are_compared(watch):
    copy = watch("postgres", "delta")
    rows = [(*row, *range(1_000)) for row in numbered(3)]
    copy.fill(rows, [*rows[:2], (*rows[2][:-1], 0)], COLUMNS | {f"c{n}": "int" for n in range(1_000)})
    assert copy.check("--values")["values_altered"]["evidence"]["columns"] == {"c999": 1}


@pytest.mark.parametrize("source", ["postgres", "sqlserver"])
def test_a_float_watermark_that_is_copied_exactly_is_whole(watch, source):
    copy = watch(source, "delta")
    rows = [(key, 1_772_323_200 + key * 0.123_456_7) for key in range(300)]
    copy.fill(rows, rows, COLUMNS | {"changed": "double"})
    assert copy.check().counts == {}


@pytest.mark.parametrize("destination", ["postgres", "delta", "sqlserver"])
def test_a_large_key_that_lands_exactly_in_a_double_is_matched(watch, destination):
    copy = watch("duckdb", destination)
    rows = [(key, at(1)) for key in (*range(10**15, 10**15 + 20), 10**16, 2**62)]
    copy.fill(rows, [(float(key), stamp) for key, stamp in rows], copied_as=COLUMNS | {"id": "double"})
    assert copy.check().counts == {"type_lossy": None}


CASE_BLIND = [
    ("postgres", "citext", "CREATE EXTENSION citext"),
    (
        "postgres",
        "text COLLATE blind",
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
    ),
    ("duckdb", "text COLLATE NOCASE", "SELECT 1"),
    ("sqlserver", "nvarchar(9)", "SELECT 1"),
]


@pytest.mark.parametrize(("engine", "kind", "set_up"), CASE_BLIND)
def test_a_key_may_change_its_case_where_both_sides_ignore_case(watch, engine, kind, set_up):
    copy = watch(engine, engine)
    copy.table["deletes"] = "mirrored"
    copy.source.execute(set_up)
    copy.destination.execute(set_up)
    rows = [("ABC", at(2)), ("Stale", at(2)), ("Lost", at(1)), ("z", at(3))]
    copy.fill(rows, [("abc", at(2)), ("stale", at(1)), rows[-1]], COLUMNS | {"id": kind}, key=["id"])
    checked = copy.check()
    assert checked.counts == {"rows_missing": 1, "rows_stale": 1}
    assert (checked["rows_missing"]["keys"], checked["rows_stale"]["keys"]) == ([["Lost"]], [["Stale"]])


def test_case_counts_where_one_side_minds_it(watch):
    copy = watch()
    copy.fill(
        [("ABC", at(1)), ("z", at(2))],
        [("abc", at(1)), ("z", at(2))],
        COLUMNS | {"id": "text COLLATE NOCASE"},
        COLUMNS | {"id": "text"},
    )
    assert copy.check()["rows_missing"]["keys"] == [["ABC"]]


def test_a_time_that_is_mostly_null_is_converted_as_the_others_are(watch):
    copy = watch()
    copy.config["connections"]["from"]["timezone"] = "Asia/Kolkata"
    rows, copies = (
        [(key, at(key - shift), at(-shift) if key == 7 else None) for key in range(20)]
        for shift in (0, 19_800)
    )
    kinds = (COLUMNS | {"changed": kind, "closed": kind} for kind in ("timestamp", "timestamptz"))
    copy.fill(rows, copies, *kinds)
    assert copy.check("--values").counts == {}
