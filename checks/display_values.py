"""Keys and watermarks as a person would type them."""

import struct
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from checks.columns import FIRST_TICK, Family, from_ticks, to_ticks
from checks.findings import Key
from checks.notation import Notation, Style
from checks.tables import Field, Form, Value


def shown(field: Field, value: Value) -> Value:
    if isinstance(value, int) and (notation := _code(field)):
        return notation.code(value)
    if isinstance(value, int) and field.lenient and value < FIRST_TICK:
        return "(unreadable)"
    if isinstance(value, str):
        return int(value) if field.form is Form.NUMBER and value.removeprefix("-").isdecimal() else value
    if value is not None and field.form is Form.FLOAT:
        return repr(struct.unpack(">d", struct.pack(">q", value))[0])
    if value is None or field.form not in (Form.INSTANT, Form.TIME, Form.MILLIONTHS):
        return value
    if field.form is Form.MILLIONTHS:
        return f"{'-' * (value < 0)}{abs(value) // 10**6}.{abs(value) % 10**6:06}"
    kind, at = field.column.type, from_ticks(value).replace(tzinfo=None)
    if kind.family is Family.DATE:
        return at.date().isoformat()
    text = f"{at.isoformat(timespec='microseconds')}{value % 10}" if value % 10 else at.isoformat()
    return text.partition("T")[2] if field.form is Form.TIME else text + "Z" * (kind.zoned and not field.zone)


def _code(field: Field) -> Notation | None:
    notation = field.column.notation
    return notation if notation and notation.style is Style.CODE and field.form is Form.INTEGER else None


def shown_key(fields: Sequence[Field], key: Key) -> Key:
    return tuple(map(shown, fields, key))


def unshown(field: Field, value: Value) -> Value:
    """The reverse of `shown`."""
    if isinstance(value, str) and (notation := _code(field)):
        return notation.number(value)
    if value is not None and field.form is Form.FLOAT:
        return int.from_bytes(struct.pack(">d", float(value)), signed=True)
    if value is None or field.form not in (Form.INSTANT, Form.TIME, Form.MILLIONTHS):
        return value
    if field.form is Form.MILLIONTHS:
        return int(Decimal(value).scaleb(6))
    text = ("1970-01-01T" * (field.form is Form.TIME) + str(value)).removesuffix("Z")
    seventh = text.partition(".")[2][6:]
    return to_ticks(datetime.fromisoformat(text).replace(tzinfo=UTC)) + int(seventh or 0)
