"""Reconciliation by key, from start to verdict."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.findings import Finding, Kind, Severity, Verdict
from checks.hidden_rows import Rows
from checks.jobs import Write
from checks.rows.bookkeeping import after_full_look, next_deadline, with_untraced
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison
from checks.rows.differences import LETTERS
from checks.rows.edits import carried_over
from checks.rows.file_findings import unread_findings, with_files
from checks.rows.inspection import CompareOptions, Inspection, inspect
from checks.rows.landing_memory import with_updates
from checks.rows.ledger import Ledger
from checks.rows.losses import from_findings, key_basis, watermark_basis
from checks.rows.recipe import is_recipe
from checks.rows.reloads import Excuse, ahead_of
from checks.rows.reporting import row_findings, row_remarks
from checks.rows.retention import Purge, find_purge, find_restart
from checks.rows.snapshot_findings import with_snapshot_findings
from checks.rows.snapshots import has_let_go, judge_snapshots
from checks.rows.tally import ALWAYS_COUNTED, Activities, Tally, first_tally
from checks.rows.values import with_values
from checks.rows.waivers import open_changes
from checks.tables import Versions
from checks.watermarks import Extremes, future_line, judge_precision, judge_watermarks

# Up to this many rows, every full comparison takes in the values. A larger table has them swept.
SMALL = 100_000
_OF_WATERMARKS = {Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL, Kind.WATERMARK_PRECISION}


@dataclass(frozen=True)
class RowMemory:
    ledger: Ledger = field(default_factory=Ledger)
    # What the ledger's numbers mean. A change of key or watermark in the config voids all but its losses.
    basis: tuple[str, ...] = ()
    terms: str = ""  # The table's config at the last comparison. Format 1 has none.
    had_rows: bool = False
    compared_at: datetime | None = None  # The last full comparison,
    rows: int = 0  # its source rows,
    mark: int | None = None  # and W, if it found nothing amiss. A clean repeat check moves it on.
    tally: Tally | None = None  # What a repeat check holds its signs and counts against.
    values_at: datetime | None = None  # The last that took in every value.
    whole_at: datetime | None = None  # Each row that the source held then has been seen at the destination.
    waiting: int = 0  # Differences that are inside their deadline.
    accepted: int = 0
    lost: int = 0
    deadline: datetime | None = None  # The earliest at which a waiting difference counts as lost.
    look_again_at: datetime | None = None  # When a full comparison could next settle something.

    @property
    def key(self) -> tuple[str, ...]:
        """The columns by which rows were last matched."""
        parts = () if is_recipe(self.ledger.key) else self.ledger.key
        return tuple(part.rpartition(" ")[0] for part in parts)


@dataclass(frozen=True)
class Reconciled:
    verdict: Verdict
    memory: RowMemory
    rows: int  # The source rows that were compared.
    whole: Inspection | None = None  # Where that was all of them.


def reconcile(
    comparison: Comparison, memory: RowMemory, options: CompareOptions, *, values: bool = False
) -> Reconciled:
    """The full comparison. `values` asks for them, whatever the table's size."""
    memory, remarks = applicable(memory, comparison, options), tuple[str, ...]()
    if values or wants_values(comparison, memory):
        comparison, remarks = with_values(comparison)
        memory = replace(memory, values_at=options.now)
    # Before the scan, so that what is written during it is a sign.
    activities = _activities(comparison, memory.rows)
    seen = inspect(comparison, memory.ledger, options)
    done = conclude(seen, memory, options.now)
    memory = done.memory
    if memory.mark is not None:
        activities = activities or _activities(comparison, memory.rows) or (None, None)
        memory = replace(memory, tally=first_tally(seen, memory.mark, activities))
    return replace(done, verdict=done.verdict + Verdict(remarks=remarks), memory=memory)


def _activities(comparison: Comparison, rows: int) -> Activities | None:
    if rows <= ALWAYS_COUNTED or comparison.watermark is None:
        return None
    return comparison.source_table.activity(), comparison.destination_table.activity()


