"""One type model for every engine."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from checks.notation import Notation

# Times are whole ticks of 100 ns since 1970: some engines keep 7 digits where Python keeps 6, and the
# years 1 to 9999 fit a signed 64-bit integer.
MICROSECOND = 10
MILLISECOND = 10_000
SECOND = 10_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_ticks(at: datetime) -> int:
    return (at - _EPOCH) // timedelta(microseconds=1) * MICROSECOND


FIRST_TICK = to_ticks(datetime.min.replace(tzinfo=UTC))
LAST_TICK = to_ticks(datetime.max.replace(tzinfo=UTC))


def from_ticks(ticks: int) -> datetime:
    return _EPOCH + timedelta(microseconds=min(max(ticks, FIRST_TICK), LAST_TICK) // MICROSECOND)


class Family(StrEnum):
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    TEXT = "text"
    GUID = "guid"
    BINARY = "binary"
    ROWVERSION = "rowversion"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    VARIANT = "variant"
    OTHER = "other"  # Arrays, intervals, shapes: each engine spells these its own way.


@dataclass(frozen=True)
class ColumnType:
    family: Family
    name: str  # As the engine spells it.
    bits: int | None = None  # Integers and floats.
    unsigned: bool = False
    precision: int | None = None  # Decimals; None is unconstrained.
    scale: int | None = None
    length: int | None = None  # Text and binary; None is unbounded.
    length_in_bytes: bool = False
    code_page: bool = False  # Text that cannot hold all of Unicode.
    usually_short: bool = False  # Labels and addresses: the length is a bound that few values come near.
    padded: bool = False  # char(n)
    blank_is_null: bool = False  # Empty text cannot be told from NULL.
    holds_json: bool = False  # Text that its values, not its name, show to be JSON.
    unit: int = 1  # Dates and times: the ticks in the smallest step.
    uneven: bool = False  # It shows milliseconds but steps by 1/300 s.
    zoned: bool = False  # An instant, not a wall-clock reading.
    keeps_offset: bool = False  # datetimeoffset, timetz


def unit_of(digits: int) -> int:
    """The ticks in one step of a time with this many fractional digits."""
    return int(10 ** max(7 - digits, 0))


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    nullable: bool = True
    ignores_case: bool = field(default=False, compare=False)  # By its type or its collation.
    notation: Notation | None = field(default=None, compare=False)  # Of a watermark, as its values show.
    collation: str | None = field(default=None, compare=False)  # Where altering the column would reset it.
    masked: bool = field(default=False, compare=False)  # This login is shown a stand-in for each value.
    cut_at: int | None = field(default=None, compare=False)  # The bytes that a read shows. More are stored.

    @property
    def holds_days(self) -> bool:
        return self.type.family is Family.DATE or bool(self.notation and self.notation.only_days)


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The exact spelling, else the only one that differs in letter case alone."""
    alike = [other for other in names if other.casefold() == name.casefold()]
    if name in alike:
        return name
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, columns: Iterable[Column]) -> Column | None:
    by_name = {column.name: column for column in columns}
    if name in by_name:
        return by_name[name]
    found = find_name(name, by_name)
    return None if found is None else by_name[found]
