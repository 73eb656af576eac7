"""Whether a copied value is what a faithful copy makes of the original."""

import json
import re
import struct
from collections.abc import Callable
from decimal import Decimal
from ipaddress import ip_interface

from checks.columns import DAY, LAST_TICK, ColumnType, Family
from checks.pairing import Pair
from checks.tables import Form, Value

_USUAL_SCALE = 18  # Of the decimal that a number with no fixed size lands in.
_LEAST_COIN = Decimal("0.00005")


def equal(pair: Pair, left: Value, right: Value) -> bool:
    if left == right or left is None or right is None:
        return left == right
    source, copy = pair.source.column.type, pair.destination.column.type
    try:
        if isinstance(left, int) and isinstance(right, int):
            return abs(left - right) < pair.tolerance or _integers_alike(pair, left, right)
        if pair.form is Form.NUMBER:
            return _numbers_alike(source, Decimal(left), copy, Decimal(right))
        content = _content(source) or _content(copy)
        return content is not None and content(str(left)) == content(str(right))
    except (ValueError, ArithmeticError, RecursionError, SyntaxError):
        return False  # Text that is not what its type says equals only itself.


def has_layouts(kind: ColumnType) -> bool:
    """Whether two texts can spell the same value."""
    return _content(kind) is not None


def _content(kind: ColumnType) -> Callable[[str], object] | None:
    return _json if kind.holds_json else _CONTENT.get(kind.name.lower())


def _integers_alike(pair: Pair, left: int, right: int) -> bool:
    source, copy = pair.source.column.type, pair.destination.column.type
    if pair.form is Form.INSTANT:  # Infinity lands on the last day.
        return left >= LAST_TICK and right > LAST_TICK - DAY
    if pair.form is Form.MILLIONTHS:
        return abs(left - right) == 1 and (source.family is Family.FLOAT) != (copy.family is Family.FLOAT)
    if pair.form is Form.FLOAT and copy.bits == 32:
        original, copied = struct.unpack(">2d", struct.pack(">2q", left, right))
        return Decimal(repr(original)) == _shortest_single(copied)
    return False


def _numbers_alike(source: ColumnType, original: Decimal, copy: ColumnType, copied: Decimal) -> bool:
    if original == copied or not (original.is_finite() and copied.is_finite()):
        return original == copied or (original.is_nan() and copied.is_nan())
    error = abs(original - copied)
    unsized = source.family is Family.FLOAT or (source.family is not Family.INTEGER and not source.precision)
    if copy.family is Family.FLOAT and copy.bits == 32:
        return original == _shortest_single(float(copied))
    if copy.family is Family.FLOAT:
        # The nearest double will do, unless it is off by an amount that the source's type would have kept.
        is_nearest = error <= abs(original) * Decimal("5e-16")
        return original == Decimal(repr(float(copied))) or (is_nearest and (unsized or error < _LEAST_COIN))
    if unsized and (copy.scale or 0) >= _USUAL_SCALE and error < Decimal(1).scaleb(-(copy.scale or 0)):
        return True
    if source.family is Family.FLOAT and source.bits == 32:
        return f"{float(original):.7g}" == f"{float(copied):.7g}" or _single(original) == _single(copied)
    if source.family is Family.FLOAT:  # .NET keeps 15 digits of a double.
        return float(original) == float(copied) or error <= Decimal(5).scaleb(original.adjusted() - 15)
    # .NET keeps 28 digits of a decimal.
    return source.family is Family.DECIMAL and unsized and error < Decimal(1).scaleb(original.adjusted() - 27)


def _single(number: float | Decimal) -> bytes:
    return struct.pack(">f", float(number))


def _shortest_single(number: float) -> Decimal:
    """The fewest digits that read back as this 32-bit float."""
    spellings = (Decimal(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((each for each in spellings if _single(each) == _single(number)), Decimal(number))


def _json(text: str) -> object:
    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)  # Bare, 1 would equal true.

    return json.loads(text, parse_int=number, parse_float=number)


def _xml(text: str) -> str:
    from xml.etree.ElementTree import canonicalize

    # Inside an element it may be a fragment, and can declare no entities.
    body = re.sub(r"^\s*<\?xml\s.*?\?>", "", text)
    return canonicalize(f"<all>{body}</all>", with_comments=True, strip_text=True)


def _mac_address(text: str) -> str:
    return re.sub("[:.-]", "", text.lower())


_CONTENT: dict[str, Callable[[str], object]] = {
    "json": _json,
    "jsonb": _json,
    "xml": _xml,
    "inet": ip_interface,
    "cidr": ip_interface,
    "macaddr": _mac_address,
    "macaddr8": _mac_address,
}
