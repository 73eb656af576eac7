"""Every engine spells a value the same way, and hashes it to the same number."""

import hashlib
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from checks.columns import DAY, FIRST_TICK, LAST_TICK, MILLISECOND, SECOND, to_ticks
from checks.tables import HASH, KEY, Between, Buckets, Field, Form, Measure, View

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
INF, NAN = float("inf"), float("nan")
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "a ",
    "é",
    "😀",
    "n",
    "it's",
    'q"{,}',
    "\\",
    "a\\\nb",
    "a\\\r\nb",
    "%?_",
    "NULL",
    "x" * 9000,
]


def ticks(text):
    at = datetime.fromisoformat(text)
    return to_ticks(at if at.tzinfo else at.replace(tzinfo=UTC))


def bits(number):
    return struct.unpack(">q", struct.pack(">d", number))[0]


def same(*values):
    return [(value, value) for value in values]


def times(*texts):
    return [(datetime.fromisoformat(text), ticks(text)) for text in texts]


def decimals(*pairs):
    return [(Decimal(stored), spelt) for stored, spelt in pairs]


EDGES = (
    "0001-01-01",
    "1969-12-31 23:59:59.999999",
    "2026-03-02 06:00:00.123457",
    "2300-01-01 00:00:00.000001",
)
# name: (type, form, the field's options, [(stored, spelt)])
CASES = {
    "int": ("int", Form.INTEGER, {}, same(0, -1, 2**31 - 1, -(2**31))),
    "bigint": ("bigint", Form.INTEGER, {}, same(1, 2**32, 2**63 - 1, -(2**63))),
    "whole_decimal": ("decimal(18,0)", Form.INTEGER, {}, decimals(("-5", -5), ("9" * 18, 10**18 - 1))),
    "bool": ("bool", Form.INTEGER, {}, [(True, 1), (False, 0)]),
    "flag": ("text", Form.INTEGER, {}, [("Y ", 1), ("False", 0)]),
    "counter": (
        "binary",
        Form.INTEGER,
        {},
        [(bytes(6) + b"\x07\xd1", 2001), (b"\x7f" + bytes(7), 127 << 56)],
    ),
    "timestamp": ("timestamp", Form.INSTANT, {}, times(*EDGES, "9999-12-31 23:59:59.999999")),
    "milliseconds": ("timestamp(3)", Form.INSTANT, {}, times("1960-01-01 00:00:00.001", "2026-01-01")),
    "zoned": ("timestamptz", Form.INSTANT, {}, times("2026-03-02 06:00+05:30", "0001-01-01 00:00Z")),
    "date": ("date", Form.INSTANT, {}, [(date.min, FIRST_TICK), (date.max, ticks("9999-12-31"))]),
    "text_time": (
        "text",
        Form.INSTANT,
        {},
        [
            ("2026-03-02T06:00:00+02:00", ticks("2026-03-02 04:00")),
            ("2026-03-02 06:00:00.1234567", ticks("2026-03-02 06:00:00.123456")),
            ("2026-03-02", ticks("2026-03-02")),
        ],
    ),
    "cut": (
        "timestamp",
        Form.INSTANT,
        {"unit": SECOND},
        [(datetime(1969, 12, 31, 23, 59, 59, 9000), -SECOND)],
    ),
    "day": ("timestamp", Form.INSTANT, {"unit": DAY}, [(datetime(1970, 1, 2, 23), DAY)]),
    "rounded": (
        "timestamp",
        Form.INSTANT,
        {"unit": MILLISECOND, "rounds": True},
        [(datetime(1970, 1, 1, 0, 0, 0, 500), MILLISECOND), (datetime(1970, 1, 1, 0, 0, 0, 499), 0)],
    ),
    "wall_clock": (
        "timestamptz",
        Form.INSTANT,
        {"zone": "Europe/Berlin"},
        [
            (datetime(2026, 7, 1, 10, tzinfo=UTC), ticks("2026-07-01 12:00")),
            (datetime(2026, 1, 1, 10, tzinfo=UTC), ticks("2026-01-01 11:00")),
        ],
    ),
    "text_clock": ("text", Form.TIME, {}, [("00:00:00", 0), ("23:59:59.999999", DAY - 10)]),
    "millionths": (
        "decimal(18,3)",
        Form.MILLIONTHS,
        {},
        decimals(("-1.5", -1500000), ("9" * 12, 10**18 - 10**6)),
    ),
    "real_millionths": ("real", Form.MILLIONTHS, {}, [(1234.5625, 1234562500)]),
    "double": ("double", Form.FLOAT, {}, [(-0.0, 0), *((x, bits(x)) for x in (0.1, -1.5, 1.7e308))]),
    "real": ("real", Form.FLOAT, {"single": True}, [(0.1, bits(0.10000000149011612))]),
    "narrowed": ("double", Form.FLOAT, {"single": True}, [(0.1, bits(0.10000000149011612))]),
    "decimal": (
        "decimal(38,10)",
        Form.NUMBER,
        {},
        decimals(("0", "0"), ("100", "100"), ("-0.05", "-0.05"), ("10.10", "10.1"), ("9" * 28, "9" * 28)),
    ),
    "fraction": ("decimal(2,2)", Form.NUMBER, {}, decimals(("0", "0"), ("-0.5", "-0.5"))),
    "int_number": ("bigint", Form.NUMBER, {}, [(0, "0"), (-100, "-100")]),
    "text_number": ("text", Form.NUMBER, {}, [("1.50", "1.5"), ("100", "100"), ("20.0", "20"), ("", "")]),
    "padded_number": (
        "text",
        Form.NUMBER,
        {},
        [("007", "7"), ("-01.50", "-1.5"), ("000", "0"), ("A01", "A01")],
    ),
    "bare_point": (
        "text",
        Form.NUMBER,
        {},
        [(".25", "0.25"), ("-.50", "-0.5"), (".00", "0"), ("0.05", "0.05")],
    ),
    "float_number": ("double", Form.NUMBER, {}, [(-0.0, "0"), (100.0, "100"), (1234567.89, "1234567.89")]),
    "text": ("text", Form.TEXT, {}, same(*TEXTS)),
    "padded": ("char(5)", Form.TEXT, {"trimmed": True}, [("ab   ", "ab"), (" c", " c"), ("", "")]),
    "guid": ("uuid", Form.GUID, {}, [(UUID(GUID), GUID)]),
    "text_guid": ("text", Form.GUID, {}, [(GUID.upper(), GUID)]),
    "binary": ("binary", Form.BINARY, {}, [(b"", ""), (b"\0\xab\xff", "00abff")]),
}
DEPTH = max(len(pairs) for *_, pairs in CASES.values()) + 1


