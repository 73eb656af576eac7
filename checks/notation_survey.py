"""Learns a watermark's notation from its values, where its type does not tell."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Context, Decimal
from itertools import takewhile

from checks.columns import Column, Family
from checks.notation import ALPHABETS, Notation, Style
from checks.tables import KEY, Between, Buckets, Field, Form, Measure, Table, View

MOST_IN_MILLIONTHS = 9 * 10**12
_SAMPLE = 200
_MOST_CODES = 2**63
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d?:\d\d.*)?"
_DAYS = ("YYYYMMDD", "YYYY/MM/DD", "YYYY.MM.DD", "DD/MM/YYYY", "DD.MM.YYYY", "DD-MM-YYYY")
_CLOCKS = ("", "hhmm", "hhmmss", "Thhmmss", "ThhmmssZ", "_hhmmss", " hhmmss", " hh:mm", " hh:mm:ss")
_FRACTIONS = ("hhmmssfff", "hhmmssffffff", " hh:mm:ss.fff", " hh:mm:ss.ffffff", " hh:mm:ss.fffffff")
_PARTS = {"YYYY": r"(?P<year>(19|2[01])\d\d)", "MM": r"(?P<month>\d\d)", "DD": r"(?P<day>\d\d)", "f": r"\d"}
_PARTS |= {"hh": r"([01]\d|2[0-3])", "mm": r"[0-5]\d", "ss": r"[0-5]\d"}


def notation_of(table: Table, column: Column) -> Notation | None:
    """None where the type says it all, or no value does."""
    kind = column.type
    if kind.family is Family.TEXT:
        texts = [text for text in map(str.strip, _sample(table, Field(column, Form.TEXT))) if text]
        return _of_text(table, column, texts) if texts else None
    if kind.family is Family.DECIMAL and kind.scale == 0:
        return Notation(Style.WHOLE) if (kind.precision or 38) > 18 else None
    is_small = kind.precision and kind.precision - (kind.scale or 0) <= 12
    if kind.family not in (Family.DECIMAL, Family.FLOAT) or (kind.family is Family.DECIMAL and is_small):
        return None
    # SQLite lets a column of numbers hold any text, which this reads as NaN.
    sample = (Decimal(text, Context(traps=[])) for text in _sample(table, Field(column, Form.NUMBER)))
    numbers = [n for n in sample if n.is_finite() and n > 1]
    if numbers:
        is_large = 2 * sum(number >= MOST_IN_MILLIONTHS for number in numbers) > len(numbers)
    else:  # The first rows hold a placeholder.
        whole = Field(replace(column, notation=Notation(Style.WHOLE)), Form.INTEGER)
        is_large = table.has_more_rows_than(0, [Between(whole, MOST_IN_MILLIONTHS)])
    return Notation(Style.WHOLE if is_large else Style.FRACTION)


def _sample(table: Table, field: Field) -> list[str]:
    view = View((field,), where=(Between(field),))
    return [row[KEY] for row in table.rows(view, Buckets(), limit=_SAMPLE)]


def _of_text(table: Table, column: Column, sample: Sequence[str]) -> Notation:
    # Text without a digit, such as n/a, is a bad value and no notation.
    texts = [text for text in sample if re.search(r"[\d=]", text)]

    def mostly(test: Callable[[str], object], share: float = 0.5) -> bool:
        return bool(texts) and sum(bool(test(text)) for text in texts) >= share * len(texts)

    def spelt(pattern: str, share: float = 0.5) -> bool:
        return mostly(re.compile(pattern, re.ASCII).fullmatch, share)

    only_digits = spelt(r"\d+", 0.9)
    if spelt(_ISO):
        return Notation(Style.TIME, only_days=not any(":" in text for text in texts))
    for pattern in _time_patterns(Counter(map(len, texts))):
        readings = [
            Notation(Style.TIME, each, "", only_digits, "hh" not in each) for each in _orders(pattern)
        ]
        # A counter passes for a day now and then.
        if mostly(lambda text: any(_is_time(text, r.pattern) for r in readings), 0.8):  # noqa: B023
            return _settled(table, column, readings, texts)
    if spelt(r"(0[xX]|\\x)[0-9a-fA-F]{1,16}|0[0-9a-fA-F]{15}"):
        return Notation(Style.HEX, prefix="0x" * spelt("0[xX].*"), only_digits=only_digits)
    if spelt(r"[A-Za-z0-9+/]{11}="):
        return Notation(Style.BASE64)
    if spelt(r"[0-9a-fA-F]{16}|0[0-9a-fA-F]{7}") and not spelt(r"\d+|[A-Fa-f]+\d+", 0.9):
        return Notation(Style.HEX)
    if spelt(r"[+-]?0*\d{0,12}\.\d+|[+-]?0*\d{1,12}") and any(re.search(r"\d\.\d", text) for text in texts):
        return Notation(Style.FRACTION)
    if spelt(r"[+-]?0*[1-8]?\d{1,18}(\.\d+)?"):
        width = min(map(len, texts)) if spelt(r"0\d+") else 0
        return Notation(Style.WHOLE, "9" * width, only_digits=True)
    if spelt(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}.*|.*\d:\d\d.*|.*\b[A-Za-z]{3,9}\b[-, ]+\d{4}"):
        return Notation(Style.UNORDERED)  # A time, which does not sort as its characters do.
    return _code(texts)


def _time_patterns(lengths: Counter[int]) -> Iterator[str]:
    patterns = (day + clock for day in _DAYS for clock in (*_CLOCKS, *_FRACTIONS))
    return (pattern for pattern in patterns if len(pattern) in lengths)


def _orders(pattern: str) -> list[str]:
    return [pattern, f"MM{pattern[2]}DD{pattern[5:]}"] if pattern.startswith("DD") else [pattern]


def _is_time(text: str, pattern: str) -> bool:
    spelling = re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern.replace(".", r"\."))
    found = re.fullmatch(spelling, text, re.ASCII)
    try:
        return bool(found and date(int(found["year"]), int(found["month"]), int(found["day"])))
    except ValueError:
        return False


def _settled(table: Table, column: Column, readings: Sequence[Notation], texts: Sequence[str]) -> Notation:
    """Day first or month first: a 25/03 tells, in the sample or else anywhere in the table."""
    if len(readings) == 1:
        return readings[0]
    first, second = (sum(_is_time(text, each.pattern) for text in texts) for each in readings)
    if first == second:
        fields = (Field(replace(column, notation=each), Form.INSTANT) for each in readings)
        first, second = table.measure(*(Measure("count", where=(Between(f, -(2**62)),)) for f in fields))
    return Notation(Style.DAY_OR_MONTH) if first == second else readings[first < second]


def _code(texts: Sequence[str]) -> Notation:
    """Text of one shape sorts as its characters do. Of a long one, only the end fits a number."""
    marks = {character: mark for mark, alphabet in ALPHABETS.items() for character in alphabet}
    shapes = ["".join(marks.get(character, character) for character in text) for text in texts]
    for shape, count in Counter(shapes).most_common(1):
        # One odd value is damage. More are a notation that no one shape describes.
        if len(texts) - count > max(len(texts) // 50, len(texts) > 2):
            break
        alike = [text for text, its in zip(texts, shapes, strict=True) if its == shape]
        columns = takewhile(lambda each: len(set(each)) == 1, zip(*alike, strict=True))
        shared = "".join(each[0] for each in columns)
        for cut in range(len(shared) + 1):
            notation = Notation(Style.CODE, shape[cut:], shared[:cut])
            if any(w * len(alphabet) < _MOST_CODES for _, alphabet, w in notation.places()[-1:]):
                return notation
    return Notation(Style.UNORDERED)
