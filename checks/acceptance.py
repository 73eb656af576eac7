"""What somebody has accepted is no news, until it gets worse or has been gone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from checks.counts.gap import reconcile_counts
from checks.counts.memory import CountMemory
from checks.findings import Finding, Key, Kind, Severity, Verdict
from checks.jobs import TableSpec, Tolerance
from checks.rows.differences import LETTERS
from checks.rows.inspection import Inspection
from checks.runs import RunContext
from checks.tables import Table
from checks.wording import counted


@dataclass(frozen=True)
class KnownFinding:
    kind: Kind
    column: str | None
    reason: str | None
    types: str | None
    severity: Severity
    count: int
    keys: tuple[Key, ...]
    until: datetime | None = None

    @classmethod
    def of(cls, found: Finding, until: datetime | None = None) -> "KnownFinding":
        types = found.evidence.get("types")
        return cls(
            found.kind, found.column, found.reason, types, found.severity, found.count or 0, found.keys, until
        )

    @property
    def identity(self) -> tuple[str | None, ...]:
        return self.kind, self.column, self.reason, self.types

    def takes_in(self, other: "KnownFinding") -> bool:
        new_rows = 0 < self.count == len(self.keys) and not set(other.keys) <= set(self.keys)
        return other.severity.rank <= self.severity.rank and other.count <= self.count and not new_rows


@dataclass(frozen=True)
class Known:
    """All that is accepted about a table, but for its rows' differences."""

    findings: tuple[KnownFinding, ...] = ()
    shortfall: int = 0  # Of a table that is compared by count.
    shortfall_until: datetime | None = None
    emptied_after: str | None = None  # The latest run when the table was accepted as empty.


def as_accepted(finding: Finding) -> Finding:
    return replace(finding, severity=Severity.NOTE, advice="This was accepted.")


def without_known(
    verdict: Verdict, known: Iterable[KnownFinding], now: datetime
) -> tuple[Verdict, tuple[KnownFinding, ...]]:
    """Accepted findings become notes. What is accepted shrinks with them, so that a relapse is news."""
    accepted = {each.identity: each for each in known}
    kept = {identity: each for identity, each in accepted.items() if each.kind not in verdict.covers}
    findings = []
    for finding in verdict.findings:
        present = KnownFinding.of(finding)
        if earlier := accepted.get(present.identity):
            is_old = earlier.takes_in(present) and (earlier.until is None or now < earlier.until)
            kept[present.identity] = replace(present, until=earlier.until) if is_old else earlier
            if is_old:
                findings.append(as_accepted(finding))
                continue
        findings.append(finding)
    return replace(verdict, findings=tuple(findings)), tuple(kept.values())


def mended_differences(accepted: frozenset[str], highest: int | None, seen: Inspection) -> frozenset[str]:
    """The accepted differences that a whole comparison would have met, and did not."""
    cut = seen.proof.cut
    if seen.excuse or (seen.waiting.rows and highest is not None and (cut is None or highest > cut)):
        return frozenset()  # A reload hides some, and some may be among the rows that were not looked at.
    unseen = "" if seen.comparison.values else LETTERS[Kind.VALUES_ALTERED]
    met = seen.accepted_prints | seen.followed.accepted_prints
    return frozenset(each for each in accepted - met if each[0] != unseen)


def counts_beyond(
    known: Known,
    spec: TableSpec,
    sides: tuple[Table, Table],
    runs: RunContext | None,
    memory: CountMemory,
    now: datetime,
) -> tuple[Verdict, CountMemory, int]:
    """The count check with the accepted shortfall as its zero, and what is left of that shortfall."""
    if runs and runs.latest.run_id == known.emptied_after and not memory.had_rows:
        runs = replace(runs, latest=replace(runs.latest, rows_written=None))
    if not known.shortfall or (known.shortfall_until and known.shortfall_until <= now):
        return *reconcile_counts(spec, *sides, runs, memory, now), known.shortfall
    rows = memory.sightings[-1].source if memory.sightings else 0
    allowed = known.shortfall + spec.tolerance.allowed(rows)
    verdict, memory = reconcile_counts(replace(spec, tolerance=Tolerance(allowed)), *sides, runs, memory, now)
    findings = tuple(_beyond(f, known.shortfall) if f.kind is Kind.COUNT_GAP else f for f in verdict.findings)
    remark = Verdict(remarks=(f"A shortfall of {counted(known.shortfall)} is accepted.",))
    gaps = [max(seen.source - seen.destination, seen.short) for seen in memory.sightings if seen.at == now]
    return replace(verdict, findings=findings) + remark, memory, min([known.shortfall, *gaps])


def _beyond(gap: Finding, accepted: int) -> Finding:
    new = (gap.count or 0) - accepted
    summary = f"The destination is {counted(new)} short of the source, on top of the {accepted:,} accepted."
    return replace(gap, count=new, summary=summary)
