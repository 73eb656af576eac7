"""What a Copy Job or a pipeline says about itself in its definition."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from checks.columns import find_name
from checks.jobs import Partitioning, Write
from checks.tables import Traits

_WEEK = timedelta(weeks=1)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    enabled: bool
    ends_at: datetime | None = None
    interval: timedelta | None = None  # By the minute or by the month: the longest step.
    slots: frozenset[timedelta] = frozenset()  # By the day or by the week: starts, from Monday 00:00.
    timezone: str = "UTC"

    def is_live(self, now: datetime) -> bool:
        return self.enabled and (self.ends_at is None or self.ends_at > now)


def longest_gap(schedules: Sequence[Schedule], now: datetime) -> timedelta | None:
    """Across the live schedules. Where none is live, the stopped ones still tell what was meant."""
    counting = [schedule for schedule in schedules if schedule.is_live(now)] or schedules
    gaps = [schedule.interval for schedule in counting if schedule.interval]
    slots_by_zone: defaultdict[str, set[timedelta]] = defaultdict(set)
    for schedule in counting:
        slots_by_zone[schedule.timezone] |= schedule.slots
    for slots in filter(None, slots_by_zone.values()):
        starts = [*sorted(slots), min(slots) + _WEEK]
        gaps.append(max(later - earlier for earlier, later in pairwise(starts)))
    return min(gaps, default=None)


@dataclass(frozen=True, kw_only=True)
class System:
    """Where one side of a copy lives. A definition never names an external server."""

    kind: str  # As Fabric spells it, without "Table": AzureSql, Lakehouse, Oracle.
    engine: str | None = None  # The connection type that reads it, where there is one,
    traits: Traits | None = None  # and what is known of that.
    name: str | None = None  # What a pipeline calls it.
    connection_id: str | None = None
    workspace_id: str | None = None  # None where Git wrote zeros for "this workspace".
    item_id: str | None = None
    server: str | None = None
    database: str | None = None
    address: tuple[str, ...] = ()  # The parts of its connection's path. Only a live workspace tells,
    behind_gateway: bool = False
    unlocated: str | None = None  # or says why not.


@dataclass(frozen=True, kw_only=True)
class Dataset:
    system: System
    schema: str | None = None
    table: str | None = None
    query: str | None = None
    files: str | None = None  # A pattern,
    file_options: tuple[tuple[str, str], ...] = ()  # and its format, in the config's words.
    obstacle: str | None = None  # Why it cannot be read. Completes "the source …".

    @property
    def name(self) -> str | None:
        return self.files or (self.table and ".".join(filter(None, (self.schema, self.table))))


@dataclass(frozen=True, kw_only=True)
class DeclaredColumn:
    name: str
    interim: str | None = None  # Fabric's own type, the same for every engine: Int32, DateTime.
    physical: str | None = None  # The engine's type, without its size.
    length: int | None = None  # -1 is MAX.
    precision: int | None = None
    scale: int | None = None


@dataclass(frozen=True)
class ColumnMapping:
    source: DeclaredColumn
    destination: DeclaredColumn


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One activity: one table, query or set of files."""

    activity: str
    source: Dataset
    destination: Dataset
    write: Write | None  # None where the definition leaves it to run time, or uses an unknown word.
    keys: tuple[str, ...] = ()  # By the source's names.
    incremental: bool = False
    native_cdc: bool = False
    watermark: DeclaredColumn | None = None
    skips_null_watermarks: bool = False
    mappings: tuple[ColumnMapping, ...] = ()  # Without the columns that the job itself adds.
    audit_column: str | None = None
    bound_column: str | None = None
    allows_truncation: bool = True
    skips_incompatible_rows: bool = False
    partition: Partitioning | None = None

    @property
    def name(self) -> str:
        return self.destination.name or self.activity

    @property
    def keyed_on_watermark(self) -> bool:
        return bool(self.watermark and find_name(self.watermark.name, self.keys))


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    origin: str  # Its file or workspace item, for messages.
    is_pipeline: bool = False
    logical_id: str | None = None  # How other items in Git refer to it. Runs never carry this.
    item_id: str | None = None  # Only a live workspace tells.
    timeout: timedelta | None = None
    truncates_before_full_load: bool = False
    copies: tuple[Copy, ...] = ()
    inactive: tuple[str, ...] = ()  # Activities that are switched off.
    invokes: tuple[str, ...] = ()  # The ids of the Copy Jobs and pipelines that it runs.
    schedules: tuple[Schedule, ...] = ()

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(filter(None, (self.logical_id, self.item_id)))


def callers(job: Definition, among: tuple[Definition, ...]) -> list[Definition]:
    """The pipelines that run this job, directly or through other pipelines."""
    found = [job]
    for called in found:
        ids = called.ids
        found += [other for other in among if ids.intersection(other.invokes) and other not in found]
    return found[1:]


def schedules_of(job: Definition, among: tuple[Definition, ...]) -> list[Schedule]:
    """Every schedule that starts this job: its own and its callers'."""
    return [schedule for item in (job, *callers(job, among)) for schedule in item.schedules]
