"""From a driver's values to Arrow arrays, without loss.

A value that does not fit its column's type becomes a stand-in that no real value equals, so that its row
differs and the others are still judged.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zlib import crc32

import pyarrow as pa

from checks.columns import ColumnType, Family

_BYTES = (bytes, bytearray, memoryview)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_JULIAN_EPOCH = 2440587.5
_FLAGS = {"true": 1, "t": 1, "false": 0, "f": 0}
_TIMESTAMP, _INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")


def is_kept_as_digits(kind: ColumnType) -> bool:
    """No fixed type holds every decimal, so these stay text."""
    is_wide = kind.family is Family.INTEGER and (kind.bits or 64) + kind.unsigned > 64
    return is_wide or kind.family is Family.DECIMAL


def to_array(kind: ColumnType, values: list[Any]) -> Any:
    """Arrow would cut 1.5 to 1 unasked, so it gets the values as they are only where their class is right."""
    classes = set(map(type, values)) - {type(None)}
    if is_kept_as_digits(kind):
        return _digits_array(values, classes)
    stored, native, convert = _STORAGE.get(kind.family, _TEXT)
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
        if (classes, stored) == ({datetime}, _TIMESTAMP):
            return _times_array(values)
        if classes <= {native}:
            return pa.array(values, stored)
        if (classes, stored) in (({bool}, pa.int64()), ({date}, _TIMESTAMP), ({str}, _TIMESTAMP)):
            return _cast(pa.array(values), stored)
    return pa.array([None if value is None else convert(value) for value in values], stored)


def _times_array(values: list[datetime | None]) -> Any:
    """Arrow reads durations several times faster. Raises `TypeError` where only some times have a zone."""
    epoch = _EPOCH if next(filter(None, values)).tzinfo else _EPOCH.replace(tzinfo=None)
    since = [None if at is None else at - epoch for at in values]
    return pa.array(since, pa.duration("us")).view(_TIMESTAMP)


def _cast(array: Any, stored: Any) -> Any:
    try:
        return array.cast(stored)
    except pa.ArrowInvalid:  # Text with an offset.
        return array.cast(_INSTANT).cast(stored)


def _digits_array(values: list[Any], classes: set[type]) -> Any:
    if classes <= {Decimal, int, float}:
        texts = [None if value is None else str(value) for value in values]
        joined = " ".join(filter(None, texts))
        if "E" not in joined and "e" not in joined and not (0 in values and "-0" in joined):
            return pa.array(texts, pa.string())
    return pa.array([None if value is None else _digits(value) for value in values], pa.string())


def _digits(value: Any) -> str:
    with suppress(ArithmeticError):
        number = Decimal(str(value))
        if abs(number.adjusted()) < 1_000:
            return f"{number:f}" if number else "0"
    return _text(value)


def _mark(value: Any) -> int:
    return crc32(repr(value).encode(errors="replace")) >> 2


def _integer(value: Any) -> int:
    if isinstance(value, _BYTES) and len(value) == 1:  # A column of one bit.
        return value[0]
    with suppress(ArithmeticError, ValueError):
        number = Decimal(_FLAGS.get(str(value).lower(), str(value)))
        if -(2**63) <= number < 2**63 and number == int(number):
            return int(number)
    return -(2**63) + 1 + _mark(value)


def _float(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return -1.7e308 + _mark(value) * 1e293


def to_moment(value: Any) -> datetime:
    """In UTC. Numbers are read as SQLite reads them: whole seconds since 1970, or Julian days."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, int):
            return _EPOCH + timedelta(seconds=value)
        if isinstance(value, float):
            return _EPOCH + timedelta(milliseconds=round((value - _JULIAN_EPOCH) * 86_400_000))
        at = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    return datetime.min.replace(tzinfo=UTC) + timedelta(
        days=1 + _mark(value) % 300, seconds=_mark(value) % 86_400
    )


def _time(value: Any) -> time:
    with suppress(ValueError):
        if isinstance(value, timedelta) and value.days == 0:
            return (_EPOCH + value).time()
        return time.fromisoformat(str(value).strip())
    return time(23, 59, 59, _mark(value) % 999_999)


def _binary(value: Any) -> bytes:
    return bytes(value) if isinstance(value, _BYTES) else _text(value).encode()


def _text(value: Any) -> str:
    if isinstance(value, _BYTES):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, set):
        value = ",".join(sorted(map(str, value)))
    return str(value).encode(errors="backslashreplace").decode()


# The type that is stored, the class that needs no conversion, and the conversion of any other.
_Storage = tuple[Any, type, Callable[[Any], Any]]
_TEXT: _Storage = (pa.string(), str, _text)
_STORAGE: dict[Family, _Storage] = {
    Family.INTEGER: (pa.int64(), int, _integer),
    Family.BOOLEAN: (pa.int64(), int, _integer),
    Family.FLOAT: (pa.float64(), float, _float),
    Family.DATE: (_TIMESTAMP, datetime, to_moment),
    Family.TIMESTAMP: (_TIMESTAMP, datetime, to_moment),
    Family.TIME: (pa.time64("us"), time, _time),
    Family.BINARY: (pa.binary(), bytes, _binary),
}
