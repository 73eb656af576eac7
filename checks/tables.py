"""How checks read a table: what they can ask for, in no engine's SQL."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Protocol

from checks.columns import Column, ColumnType
from checks.findings import Key
from checks.type_fit import Limits

Value = int | str | None


class Form(Enum):
    """The spelling in which an engine returns a column, so that equal values are equal across engines."""

    INTEGER = auto()  # int; also a boolean, and a rowversion's 8 bytes
    INSTANT = auto()  # int, in ticks; a time without a zone is read as if in UTC
    TIME = auto()  # int, in ticks since midnight
    MILLIONTHS = auto()  # int; a fractional number that has to be ordered
    FLOAT = auto()  # int, the bits of a double, with one NaN and one zero
    NUMBER = auto()  # str, without trailing zeros
    TEXT = auto()  # str
    GUID = auto()  # str, in lower case
    BINARY = auto()  # str, as lower-case hex
    PRESENCE = auto()  # str, the same for every value but NULL

    @property
    def is_integer(self) -> bool:
        return self in (Form.INTEGER, Form.INSTANT, Form.TIME, Form.MILLIONTHS, Form.FLOAT)


@dataclass(frozen=True)
class Field:
    """A column, read in a form."""

    column: Column
    form: Form
    unit: int = 1  # Times are cut to a multiple of this many ticks,
    rounds: bool = False  # or rounded to the nearest.
    zone: str | None = None  # Read an instant as the wall clock of this zone.
    trimmed: bool = False  # Drop trailing spaces.
    blank_is_null: bool = False
    cut_at: int | None = None  # Read only as much text as is sure to fit in this many bytes of UTF-8.
    single: bool = False  # Round a float to 32 bits first.
    folded: bool = False  # Read text in lower case.
    lenient: bool = (
        False  # Text that spells no time or flag reads as a number that none has, and is no error.
    )

    @property
    def is_plain(self) -> bool:
        return self == Field(self.column, self.form)


@dataclass(frozen=True)
class Digest(Field):
    """A hash of these fields, the same in every engine. It is the key of a table that has none."""

    of: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Place(Field):
    """A cheap hash of one field of a `Digest`, by which rows are found without computing that."""

    of: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Between:
    """`above` < value <= `up_to`, for a field with an integer form. NULL is never between."""

    field: Field
    above: int | None = None
    up_to: int | None = None


@dataclass(frozen=True)
class IsNull:
    column: Column


@dataclass(frozen=True)
class IsTrue:
    """A flag that is set, however it is spelt: true, 1, 'Y'."""

    column: Column


@dataclass(frozen=True)
class Slice:
    """One of `of` parts of the table, by a hash of the key that is the same on every pass."""

    key: tuple[Field, ...]
    number: int
    of: int


@dataclass(frozen=True)
class Beyond:
    """A value that does not fit a narrower type."""

    column: Column
    limits: Limits


@dataclass(frozen=True)
class Not:
    """Every row for which the condition does not hold, be that because of a NULL."""

    condition: Between | IsTrue


Condition = Between | IsNull | IsTrue | Not | Slice | Beyond


@dataclass(frozen=True)
class Measure:
    """One aggregate. `count` counts rows, or a field's values that are not NULL.

    `nth` is the value at `place` in rising order. It is None unless an index has it at hand.
    """

    function: Literal["count", "min", "max", "distinct", "nth"]
    field: Field | None = None
    where: tuple[Condition, ...] = ()
    place: int = 0


class Versions(Enum):
    """What several rows with one key mean, where a digest has to look."""

    ALL_SURPLUS = auto()
    BY_WATERMARK = auto()  # The newest counts; only a repeated (key, watermark) is surplus.
    SNAPSHOTS = auto()  # Any one counts; none is surplus.


class OneOf(NamedTuple):
    """Rows whose field has one of these values. None stands for NULL."""

    field: Field
    values: frozenset[Value]


@dataclass(frozen=True)
class View:
    """The columns and rows of one side that a comparison looks at."""

    key: tuple[Field, ...]
    watermark: Field | None = None  # Hashed at its `unit`, but returned whole.
    values: tuple[Field, ...] = ()
    where: tuple[Condition, ...] = ()
    versions: Versions | None = None  # With this, a digest hashes one row a key and counts the surplus.
    anew: bool = False  # A look-up reads its rows as they are now, even where the table `keeps_rows`.
    among: OneOf | None = None  # Holds for each row that is looked up. No server can seek a digest.

    @property
    def keyless(self) -> bool:
        """Equal rows then come as one, with their number at COPIES, unless `values` are asked for."""
        return bool(self.key) and isinstance(self.key[-1], Digest)


@dataclass(frozen=True)
class Buckets:
    """How rows are grouped and hashed. Both sides of a comparison use the same."""

    width: int | None = None  # Ranges of a single integer key: key / width, rounded toward zero.
    count: int = 1  # Otherwise this many, by a hash of the key.
    seed: int = 0  # Varies the row hash, so that a chance collision does not repeat.
    native: bool = False  # Use the engine's own hash: both sides have the same `hash_family` and types.
    offsets: bool = False  # Also sum key % width, which names a range's lone surplus row.
    by_place: bool = False  # Hash only the key's first part, which is a `Place`.


class Checksum(NamedTuple):
    rows: int
    hashes: int  # The sum of the rows' hashes.
    highest: int | None = None  # The highest watermark.
    null_watermarks: int = 0
    offsets: int = 0


# (bucket, hash, watermark, *key, *values). Flat, because millions of these can pass through.
Row = tuple[Any, ...]
BUCKET, HASH, WATERMARK, KEY = range(4)
COPIES = -1


@dataclass(frozen=True, kw_only=True)
class Traits:
    """All that a check may know of an engine. There are no defaults: each engine must answer."""

    atomic_runs: bool  # A run lands in one commit, so it is never seen half written.
    scans_columns_cheaply: bool
    text_has_length: bool
    parse_type: Callable[[str], ColumnType]
    # For advice: an expression over these columns, below this number, that is the same on every read.
    stable_hash: Callable[[Sequence[str], int], str] | None


class File(NamedTuple):
    path: str  # Below the connection's own.
    size: int
    modified: datetime


class FileFault(NamedTuple):
    path: str
    fault: str  # Without the file's name or a value.
    advice: str


@dataclass(frozen=True)
class FileSet:
    """The files behind a table."""

    pattern: str
    listed: Sequence[File]  # Oldest first.
    place: Field  # A hidden column: where a row's file stands in `listed`.
    faults: Mapping[int, FileFault]  # Files whose rows are left out. Complete once rows have been read.
    list_again: Callable[[], Sequence[File]]
    show_columns: Callable[[], bool]  # False where the table's are only borrowed from the other side.
    share_keys: Callable[[], bool]  # Whether a later file holds a key again. Known once rows have been read.

    def modified(self) -> list[datetime]:
        """Each listed file's time, as of now."""
        latest = {file.path: file.modified for file in self.list_again()}
        return [latest.get(file.path, file.modified) for file in self.listed]


