"""Reconciliation by key, from start to verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.columns import FIRST_TICK, HOUR
from checks.findings import Kind, Severity, Verdict
from checks.hidden_rows import Rows
from checks.rows.comparison import Comparison, Side
from checks.rows.counter import Group, joined
from checks.rows.differences import LETTERS
from checks.rows.inspection import CompareOptions, Inspection, inspect
from checks.rows.proof import REMEMBERED, Ledger, Sighting, still_waiting, with_sighting
from checks.rows.reporting import row_findings, row_remarks
from checks.tables import Form, IsNull, Measure
from checks.watermarks import Extremes, future_line, judge_precision, judge_watermarks
from checks.wording import counted, moment

_UNKNOWN_LOWEST = -(2**63)


@dataclass(frozen=True)
class RowMemory:
    ledger: Ledger = field(default_factory=Ledger)
    # What the ledger's numbers mean. A change of key or watermark in the config voids them.
    basis: tuple[str, ...] = ()
    had_rows: bool = False
    compared_at: datetime | None = None  # The last full comparison,
    rows: int = 0  # its source rows,
    mark: int | None = None  # and W, if it found nothing amiss.
    whole_at: datetime | None = None  # Each row that the source held then has been seen at the destination.
    waiting: int = 0  # Differences that are inside their deadline.
    accepted: int = 0
    lost: int = 0
    deadline: datetime | None = None  # The earliest at which a waiting difference counts as lost.
    look_again_at: datetime | None = None  # When a full comparison could next settle something.


@dataclass(frozen=True)
class Reconciled:
    verdict: Verdict
    memory: RowMemory
    rows: int  # The source rows that were compared.
    whole: Inspection | None = None  # Where that was all of them.


def reconcile(comparison: Comparison, memory: RowMemory, options: CompareOptions) -> Reconciled:
    """The full comparison."""
    memory = applicable(memory, comparison)
    return conclude(inspect(comparison, memory.ledger, options), memory, options)


def conclude(seen: Inspection, memory: RowMemory, options: CompareOptions) -> Reconciled:
    """The verdict on a look at every row."""
    comparison = seen.comparison
    rows = Rows(seen.source.rows, seen.destination.rows, bool(memory.rows))
    if memory.had_rows and (hidden := rows.hidden(comparison.spec)):
        raise hidden
    findings = tuple(row_findings(seen, options.now))
    ledger, whole_until = next_ledger(memory.ledger, seen, options.now)
    failing = any(finding.severity is Severity.FAILING for finding in findings)
    covers = LETTERS.keys() - (set() if comparison.values else {Kind.VALUES_ALTERED})
    if _is_reloading(memory.ledger, seen):
        covers = set()
    verdict = Verdict(
        findings,
        frozenset(
            covers | {Kind.COUNT_GAP, Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL, Kind.WATERMARK_PRECISION}
        ),
        tuple(row_remarks(seen)),
        None if failing else whole_until,
    )
    amiss = failing or any(sighting.fingerprints for sighting in ledger.waiting)
    memory = replace(
        memory,
        ledger=ledger,
        had_rows=memory.had_rows or rows.are_expected_again,
        compared_at=options.now,
        rows=seen.source.rows,
        mark=None if amiss or _has_jumped(seen, options.now) else seen.proof.mark,
        whole_at=memory.whole_at if failing or _in_doubt(seen) else options.now,
    )
    return Reconciled(verdict + _watermarks(seen, options.now), memory, seen.source.rows, seen)


def reconcile_recent(comparison: Comparison, memory: RowMemory, options: CompareOptions) -> Reconciled:
    """Compare only the rows above what the last full comparison proved, unless anything is amiss."""
    memory = applicable(memory, comparison)
    if memory.mark is None or memory.compared_at is None or comparison.watermark is None:
        return reconcile(comparison, memory, options)
    due = memory.compared_at + options.full_every
    if options.now >= due or _null_watermarks_differ(comparison):
        return reconcile(comparison, memory, options)
    # The overlap takes in transactions that were open during the last full comparison.
    overlap = (
        max(HOUR, comparison.watermark.source.column.type.unit)
        if comparison.watermark.form is Form.INSTANT
        else 1
    )
    after = max(memory.mark - overlap, FIRST_TICK if overlap > 1 else _UNKNOWN_LOWEST)
    seen = inspect(replace(comparison, after=after), memory.ledger, options)
    fell = seen.proof.mark is None or seen.proof.mark < memory.mark
    differs = _in_doubt(seen) or any(seen.proved[kind].rows for kind in _kinds_that_matter(seen))
    if fell or differs or _has_jumped(seen, options.now) or not seen.source.rows:
        return reconcile(comparison, memory, options)
    remark = (
        f"Compared only the newest {counted(seen.source.rows)}. The whole table, then of "
        f"{counted(memory.rows)}, was last compared at {moment(memory.compared_at)}, "
        f"and is due again at {moment(due)}."
    )
    ledger, _ = next_ledger(memory.ledger, seen, options.now)
    verdict = Verdict(_watermarks(seen, options.now).findings, remarks=(remark, *row_remarks(seen)))
    return Reconciled(verdict, replace(memory, ledger=ledger), seen.source.rows)


def _has_jumped(seen: Inspection, now: datetime) -> bool:
    """With W in the future every new row lands behind it, where a repeat check does not look."""
    comparison, mark = seen.comparison, seen.proof.mark
    if comparison.watermark is None or mark is None:
        return False
    future = future_line(comparison.watermark.source, comparison.spec.source_timezone, now)
    return future is not None and mark > future


def _null_watermarks_differ(comparison: Comparison) -> bool:
    """A new row without a watermark is not among the newest."""

    def nulls(side: Side) -> int:
        stamp = side.view.watermark
        if stamp is None or not stamp.column.nullable:
            return 0
        return int(side.table.measure(Measure("count"), where=(*side.view.where, IsNull(stamp.column)))[0])

    return (rows := nulls(comparison.source)) > 0 and rows != nulls(comparison.destination)


def next_ledger(ledger: Ledger, seen: Inspection, now: datetime) -> tuple[Ledger, datetime | None]:
    """What to remember, and the latest time whose waiting rows have all arrived since."""
    kinds, mark = _kinds_that_matter(seen), seen.proof.mark
    pending = joined(seen.unproved[kind] for kind in kinds)
    proved = joined(seen.proved[kind] for kind in kinds)
    unproved = _fingerprints([seen.unproved[kind] for kind in kinds])
    overflowed = pending.overflowed or len(pending.kept) > len(unproved)
    # Altered values that this comparison did not look for stay as they were.
    unseen = frozenset(
        fingerprint
        for sighting in (*ledger.waiting, *filter(None, [ledger.lost]))
        for fingerprint in sighting.fingerprints
        if fingerprint[0] == LETTERS[Kind.VALUES_ALTERED] and not seen.comparison.values
    )
    waiting = seen.waiting
    lowest = [
        pending.lowest,
        (_UNKNOWN_LOWEST if waiting.lowest is None else waiting.lowest) if waiting.rows else None,
    ]
    floor = min((stamp for stamp in lowest if stamp is not None), default=None)
    left, arrived = [], None
    for sighting in ledger.waiting:
        known = sighting.fingerprints if overflowed else unproved | unseen
        if rest := still_waiting(sighting, known, floor, mark):
            # Once all can be remembered, what is left of a sample stands only for itself.
            left.append(replace(rest, overflowed=rest.overflowed and overflowed))
        elif not left:
            arrived = sighting.since
    rows = seen.destination.rows
    new = Sighting(now, mark, waiting.highest, unproved, overflowed, rows, seen.ended_at)
    sightings = with_sighting(left, new)
    lost_prints = _fingerprints([seen.proved[kind] for kind in kinds])
    lost_prints |= unseen & ledger.lost.fingerprints if ledger.lost else frozenset()
    lost = None
    if lost_prints:
        since = min([now, *(s.since for s in seen.proof.due if s.fingerprints & lost_prints)])
        sampled = proved.overflowed or len(proved.kept) > REMEMBERED
        lost = Sighting(since, mark, proved.highest, lost_prints, sampled, rows)
    if ledger.lost and _is_reloading(ledger, seen):
        hidden = sorted(_hideable(ledger.lost) - lost_prints)[: max(REMEMBERED - len(lost_prints), 0)]
        lost = replace(lost or ledger.lost, fingerprints=lost_prints.union(hidden), rows=ledger.lost.rows)
    whole_until = arrived if sightings else now
    return Ledger(sightings, lost, (None if lost else whole_until) or ledger.whole_until), whole_until


def _hideable(lost: Sighting) -> set[str]:
    return {fingerprint for fingerprint in lost.fingerprints if fingerprint[0] != LETTERS[Kind.ROWS_MISSING]}


def _is_reloading(ledger: Ledger, seen: Inspection) -> bool:
    """A half-loaded table hides its stale and surplus rows. That is no recovery yet."""
    lost, absent = ledger.lost, seen.unproved[Kind.ROWS_MISSING]
    if lost is None or not _hideable(lost):
        return False
    if not seen.destination.rows:
        return bool(lost.rows and seen.source.rows)
    were_there = absent.rows and (absent.lowest is None or lost.mark is None or absent.lowest <= lost.mark)
    return bool(were_there) and seen.proof.is_rewritten(lost)


def applicable(memory: RowMemory, comparison: Comparison) -> RowMemory:
    basis = tuple(f"{pair.name} {pair.form.name}" for pair in (*comparison.key, comparison.watermark) if pair)
    return (
        memory
        if memory.basis == basis
        else RowMemory(basis=basis, had_rows=memory.had_rows, rows=memory.rows)
    )


def _kinds_that_matter(seen: Inspection) -> list[Kind]:
    return [kind for kind in LETTERS if kind is not Kind.ROWS_EXTRA or seen.comparison.spec.mirrors_deletes]


def _in_doubt(seen: Inspection) -> bool:
    return any(seen.unproved[kind].rows for kind in _kinds_that_matter(seen))


def _fingerprints(groups: Sequence[Group]) -> frozenset[str]:
    """The smallest kind first, so that a flood of one kind crowds out no other."""
    found: set[str] = set()
    for place, group in enumerate(sorted(groups, key=lambda group: len(group.kept))):
        share = (REMEMBERED - len(found)) // (len(groups) - place)
        found.update(difference.identity for difference in group.kept[:share])
    return frozenset(found)


def _watermarks(seen: Inspection, now: datetime) -> Verdict:
    comparison = seen.comparison
    if comparison.watermark is None:
        return Verdict()
    source = comparison.source
    extremes = Extremes(seen.source.highest, seen.destination.highest, seen.source.null_watermarks)
    whole = replace(comparison.watermark.source, unit=1)
    verdict = judge_watermarks(comparison.spec, source.table, whole, extremes, now, source.view.key)
    return verdict + judge_precision(comparison.spec, comparison.watermark)
