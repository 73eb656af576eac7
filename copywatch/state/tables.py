"""What each table's checks remember."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.counts.memory import CountMemory
from checks.findings import Finding
from checks.freshness.contract import FreshnessMemory
from checks.rows.reconciliation import RowMemory
from checks.rows.slices import Sliced
from checks.rows.sweep import SweepMemory
from checks.schema.headroom import HeadroomMemory
from checks.schema.judgement import SchemaMemory
from checks.second_look import Suspicion
from copywatch.state.days import Spent


@dataclass(frozen=True)
class StepReport:
    """What one of a table's checks last said that no incident holds."""

    at: datetime
    notes: tuple[Finding, ...] = ()
    remarks: tuple[str, ...] = ()
    failure: Finding | None = None
    settings: str = ""  # The `settings_digest` that it ran with.


@dataclass(frozen=True)
class Cost:
    """The seconds that a check's statements took on each side."""

    source: float = 0.0
    destination: float = 0.0


@dataclass(frozen=True)
class TableState:
    rows: RowMemory = field(default_factory=RowMemory)
    sliced: Sliced = field(default_factory=Sliced)
    sweep: SweepMemory = field(default_factory=SweepMemory)
    counts: CountMemory = field(default_factory=CountMemory)
    freshness: FreshnessMemory = field(default_factory=FreshnessMemory)
    schema: SchemaMemory = field(default_factory=SchemaMemory)
    headroom: HeadroomMemory = field(default_factory=HeadroomMemory)
    suspicions: dict[str, dict[str, Suspicion]] = field(default_factory=dict)  # By step, then by kind.
    steps: dict[str, StepReport] = field(default_factory=dict)
    costs: dict[str, Cost] = field(default_factory=dict)  # Of the last check of each depth, by its name.
    # For each step and each kind of finding, when the check that last settled it began, by the real clock.
    read_at: dict[str, datetime] = field(default_factory=dict)
    spent: Spent | None = None


@dataclass(frozen=True)
class AcceptanceNote:
    """Who accepted something, and why."""

    at: datetime
    by: str
    reason: str
    until: datetime | None = None
    rows: int = 0
    fingerprints: frozenset[str] = frozenset()  # Of the differences that lapse with it.


@dataclass(frozen=True)
class Accepted:
    """Differences that are known, and so no news. Kept apart from the rest, because it can be large."""

    fingerprints: frozenset[str] = frozenset()  # For good.
    highest: int | None = None  # Of their source watermarks.
    notes: tuple[AcceptanceNote, ...] = ()

    def in_force(self, now: datetime) -> frozenset[str]:
        return self.fingerprints.union(*(n.fingerprints for n in self.notes if n.until and now < n.until))

    def next_end(self, now: datetime) -> datetime | None:
        return min((note.until for note in self.notes if note.until and now < note.until), default=None)

    def without(self, mended: frozenset[str]) -> "Accepted":
        notes = (replace(note, fingerprints=note.fingerprints - mended) for note in self.notes)
        return Accepted(self.fingerprints - mended, self.highest, tuple(notes))


def table_key(job: str, table: str) -> str:
    return repr((job, table))