@dataclass(frozen=True)
class Activity:
    """What an engine has counted of a table's writes. It is a hint: it may lag, and include rollbacks."""

    epoch: str  # Two readings can be compared only where this is the same.
    inserted: int  # Where `updated` is None, the engine tells only the table's rows, and this is those.
    updated: int | None = None
    deleted: int = 0
    may_lag: bool = False
    behind: int | None = None  # Rows seen written since the last reading, among those asked about.
    position: tuple[int, int] | None = None  # The engine's own note of where to look for those.


class Table(Protocol):
    """One side of a copy, with the job's filter applied. Every method raises `Unreadable` on failure."""

    @property
    def traits(self) -> Traits: ...

    @property
    def columns(self) -> Sequence[Column]: ...

    @property
    def primary_key(self) -> tuple[str, ...]: ...

    @property
    def unique_keys(self) -> Sequence[tuple[str, ...]]:
        """Column sets that the engine itself keeps unique."""

    @property
    def hash_family(self) -> str | None:
        """Equal on two tables whose engines hash equal values alike, where that is faster."""

    @property
    def estimated_rows(self) -> int | None:
        """By the engine's statistics, before any filter. It is only a hint."""

    @property
    def keeps_rows(self) -> bool:
        """Whether it streams its rows here, and answers from those until it is asked `anew`."""

    @property
    def files(self) -> FileSet | None: ...

    def measure(self, *measures: Measure, where: Sequence[Condition] = ()) -> tuple[Any, ...]:
        """All the aggregates, in one query."""

    def has_more_rows_than(self, rows: int, where: Sequence[Condition] = ()) -> bool:
        """Reads no more than it takes to tell."""

    def digests(
        self, view: View, buckets: Buckets, only: Collection[int] | None = None
    ) -> dict[int | None, Checksum]:
        """A digest for each bucket that has rows. Among ranges, a NULL key is in bucket None."""

    def rows(
        self, view: View, buckets: Buckets, only: Collection[int] | None = None, limit: int | None = None
    ) -> Iterator[Row]:
        """Streams rows: in order of bucket where `only` names the buckets."""

    def lookup(self, view: View, buckets: Buckets, keys: Collection[Key]) -> list[Row]:
        """The rows with exactly these keys, as of now."""

    def changing_columns(self) -> Collection[str]:
        """Those that are computed from the clock or from chance at each read."""

    def untouched(self) -> bool:
        """True where the engine can cheaply prove that nothing was written since the table was opened."""

    def activity(self, since: Activity | None = None, behind: Sequence[Condition] = (), /) -> Activity | None:
        """None where the engine has no cheap counter for this table."""

    def last_write(self) -> datetime | None:
        """When a row was last inserted or updated, where the engine keeps a log."""
