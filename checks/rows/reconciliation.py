"""Reconciliation by key, from start to verdict."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.columns import FIRST_TICK, HOUR
from checks.findings import Finding, Kind, Severity, Verdict
from checks.hidden_rows import Rows
from checks.jobs import Write
from checks.rows.bookkeeping import after_full_look, after_recent_look, next_deadline, with_untraced
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison, Side
from checks.rows.differences import LETTERS
from checks.rows.edits import carried_over
from checks.rows.file_findings import unread_findings, with_files
from checks.rows.inspection import CompareOptions, Inspection, inspect
from checks.rows.ledger import Ledger
from checks.rows.losses import from_findings, key_basis, watermark_basis
from checks.rows.recipe import is_recipe
from checks.rows.reloads import Excuse
from checks.rows.reporting import row_findings, row_remarks
from checks.rows.retention import Purge, find_purge, find_restart
from checks.rows.snapshots import judge_snapshots, snapshot_findings
from checks.rows.values import with_values
from checks.tables import Form, IsNull, Measure, Versions
from checks.watermarks import Extremes, future_line, judge_precision, judge_watermarks
from checks.wording import counted, moment

# Up to this many rows, every full comparison takes in the values. A larger table has them swept.
SMALL = 100_000
_LOWEST = -(2**63)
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
    mark: int | None = None  # and W, if it found nothing amiss.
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
    done = conclude(inspect(comparison, memory.ledger, options), memory, options.now)
    return replace(done, verdict=done.verdict + Verdict(remarks=remarks))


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
    return memory.rows <= SMALL if memory.rows else not side.table.has_more_rows_than(SMALL, side.view.where)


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
    changes = ledger.snapshots.changes.values() if ledger.snapshots else ()
    due = [at for change in changes if (at := change.since + spec.grace) > now]
    waiting += len(due)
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
        declared=seen.followed.declared,
    )
    amiss = (
        failing or excuse or not all(map(seen.proof.is_above, seen.pending.kept)) or _has_jumped(seen, now)
    )
    memory = replace(
        memory,
        ledger=ledger,
        had_rows=memory.had_rows or rows.are_expected_again,
        compared_at=now,
        rows=seen.source.rows,
        mark=None if amiss or comparison.watermark is None else seen.proof.mark,
        whole_at=ledger.whole_until,
        waiting=max(waiting, bool(excuse)),
        accepted=seen.accepted_rows + sum(each.rows for each in seen.followed.accepted),
        lost=sum(finding.count or 0 for finding in failing),
        deadline=deadline,
        look_again_at=excuse.look_again_at(now) if excuse else deadline,
    )
    return Reconciled(verdict + _watermarks(seen, now), memory, seen.source.rows, seen)


def reconcile_recent(comparison: Comparison, memory: RowMemory, options: CompareOptions) -> Reconciled:
    """Compare only the rows above what the last full comparison proved, unless anything is amiss."""
    now, memory = options.now, applicable(memory, comparison, options)
    if memory.mark is None or memory.compared_at is None or comparison.watermark is None:
        return reconcile(comparison, memory, options)
    due = min(filter(None, (memory.compared_at + options.full_every, memory.look_again_at)))
    if not memory.compared_at <= now < due or _null_watermarks_differ(comparison):
        return reconcile(comparison, memory, options)
    # The overlap takes in transactions that were open during the last full comparison.
    is_time = comparison.watermark.form is Form.INSTANT
    overlap = max(HOUR, comparison.watermark.source.column.type.unit) if is_time else 1
    after = max(memory.mark - overlap, FIRST_TICK if is_time else _LOWEST)
    seen = inspect(replace(comparison, after=after), memory.ledger, options)
    fell = seen.proof.mark is None or seen.proof.mark < memory.mark
    differs = any(group.rows for group in seen.proved.values()) or not all(
        map(seen.proof.is_above, seen.pending.kept)
    )
    if fell or differs or comparison.has_unread_files or _has_jumped(seen, now) or not seen.source.rows:
        return reconcile(comparison, memory, options)
    remark = (
        f"Compared only the newest {counted(seen.source.rows)}. The whole table, then of "
        f"{counted(memory.rows)}, was last compared at {moment(memory.compared_at)}, "
        f"and is due again at {moment(due)}."
    )
    ledger = after_recent_look(seen)
    deadline = next_deadline(ledger, seen)
    memory = replace(
        memory,
        ledger=ledger,
        whole_at=ledger.whole_until,
        waiting=seen.pending.rows + seen.waiting.rows,
        deadline=deadline,
        look_again_at=deadline,
    )
    verdict = Verdict(_watermarks(seen, now).findings, remarks=(remark, *row_remarks(seen, None)))
    return Reconciled(verdict, memory, seen.source.rows)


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
        else find_purge(comparison, missing, source_rows=seen.source.rows, is_known=is_known)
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
    for own in snapshot_findings(seen, judged):
        # A key that is in no snapshot is in both counts.
        if not any(other.kind is own.kind and (other.count or 0) >= (own.count or 0) for other in findings):
            findings = [*(other for other in findings if other.kind is not own.kind), own]
    if judged.memory.short or judged.excuse:
        ledger = replace(ledger, whole_until=seen.proof.ledger.whole_until)
    elif changes := judged.memory.changes.values():
        claims = (ledger.whole_until, min(changes, key=lambda change: change.since).previous)
        ledger = replace(ledger, whole_until=min(filter(None, claims)) if all(claims) else None)
    return findings, replace(ledger, snapshots=judged.memory), judged.excuse


def _has_jumped(seen: Inspection, now: datetime) -> bool:
    """With W in the future every new row lands behind it, where a repeat check does not look."""
    comparison, top = seen.comparison, seen.destination.highest
    if comparison.watermark is None or top is None:
        return False
    future = future_line(comparison.watermark.source, comparison.spec.source_timezone, now)
    return future is not None and top > future


def _null_watermarks_differ(comparison: Comparison) -> bool:
    """A new row without a watermark is not among the newest."""

    def nulls(side: Side) -> int:
        stamp = side.view.watermark
        if stamp is None or not stamp.column.nullable:
            return 0
        return int(side.table.measure(Measure("count"), where=(*side.view.where, IsNull(stamp.column)))[0])

    return (rows := nulls(comparison.source)) > 0 and rows != nulls(comparison.destination)


def _watermarks(seen: Inspection, now: datetime) -> Verdict:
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
