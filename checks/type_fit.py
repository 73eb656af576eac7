"""Whether one type can hold the values of another, on any pair of engines."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum

from checks.columns import MICROSECOND, MILLISECOND, SECOND, ColumnType, Family, to_ticks

# The widest sizes that Fabric picks for a type that has none. Only unusual values pass them.
_ROOMY_TEXT = 4_000
_ROOMY_DECIMAL = 28
_ROOMY_NUMBER = 24  # The characters of the longest double.
_EXACT_DIGITS = {32: 6, 64: 15}
_MINUTE = 60 * SECOND  # The step of smalldatetime, whose years all fit.
_FIRST_DATETIME = to_ticks(datetime(1753, 1, 1, tzinfo=UTC))
_SPELT_LENGTHS = {Family.BOOLEAN: 1, Family.GUID: 36, Family.DATE: 10, Family.TIME: 8, Family.TIMESTAMP: 19}
_EXACT = (Family.INTEGER, Family.DECIMAL)
_NUMBERS = (*_EXACT, Family.FLOAT)
_INSTANTS = (Family.DATE, Family.TIMESTAMP)


class Fit(StrEnum):
    FITS = "fits"
    NARROWED = "narrowed"  # Some values have no place in the destination.
    LOSSY = "lossy"  # Values arrive, but can change on the way.


@dataclass(frozen=True)
class Limits:
    """Where values stop fitting. Only limits that the source's type can reach are set."""

    too_low: int | None = None  # This and below; in ticks for a time.
    too_high: int | None = None  # This and above.
    scale: int | None = None
    length: int | None = None
    in_bytes: bool = False  # Of UTF-8.
    not_null: bool = False
    guid: bool = False  # Text has to spell one.


@dataclass(frozen=True)
class TypeFit:
    fit: Fit
    why: str = ""
    # None where no query can tell which values do not fit. A value past them makes any fit a narrowed one.
    limits: Limits | None = None
    minor: bool = False  # Faithful copies do this too, so it is worth a note at most.


_FITS = TypeFit(Fit.FITS)


def type_fit(source: ColumnType, destination: ColumnType) -> TypeFit:
    old, new = source.family, destination.family
    if new in (Family.VARIANT, Family.OTHER):
        return _FITS
    if source.keeps_offset and not destination.keeps_offset and new is not Family.TEXT:
        return _lossy("The offset from UTC is dropped, so the local time cannot be recovered.")
    if old is Family.VARIANT:
        return _lossy("Each value loses its own type, and with it digits or fractions of a second.")
    if new is Family.TEXT:
        return _into_text(source, destination)
    if old in _NUMBERS and new in (*_NUMBERS, Family.BOOLEAN):
        return _numbers(source, destination)
    if (old in _INSTANTS and new in _INSTANTS) or old is new is Family.TIME:
        return _times(source, destination)
    if new is Family.BINARY and old in (Family.BINARY, Family.ROWVERSION, Family.GUID):
        return _lengths(16 if old is Family.GUID else source.length, destination, "bytes")
    if old is new or (old is Family.BOOLEAN and new in _NUMBERS):
        return _FITS
    return _converted(source, destination)


def number_range(kind: ColumnType) -> tuple[int, int] | None:
    """The lowest and highest whole number of an exact type. None where it has no bounds."""
    if kind.family is Family.BOOLEAN:
        return 0, 1
    if kind.family is Family.INTEGER and kind.bits:
        half = 1 << (kind.bits - 1)
        return (0, 2 * half - 1) if kind.unsigned else (-half, half - 1)
    if kind.family is Family.DECIMAL and kind.precision is not None:
        highest = 10 ** max(kind.precision - (kind.scale or 0), 0) - 1
        return -highest, highest
    return None


def _lossy(why: str, minor: bool = False) -> TypeFit:
    return TypeFit(Fit.LOSSY, why, minor=minor)


def _numbers(source: ColumnType, destination: ColumnType) -> TypeFit:
    if destination.family is Family.FLOAT:
        return _into_float(source, destination)
    held, room = number_range(source), number_range(destination)
    if room is None:
        return _FITS
    scale = destination.scale or 0
    is_roomy = (destination.precision or 0) >= _ROOMY_DECIMAL
    if held is None and (is_roomy or (source.family is Family.FLOAT and scale)):
        digits = len(str(room[1]).lstrip("0"))
        why = f"The source has no fixed size, and it keeps {digits} whole digits and {scale} decimal places."
        return TypeFit(Fit.LOSSY, why, Limits(too_low=room[0] - 1, too_high=room[1] + 1))
    limits = Limits(
        too_low=room[0] - 1 if held is None or held[0] < room[0] else None,
        too_high=room[1] + 1 if held is None or held[1] > room[1] else None,
        scale=scale if held is None or (source.scale or 0) > scale else None,
    )
    reasons = []
    if limits.too_low is not None or limits.too_high is not None:
        reasons.append(f"It holds numbers from {room[0]:,} to {room[1]:,} only.")
    if limits.scale is not None:
        reasons.append(f"It keeps only {scale} decimal places." if scale > 0 else "It keeps no fractions.")
    return TypeFit(Fit.NARROWED, " ".join(reasons), limits) if reasons else _FITS


