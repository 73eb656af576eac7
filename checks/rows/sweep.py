"""The rolling sweep of a large table's column values: one slice of its keys a day."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.findings import Kind, Verdict
from checks.rows.bookkeeping import losses_after
from checks.rows.comparison import Comparison
from checks.rows.counter import Group
from checks.rows.file_findings import with_files
from checks.rows.inspection import CompareOptions, Extent, Inspection, inspect
from checks.rows.reconciliation import RowMemory
from checks.rows.reporting import altered_findings
from checks.rows.values import with_values

# A daily check that comes a little early still counts as the next day's.
_A_DAY = timedelta(hours=20)


@dataclass(frozen=True)
class SweepMemory:
    part: int = 0
    began: datetime | None = None  # When the sweep came to this slice.
    done: bool = False


def sweep(
    comparison: Comparison, days: int, memory: SweepMemory, rows: RowMemory, options: CompareOptions
) -> tuple[Verdict, SweepMemory, RowMemory]:
    """Comes after the full comparison, and judges only the rows which that found settled."""
    now, ledger = options.now, rows.ledger
    if rows.values_at == rows.compared_at or ledger.settled is None or ledger.sketch is None or ledger.reload:
        return Verdict(), memory, rows
    since = now - memory.began if memory.began and memory.done and memory.began <= now else None
    # Checks that are days apart catch up.
    due = 1 if since is None else (since + timedelta(days=1) - _A_DAY) // timedelta(days=1)
    comparison, remarks = with_values(comparison) if due else (comparison, ())
    if not comparison.values:
        return Verdict(remarks=remarks), memory, rows

    def look(part: tuple[int, int] | None) -> Inspection:
        extent = Extent(ledger.settled_rows, ledger.settled, ledger.settled)
        own = replace(ledger, sketch=None, waiting=())
        return inspect(replace(comparison, part=part), own, replace(options, newer_run=None), extent)

    first = memory.part + memory.done
    parts = [(number % days, days) for number in range(first, first + due)] if due < days else []
    memory = SweepMemory(first + due - 1, now, done=True)
    if parts and not any(look(part).fresh[Kind.VALUES_ALTERED].rows for part in parts):
        swept = ", ".join(str(number + 1) for number, _ in parts)
        return Verdict(remarks=(f"Compared the values of slice {swept} of {days}.", *remarks)), memory, rows
    # What one slice holds, the others may too. One page tells of them all.
    seen = look(None)
    altered = seen.fresh[Kind.VALUES_ALTERED]
    seen = replace(seen, fresh={kind: Group() for kind in seen.fresh} | {Kind.VALUES_ALTERED: altered})
    if altered.rows:
        others = (loss for loss in ledger.losses if loss.kind is not Kind.VALUES_ALTERED)
        losses = (*others, *(loss for loss in losses_after(seen) if loss.kind is Kind.VALUES_ALTERED))
        ledger = replace(ledger, losses=losses, whole_until=None)
        rows = replace(rows, ledger=ledger, whole_at=None, mark=None, lost=rows.lost + altered.rows)
    findings = tuple(altered_findings(seen)) if altered.rows else ()
    if files := comparison.source_table.files:
        findings = tuple(with_files(findings, seen, files))
    return Verdict(findings, remarks=remarks), memory, rows