def padded(values):
    return [*values, *[None] * (DEPTH - len(values))]


def write_cases(engine):
    stored = [padded([value for value, _ in pairs]) for *_, pairs in CASES.values()]
    columns = {"id": "int"} | {name: case[0] for name, case in CASES.items()}
    engine.write("t", columns, list(zip(range(DEPTH), *stored, strict=True)))


def fields(table):
    columns = {column.name: column for column in table.columns}
    cases = {name: Field(columns[name], form, **options) for name, (_, form, options, _) in CASES.items()}
    return Field(columns["id"], Form.INTEGER), cases


def test_each_form_has_one_spelling_and_finds_its_row_again(engine, read):
    write_cases(engine)
    table = read(engine)
    _, cases = fields(table)
    expected = {name: sorted(spelt for _, spelt in case[3]) for name, case in CASES.items()}
    found = {
        name: sorted(
            row[KEY] for row in table.lookup(View((field,)), Buckets(), [(v,) for v in expected[name]])
        )
        for name, field in cases.items()
    }
    assert found == expected


def hashes(table):
    key, cases = fields(table)
    buckets = Buckets(count=7, seed=12345)
    found = {
        "values": sorted(row[:2] for row in table.rows(View((key,), values=tuple(cases.values())), buckets))
    }
    for name, field in cases.items():
        view = View(
            (field,), watermark=field if field.form.is_integer and field.form is not Form.FLOAT else None
        )
        found[name] = table.digests(view, buckets)
    return found