def _into_float(source: ColumnType, destination: ColumnType) -> TypeFit:
    bits, held = destination.bits or 64, number_range(source)
    if source.family is Family.FLOAT and (source.bits or 64) <= bits:
        return _FITS
    if held is None or (source.precision or len(str(held[1]))) > _EXACT_DIGITS[bits]:
        return _lossy(f"It keeps only about {_EXACT_DIGITS[bits]} significant digits.")
    return _lossy("Exact fractions become approximate.", minor=True) if source.scale else _FITS


def _times(source: ColumnType, destination: ColumnType) -> TypeFit:
    if destination.family is Family.DATE and source.family is not Family.DATE:
        return _lossy("The time of day is dropped.")
    if destination.unit > max(source.unit, MILLISECOND):
        return _lossy("Times are rounded or cut to a coarser step.")
    if destination.uneven and not source.uneven and source.unit != _MINUTE:
        why = "It starts in the year 1753, and rounds to 1/300 of a second."
        return TypeFit(Fit.NARROWED, why, Limits(too_low=_FIRST_DATETIME - MICROSECOND), minor=True)
    if destination.unit > max(source.unit, MICROSECOND):
        return _lossy("Fractions of a millisecond are dropped.", minor=True)
    # Some engines call their instants plain timestamps, and nobody expects a zone of those.
    if source.zoned and not destination.zoned and source.name != "timestamp":
        return _lossy("The zone is dropped, so readers have to know which one the times are in.", minor=True)
    return _FITS


def _into_text(source: ColumnType, destination: ColumnType) -> TypeFit:
    if source.family is not Family.TEXT:
        return _spelt(source, destination)
    in_bytes = destination.length_in_bytes and not destination.code_page
    fit = _lengths(source.length, destination, "bytes" if in_bytes else "characters", in_bytes)
    if fit.fit is not Fit.FITS:
        return replace(fit, minor=source.usually_short)
    if destination.code_page and not source.code_page:
        return _lossy("Characters outside its code page become question marks.")
    same_measure = source.length_in_bytes and not source.code_page
    if in_bytes and not same_measure and (destination.length or 0) in range(1, 3 * (source.length or 0)):
        why = f"It holds {destination.length:,} bytes, and a character outside ASCII takes up to four."
        return TypeFit(Fit.NARROWED, why, Limits(length=destination.length, in_bytes=True), minor=True)
    return _FITS


def _spelt(source: ColumnType, destination: ColumnType) -> TypeFit:
    if length := _spelt_length(source):
        return _lengths(length, destination, "characters")
    # How the copy spells these is not known, so no value can be tested.
    room, is_number = destination.length, source.family in _NUMBERS
    if room is None or room >= (_ROOMY_NUMBER if is_number else _ROOMY_TEXT):
        return _FITS
    is_short = source.family is Family.OTHER or (source.length is not None and 2 * source.length <= room)
    return TypeFit(Fit.NARROWED, f"It holds only {room:,} characters.", minor=is_short)


def _spelt_length(kind: ColumnType) -> int | None:
    held = number_range(kind) if kind.family in _EXACT else None
    if held is None:
        return _SPELT_LENGTHS.get(kind.family)
    return max(len(str(end)) for end in held) + (kind.scale + 1 if kind.scale else 0)


def _lengths(length: int | None, destination: ColumnType, unit: str, in_bytes: bool = False) -> TypeFit:
    room = destination.length
    if room is None or (length is not None and length <= room):
        return _FITS
    if length is None and room >= _ROOMY_TEXT:
        return _lossy(f"The source has no length limit, and values are cut at {room:,} {unit}.")
    return TypeFit(Fit.NARROWED, f"It holds only {room:,} {unit}.", Limits(length=room, in_bytes=in_bytes))


def _converted(source: ColumnType, destination: ColumnType) -> TypeFit:
    old, new = source.family, destination.family
    why = f"Only values that can be read as {destination.name} arrive."
    room = number_range(destination)
    if old is Family.TEXT and new is Family.INTEGER and room and room[1] < 2**64:
        return TypeFit(Fit.NARROWED, why, Limits(too_low=room[0] - 1, too_high=room[1] + 1, scale=0))
    if old is Family.TEXT and new is Family.GUID:  # Some engines have no other type for one.
        return TypeFit(Fit.FITS, why, Limits(guid=True))
    # An engine that lacks a type keeps it as text, bytes or a number, and a copy turns it back.
    stands_in = old in (Family.BINARY, Family.ROWVERSION, Family.TIME, Family.OTHER)
    return TypeFit(Fit.NARROWED, why, minor=stands_in or (old is Family.TEXT and new not in _NUMBERS))
