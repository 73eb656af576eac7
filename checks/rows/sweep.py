"""The rolling sweep: column values, one slice of the table a day."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.findings import Kind, Verdict
from checks.rows.comparison import Comparison
from checks.rows.differences import LETTERS
from checks.rows.inspection import CompareOptions, inspect
from checks.rows.proof import Ledger, Sighting
from checks.rows.reconciliation import next_ledger
from checks.rows.reporting import row_findings
from checks.rows.values import with_values

# A daily check that comes a little early still counts as the next day's.
_A_DAY = timedelta(hours=20)


@dataclass(frozen=True)
class SweepMemory:
    part: int = 0
    began: datetime | None = None  # When the sweep came to this slice.
    done: bool = False  # Nothing in it is lost or awaits proof.
    ledger: Ledger = field(default_factory=Ledger)


def sweep(
    comparison: Comparison, days: int, memory: SweepMemory, options: CompareOptions
) -> tuple[Verdict, SweepMemory]:
    """The sweep stays on a slice with altered values, so that it sees them mended."""
    if memory.began is None:
        memory = SweepMemory(began=options.now)
    elif memory.done and options.now - memory.began < _A_DAY:
        return Verdict(), memory
    elif memory.done:
        memory = SweepMemory(memory.part + 1, options.now)
    part = memory.part % days
    comparison, remarks = with_values(replace(comparison, part=(part, days)))
    if not comparison.values:
        return Verdict(remarks=remarks), memory
    seen = inspect(comparison, memory.ledger, options)
    findings = tuple(f for f in row_findings(seen, options.now) if f.kind is Kind.VALUES_ALTERED)
    ledger, _ = next_ledger(memory.ledger, seen, options.now)
    # Only the first sighting holds the sweep back, or a busy table would hold it for ever.
    awaited = any(s.since == memory.began and _has_altered(s) for s in ledger.waiting)
    covers = frozenset({Kind.VALUES_ALTERED} if _has_altered(memory.ledger.lost) or days == 1 else ())
    remark = f"Compared the values of slice {part + 1} of {days}."
    after = replace(memory, done=not findings and not awaited, ledger=ledger)
    return Verdict(findings, covers, (remark, *remarks)), after


def _has_altered(sighting: Sighting | None) -> bool:
    return sighting is not None and any(f[0] == LETTERS[Kind.VALUES_ALTERED] for f in sighting.fingerprints)
