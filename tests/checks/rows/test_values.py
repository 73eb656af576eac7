"""`check --values`, and the rolling sweep."""

from datetime import date
from decimal import Decimal

import pytest

from checks.rows import reconciliation
from tests.support.watched import COLUMNS, at, numbered

NAN = float("nan")
PAIRS = [("postgres", "delta"), ("postgres", "postgres"), ("duckdb", "postgres")]
# Source type and value, then the destination's.
EQUAL = [
    ("decimal(5,1)", Decimal("1.5"), "decimal(38,18)", Decimal("1.50")),
    ("decimal(5,2)", Decimal("0.10"), "double", 0.1),
    ("int", 100, "decimal(10,2)", Decimal("100.00")),
    ("double", NAN, "double", NAN),
    ("double", -0.0, "double", 0.0),
    ("real", 0.1, "double", 0.1),
    ("bool", True, "int", 1),
    ("text", "é😀", "text", "é😀"),
    ("text", None, "text", None),
    ("date", date(1, 1, 1), "date", date(1, 1, 1)),
    ("binary", b"\0\xff", "binary", b"\0\xff"),
]
DIFFERENT = [
    ("text", None, "text", ""),
    ("text", "a", "text", "A"),
    ("text", "a ", "text", "a"),
    ("text", "x" * 8_001, "text", "x" * 8_000),
    ("decimal(38,20)", Decimal("0.12345678901234567891"), "decimal(38,18)", Decimal("0.123456789012345679")),
    ("decimal(5,2)", Decimal("-1.50"), "decimal(5,2)", Decimal("1.50")),
    ("double", 0.123456789, "real", 0.123456789),
    ("double", 1.0, "double", 1.0000000000000002),
    ("timestamp", at(1.000001), "timestamp", at(1)),
]


def fill(copy, cases):
    """One column a case. Row n holds case n's values, and NULL elsewhere."""
    sides = []
    for kind, value in ((0, 1), (2, 3)):
        rows = [
            (n, at(n), *(c[value] if m == n else None for m, c in enumerate(cases)))
            for n in range(len(cases))
        ]
        sides.append((rows, COLUMNS | {f"c{n}": case[kind] for n, case in enumerate(cases)}))
    copy.fill(sides[0][0], sides[1][0], sides[0][1], sides[1][1], key=["id"])


@pytest.mark.parametrize(("source", "destination"), PAIRS)
def test_equal_values_in_other_spellings_are_equal(watch, source, destination):
    copy = watch(source, destination)
    fill(copy, EQUAL)

    assert "values_altered" not in copy.check("--values").counts


@pytest.mark.parametrize(("source", "destination"), PAIRS)
@pytest.mark.parametrize("cases", [DIFFERENT, [case for case in DIFFERENT if case[0] == case[2]]])
def test_altered_values_are_named_with_keys_and_columns(watch, source, destination, cases):
    copy = watch(source, destination)
    fill(copy, cases)
    altered = copy.check()["values_altered"]

    assert altered["keys"] == [[n] for n in range(len(cases))]
    assert altered["evidence"]["columns"] == {f"c{n}": 1 for n in range(len(cases))}


def test_json_is_equal_however_it_is_laid_out(watch):
    copy = watch("postgres", "delta")
    fill(copy, [("jsonb", '{"b": 1.0, "a": 2}', "text", '{"b":1,"a":2}'), ("jsonb", "[1]", "text", "[2]")])

    assert copy.check("--values")["values_altered"]["keys"] == [[1]]


def test_the_sweep_finds_an_altered_value_within_its_period_and_sees_it_mended(watch, monkeypatch):
    monkeypatch.setattr(reconciliation, "SMALL", 10)
    copy = watch("postgres", "delta")
    copy.table["sweep"] = "3d"
    columns, rows = COLUMNS | {"name": "text"}, [(*row, "old") for row in numbered(90)]
    copy.fill([*rows[:40], (41, at(41), "new"), *rows[41:]], rows, columns)

    days = [copy.check(hours=24 * day) for day in range(4)]
    assert days[0].status == "ok"
    assert days[2]["values_altered"]["keys"] == days[3]["values_altered"]["keys"] == [[41]]

    copy.fill(rows, rows, columns)
    assert copy.check(hours=100).status == "ok"


def test_true_is_not_one_in_json(watch):
    copy = watch("postgres", "delta")
    rows, copies = ([(1, at(1), f'{{"a": {value}}}')] for value in ("true", "1"))
    copy.fill(rows, copies, COLUMNS | {"body": "jsonb"}, COLUMNS | {"body": "text"})
    assert copy.check("--values")["values_altered"]["keys"] == [[1]]


def test_altered_values_stay_lost_without_a_sweep_until_they_are_equal(watch):
    copy = watch()
    copy.table["sweep"] = "off"
    fill(copy, DIFFERENT[:1])
    assert [copy.check(*flags).status for flags in ([], ["--values"], [])] == ["ok", "failing", "failing"]

    fill(copy, EQUAL[7:8])

    assert copy.check(hours=1).status == "ok"


def test_checks_that_are_days_apart_sweep_the_slices_between(watch, monkeypatch):
    monkeypatch.setattr(reconciliation, "SMALL", 10)
    copy, rows = watch(), [(*row, "old") for row in numbered(90)]
    copy.fill([*rows[:40], (41, at(41), "new"), *rows[41:]], rows, COLUMNS | {"name": "text"})

    assert [copy.check(hours=24 * day).counts for day in (0, 3, 6)] == [{}, {}, {"values_altered": 1}]