def wants_values(comparison: Comparison, memory: RowMemory) -> bool:
    ledger = memory.ledger
    if comparison.keyless:
        return True
    if ledger.lost and any(each[0] == LETTERS[Kind.VALUES_ALTERED] for each in ledger.lost.fingerprints):
        return True
    if any(loss.kind is Kind.VALUES_ALTERED and loss.unnamed for loss in ledger.losses):
        return True
    spec, side = comparison.spec, comparison.source
    if not spec.sweep_days or comparison.versions is Versions.SNAPSHOTS:
        return False
    if comparison.watermark is None:
        return True
    if memory.rows:
        return memory.rows <= SMALL
    seems_small = (side.table.estimated_rows or SMALL) <= SMALL // 2
    return seems_small or not side.table.has_more_rows_than(SMALL, side.view.where)


def conclude(seen: Inspection, memory: RowMemory, began: datetime) -> Reconciled:
    """The verdict on a look at every row."""
    comparison, spec, now = seen.comparison, seen.comparison.spec, seen.proof.evidence.now
    rows = Rows(seen.source.rows, seen.destination.rows, bool(memory.rows))
    hidden = rows.hidden(spec) if memory.had_rows and not comparison.source_table.files else None
    # A window can be empty while the table is not.
    if hidden and not (comparison.scope.source and comparison.source_table.has_more_rows_than(0)):
        raise hidden
    seen, purge = _explained(seen)
    ledger, excuse = after_full_look(seen, began), seen.excuse
    findings = list(row_findings(seen, purge))
    appends_loads = spec.write is Write.APPEND and spec.loads_in_full
    if appends_loads and ledger.sketch and not (excuse or comparison.has_unread_copies):
        findings, ledger, excuse = _with_snapshots(seen, findings, ledger)
    if files := comparison.source_table.files:
        findings = list(with_files(findings, seen, files))
    findings += unread_findings(seen)
    failing = [finding for finding in findings if finding.severity is Severity.FAILING]
    waiting = seen.pending.rows + seen.waiting.rows
    changes = open_changes(ledger.snapshots).values() if ledger.snapshots else ()
    waivers = ledger.snapshots.waivers.values() if ledger.snapshots else ()
    due = [at for change in changes if (at := change.since + spec.grace) > now]
    waiting += len(due)
    if ledger.landing and ledger.landing.deadline:
        waiting += ledger.landing.in_doubt
        due.append(ledger.landing.deadline)
    deadline = (
        excuse.until if excuse else min(filter(None, (next_deadline(ledger, seen), *due)), default=None)
    )
    # A count's gap is mended once no row is absent but those that are newer than any at the destination.
    is_level = not any(not seen.proof.is_above(each) for each in seen.unproved[Kind.ROWS_MISSING].kept)
    covers = (
        set()
        if excuse or comparison.has_unread_copies
        else LETTERS.keys() | ({Kind.COUNT_GAP} if is_level else set())
    )
    verdict = Verdict(
        tuple(findings),
        frozenset(covers | _OF_WATERMARKS),
        tuple(row_remarks(seen, excuse)),
        None if failing else ledger.whole_until,
        declared=seen.followed.declared or has_let_go(seen, ledger.snapshots),
    )
    written_off = (loss.waived_until for loss in ledger.losses if loss.untraced > loss.untraced_at(now))
    again = excuse.look_again_at(now) if excuse else ahead_of(deadline, spec, now)
    amiss = failing or excuse or not all(map(seen.proof.is_above, seen.pending.kept)) or has_jumped(seen, now)
    memory = replace(
        memory,
        ledger=ledger,
        had_rows=memory.had_rows or rows.are_expected_again,
        compared_at=now,
        rows=seen.source.rows,
        # Only a full comparison remembers what a file held.
        mark=None
        if amiss or comparison.watermark is None or (ledger.landing and ledger.landing.turns_over)
        else seen.proof.mark,
        tally=None,
        whole_at=ledger.whole_until,
        waiting=max(waiting, bool(excuse)),
        accepted=seen.accepted_rows + sum(each.rows for each in seen.followed.accepted) + len(waivers),
        lost=sum(finding.count or 0 for finding in failing),
        deadline=deadline,
        look_again_at=min(
            filter(None, (again, *written_off, *(waiver.until for waiver in waivers))), default=None
        ),
    )
    return Reconciled(verdict + watermark_verdict(seen, now), memory, seen.source.rows, seen)