@pytest.mark.parametrize("name", ["postgres", "delta", "sqlserver", "mysql", "mariadb"])
@pytest.mark.slow
def test_the_portable_hash_is_the_same_on_every_engine(name, engines, read):
    one, other = engines(name), engines("duckdb")
    write_cases(one)
    write_cases(other)
    assert hashes(read(one)) == hashes(read(other))


def test_a_text_key_is_bucketed_by_the_md5_of_its_utf8(engine, read):
    engine.write("t", {"k": "text"}, [(text,) for text in TEXTS])
    table = read(engine)
    rows = table.rows(View((Field(table.columns[0], Form.TEXT),)), Buckets(count=1000))
    assert {row[KEY]: row[0] for row in rows} == {
        text: int(hashlib.md5(text.encode()).hexdigest()[:14], 16) % 1000 for text in TEXTS
    }


def test_null_empty_and_shifted_text_hash_apart(engine, read):
    pairs = [(None, ""), ("", None), ("", ""), (None, None), ("n", ""), ("ab", "c"), ("a", "bc"), ("A", "bc")]
    engine.write("t", {"k": "int", "a": "text", "b": "text"}, [(1, *pair) for pair in pairs])
    table = read(engine)
    key, *values = table.columns
    view = View((Field(key, Form.INTEGER),), values=tuple(Field(column, Form.TEXT) for column in values))
    assert len({row[HASH] for row in table.rows(view, Buckets(width=10))}) == len(pairs)


@pytest.mark.parametrize("name", ["timestamp", "milliseconds", "zoned", "date", "wall_clock", "bigint"])
def test_bounds_are_open_below_and_closed_above_to_the_tick(engine, read, name):
    kind, form, options, pairs = CASES[name]
    engine.write("t", {"v": kind}, [(None,), *((stored,) for stored, _ in pairs)])
    table = read(engine)
    field, values = Field(table.columns[0], form, **options), [spelt for _, spelt in pairs]
    bounds = [value + step for value in values for step in (-1, 0, 1)]
    above = table.measure(*(Measure("count", where=(Between(field, above=bound),)) for bound in bounds))
    up_to = table.measure(*(Measure("count", where=(Between(field, up_to=bound),)) for bound in bounds))
    assert list(above) == [sum(value > bound for value in values) for bound in bounds]
    assert list(up_to) == [sum(value <= bound for value in values) for bound in bounds]
    assert table.measure(Measure("min", field), Measure("max", field)) == (min(values), max(values))


@pytest.mark.parametrize("name", ["postgres", "duckdb", "delta"])
def test_floats_have_one_nan_and_both_infinities(name, engines, read):
    engine = engines(name)
    engine.write("t", {"v": "double"}, [(NAN,), (-NAN,), (INF,), (-INF,)])
    table = read(engine)
    rows = table.rows(View((Field(table.columns[0], Form.FLOAT),)), Buckets())
    assert sorted(row[KEY] for row in rows) == [bits(-INF), -1, -1, bits(INF)]


@pytest.mark.parametrize("name", ["postgres", "duckdb"])
@pytest.mark.parametrize("kind", ["timestamp", "timestamptz", "date"])
def test_infinite_times_are_the_ends_of_the_calendar_and_can_be_looked_up(name, kind, engines, read):
    engine = engines(name)
    engine.write("t", {"v": kind}, [("infinity",), ("-infinity",)])
    table = read(engine)
    rows = table.lookup(
        View((Field(table.columns[0], Form.INSTANT),)), Buckets(), [(FIRST_TICK,), (LAST_TICK,)]
    )
    assert sorted(row[KEY] for row in rows) == [FIRST_TICK, LAST_TICK]
