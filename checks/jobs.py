"""What a job claims to do. The config fills these in; checks hold the data against them."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum

from checks.columns import find_name


class Write(StrEnum):
    MERGE = "merge"
    APPEND = "append"
    OVERWRITE = "overwrite"
    SCD2 = "scd2"


@dataclass(frozen=True)
class Calendar:
    """When a freshness contract's clock runs."""

    timezone: str = "UTC"
    days: frozenset[int] = frozenset(range(7))  # Monday is 0.
    hours: tuple[time, time] | None = None  # Half-open, and may cross midnight. None is all day.
    holidays: str | None = None  # A country or subdivision code, such as DE or DE-BY.
    closed: frozenset[date] = frozenset()


@dataclass(frozen=True)
class Freshness:
    within: timedelta
    when_changed: bool = False
    calendar: Calendar | None = None


@dataclass(frozen=True)
class Window:
    """The rows that the destination is meant to hold: those that meet both bounds."""

    column: str
    start: datetime | Decimal | None = None  # Included. A time without a zone is on the source's clock.
    last: timedelta | None = None


@dataclass(frozen=True)
class Partitioning:
    column: str
    copies: int


@dataclass(frozen=True)
class Tolerance:
    """A shortfall in the count that is still acceptable: whichever of the two is larger."""

    rows: int = 0
    share: float = 0.0

    def allowed(self, source_rows: int) -> int:
        return max(self.rows, int(self.share * source_rows))


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    job: str
    name: str  # The destination's name, as findings and runs give it.
    write: Write = Write.MERGE
    key: tuple[str, ...] | None = None  # None is the source's primary key; empty is counts only.
    watermark: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # Source to destination.
    other_columns: str | None = None  # `copied` or `left_out`, where the config says.
    ignore_columns: tuple[str, ...] = ()  # By their names on either side.
    mirrors_deletes: bool = False
    deduplicates: bool = False  # Reading more rows than are written is by design.
    freshness: Freshness | None = None
    partition: Partitioning | None = None
    tolerance: Tolerance = Tolerance()
    audit_column: str | None = None
    bound_column: str | None = None
    current_column: str | None = None
    deleted_column: str | None = None
    window: Window | None = None
    sweep_days: int | None = None
    grace: timedelta = timedelta(hours=48)  # How long a difference may wait.
    timeout: timedelta = timedelta(hours=2)  # The job's own limit on a run.
    terms: str = ""  # Changes with any setting that decides which rows are compared, and how.
    reach: str = ""  # Changes with those that decide which of the destination's rows are seen.
    source_timezone: str | None = None
    destination_timezone: str | None = None

    @property
    def loads_in_full(self) -> bool:
        """Without a watermark, only mirrored deletes or `deduplicates` tell of a job that reads changes."""
        is_cdc = self.write is not Write.OVERWRITE and (self.mirrors_deletes or self.deduplicates)
        return self.watermark is None and not is_cdc

    @property
    def maps_every_column(self) -> bool:
        """Whether `columns` is the job's whole mapping. Only then is there reason to map a name to itself."""
        if self.other_columns:
            return self.other_columns == "left_out" and bool(self.columns)
        roles = [*(self.key or ()), self.watermark or ""]
        plain = [name for name in self.columns if not find_name(name, roles)]
        may_be_the_key = self.key is None and len(plain) == 1
        return not may_be_the_key and any(self.columns[name] == name for name in plain)

    def copied_as(self, name: str) -> str:
        """What the job calls a source column at the destination."""
        mapped = find_name(name, self.columns)
        return self.columns[mapped] if mapped else name


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    name: str
    timeout: timedelta = timedelta(hours=2)
    every: timedelta | None = None  # The schedule's longest gap.
    deduplicates: bool = False
    tables: tuple[TableSpec, ...] = ()