def applicable(memory: RowMemory, comparison: Comparison, options: CompareOptions) -> RowMemory:
    """What still holds under the present config and clock."""
    key, watermark, terms = key_basis(comparison), watermark_basis(comparison), comparison.spec.terms
    basis, ledger = (*key, *filter(None, [watermark])), memory.ledger.as_of(options.now)
    if not ledger.key:  # A first look, or the first since format 1.
        losses = tuple(from_findings(comparison, options.told, options.now))
        ledger = replace(
            ledger,
            losses=losses,
            key=key,
            whole_until=None,
            settled=memory.mark,
            settled_at=memory.compared_at,
        )
    if memory.basis != basis:
        ledger = carried_over(comparison, ledger, options)
    elif memory.terms not in ("", terms):
        ledger = replace(
            ledger,
            whole_until=None,
            looked_at=None,
            waiting=tuple(replace(s, previous=None) for s in ledger.waiting),
        )
    mark = memory.mark if (memory.basis, memory.terms) == (basis, terms) else None
    return replace(memory, ledger=ledger, basis=basis, terms=terms, mark=mark)


def _explained(seen: Inspection) -> tuple[Inspection, Purge | None]:
    """With the causes that only the table as a whole shows."""
    seen, comparison = with_untraced(seen), seen.comparison
    altered, before = seen.proved[Kind.VALUES_ALTERED].rows, seen.proof.ledger.restarted_below
    seen = replace(
        seen, restarted_below=find_restart(comparison, seen.source, seen.destination, before, altered)
    )
    missing = seen.proved[Kind.ROWS_MISSING]
    is_known = any(each.cause == Cause.OLDEST_PURGED for each in missing.kept)
    purge = (
        None
        if seen.excuse
        else find_purge(
            comparison, missing, seen.proof.ledger.sketch, source_rows=seen.source.rows, is_known=is_known
        )
    )
    if purge:
        fresh = seen.fresh[Kind.ROWS_MISSING]
        fresh = replace(fresh, kept=[each._replace(cause=Cause.OLDEST_PURGED) for each in fresh.kept])
        seen = replace(seen, fresh=seen.fresh | {Kind.ROWS_MISSING: fresh})
    return seen, purge


def _with_snapshots(
    seen: Inspection, findings: list[Finding], ledger: Ledger
) -> tuple[list[Finding], Ledger, Excuse | None]:
    assert ledger.sketch
    judged = judge_snapshots(seen, ledger.sketch, ledger.snapshots)
    findings = with_snapshot_findings(findings, seen, judged)
    if judged.short or judged.excuse:
        ledger = replace(ledger, whole_until=seen.proof.ledger.whole_until)
    elif changes := open_changes(judged.memory).values():
        claims = (ledger.whole_until, min(changes, key=lambda change: change.since).previous)
        ledger = replace(ledger, whole_until=min(filter(None, claims)) if all(claims) else None)
    landing = ledger.landing and with_updates(ledger.landing, seen, judged.awaited)
    return findings, replace(ledger, snapshots=judged.memory, landing=landing), judged.excuse


def has_jumped(seen: Inspection, now: datetime) -> bool:
    """With W in the future every new row lands behind it, where a repeat check does not look."""
    comparison, top = seen.comparison, seen.destination.highest
    if comparison.watermark is None or top is None:
        return False
    future = future_line(comparison.watermark.source, comparison.spec.source_timezone, now)
    return future is not None and top > future


def watermark_verdict(seen: Inspection, now: datetime) -> Verdict:
    comparison = seen.comparison
    if comparison.watermark is None:
        return Verdict()
    source = comparison.source
    extremes = Extremes(seen.source.highest, seen.destination.highest, seen.source.null_watermarks)
    whole = replace(comparison.watermark.source, unit=1)
    key = () if comparison.keyless else source.view.key
    verdict = judge_watermarks(
        comparison.spec, source.table, whole, extremes, now, key, comparison.scope.source
    )
    return verdict + judge_precision(comparison.spec, comparison.watermark)
