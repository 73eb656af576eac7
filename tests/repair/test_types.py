"""Keys and watermarks of each kind become literals that find their rows."""

from datetime import date
from decimal import Decimal

import pytest

from tests.support.repairs import execute, held, mend, planned, selects, words
from tests.support.watched import at

pytestmark = pytest.mark.slow

KINDS = {
    "date": lambda n: date(2026, 3, n),
    "counter": lambda n: 2**62 + n,
    "fraction": lambda n: Decimal(f"{n}.12345678"),
    "text time": lambda n: f"2026-03-01 00:00:0{n}",
    "bytes": lambda n: n.to_bytes(8, "big"),
    "fine time": lambda n: at(n + 0.123456),
    "float": lambda n: n / 10,
}


@pytest.mark.parametrize(
    ("source", "destination", "key", "watermark", "types", "copied_as"),
    [
        ("postgres", "delta", "date", "fraction", ("date", "decimal(20,8)"), None),
        ("delta", "postgres", "fraction", "date", ("decimal(20,8)", "date"), None),
        ("postgres", "duckdb", "bytes", "text time", ("binary", "text"), None),
        ("duckdb", "postgres", "float", "counter", ("double", "bigint"), None),
        ("sqlserver", "duckdb", "counter", "bytes", ("bigint", "rowversion"), ("bigint", "binary")),
        ("postgres", "postgres", "fine time", "date", ("timestamptz", "date"), ("timestamptz(3)", "date")),
    ],
)
def test_a_lost_row_is_shown_and_mended(watch, source, destination, key, watermark, types, copied_as):
    copy = watch(source, destination)
    rows = [(KINDS[key](n), KINDS[watermark](n)) for n in range(1, 9)]
    columns, copies = (
        dict(zip(("id", "changed"), each, strict=True)) for each in (types, copied_as or types)
    )
    copy.fill(rows, rows[:2] + rows[3:], columns, copies)
    (incident,) = copy.check().incidents
    shown = selects(copy.command("explain", incident["id"]).stdout)
    assert (len(execute(copy.source, shown[0])), execute(copy.destination, shown[1])) == (1, [])
    mend(copy)
    assert len(held(copy)) == 8


@pytest.mark.parametrize("source", ["postgres", "duckdb", "delta", "sqlserver"])
def test_a_text_key_that_lands_as_a_number_is_found_with_its_leading_zeros(watch, source):
    copy = watch(source, "postgres")
    rows = [(f"{n:03}", at(n)) for n in range(1, 120)]
    copies = [(n, at(n)) for n in range(1, 120) if n != 7]
    copy.fill(rows, copies, {"id": "text", "changed": "timestamp"}, {"id": "bigint", "changed": "timestamp"})
    checked = copy.check()
    assert (checked["rows_missing"]["keys"], "rows_extra" in checked.counts) == ([[7]], False)
    shown = selects(copy.command("explain", checked.incidents[0]["id"]).stdout)
    assert [row[0] for row in execute(copy.source, shown[0])] == ["007"]
    plan = planned(copy)
    (staging,) = (step for step in plan["steps"] if step["into"])
    assert [row[0] for row in execute(copy.source, *staging["sql"])] == ["007"]
    assert "leading zeros" in words(plan)
