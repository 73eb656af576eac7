"""The repeat check: the newest rows, then signs, then a count, and the full comparison if any is amiss."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from checks.columns import FIRST_TICK, HOUR
from checks.findings import Verdict
from checks.rows.bookkeeping import after_recent_look, next_deadline
from checks.rows.comparison import Comparison, Side
from checks.rows.inspection import CompareOptions, Inspection, inspect
from checks.rows.reconciliation import (
    Reconciled,
    RowMemory,
    applicable,
    has_jumped,
    reconcile,
    watermark_verdict,
)
from checks.rows.reporting import row_remarks
from checks.rows.signs import has_changed_behind, has_shrunk, is_usable, read_meter
from checks.rows.tally import ALWAYS_COUNTED, Tally, absent_rows, count_gap, meters
from checks.tables import Form, IsNull, Measure, Versions
from checks.wording import counted, moment

_LOWEST = -(2**63)


class _Amiss(NamedTuple):
    """Why it takes the full comparison."""

    reason: str
    may_be_deletes: bool = False


def reconcile_recent(
    comparison: Comparison, memory: RowMemory, options: CompareOptions, *, may_escalate: bool = True
) -> Reconciled:
    """Without `may_escalate` it reads only the newest rows, and asks for anything more to be done later."""
    memory = applicable(memory, comparison, options)
    look = _look(comparison, memory, options, may_escalate)
    if isinstance(look, Reconciled):
        return look
    if not may_escalate:
        remark = f"{look.reason} The whole table will be compared once the connection's budget allows."
        again = min(options.now, memory.look_again_at or options.now)
        return Reconciled(Verdict(remarks=(remark,)), replace(memory, look_again_at=again), 0)
    done = reconcile(comparison, memory, options)
    if look.may_be_deletes and (tally := done.memory.tally):
        return replace(done, memory=replace(done.memory, tally=replace(tally, often_deletes=True)))
    return done


def _look(
    comparison: Comparison, memory: RowMemory, options: CompareOptions, may_count: bool
) -> Reconciled | _Amiss:
    now, mark, before = options.now, memory.mark, memory.tally
    if mark is None or before is None or memory.compared_at is None or comparison.watermark is None:
        return _Amiss("No rows were compared: there is no clean comparison to go on from.")
    due = min(filter(None, (memory.compared_at + options.full_every, memory.look_again_at)))
    if not memory.compared_at <= now < due:
        return _Amiss("No rows were compared: a full comparison is due.")
    if _null_watermarks_differ(comparison):
        return _Amiss("The two sides differ in their rows without a watermark.")
    tally = replace(
        before,
        source=read_meter(comparison.source, before.source),
        destination=read_meter(comparison.destination, before.destination),
    )
    after = _lower_edge(comparison, mark, before, tally)
    seen = inspect(replace(comparison, after=after), memory.ledger, options)
    if seen.proof.mark is None or seen.proof.mark < mark or _differs(seen, now):
        return _Amiss("Something is amiss among the newest rows.")
    has_sign = _has_sign(seen, tally)
    is_blind = not (
        tally.source and tally.destination and is_usable(tally.source, tally.destination, memory.rows)
    )
    if has_sign and not may_count:
        return _Amiss("There is a sign of a change among the older rows.")
    if not (has_sign or is_blind):
        older = "Nothing hints at a change among the older ones."
    elif not may_count:
        older = "The older ones were not counted: the connection's budget is spent."
    elif isinstance(recounted := _recounted(seen, tally, memory.rows), _Amiss):
        return recounted
    else:
        tally, older = recounted, "The older ones were only counted."
    remark = (
        f"Compared only the newest {counted(seen.source.rows)}. {older} The whole table, then of "
        f"{counted(memory.rows)}, was last compared at {moment(memory.compared_at)}, "
        f"and is due again at {moment(due)}."
    )
    ledger = after_recent_look(seen)
    deadline = next_deadline(ledger, seen)
    memory = replace(
        memory,
        ledger=ledger,
        mark=seen.proof.mark,
        tally=tally,
        whole_at=ledger.whole_until,
        waiting=seen.pending.rows + seen.waiting.rows,
        deadline=deadline,
        look_again_at=deadline,
    )
    verdict = Verdict(watermark_verdict(seen, now).findings, remarks=(remark, *row_remarks(seen, None)))
    return Reconciled(verdict, memory, seen.source.rows)


def _lower_edge(comparison: Comparison, mark: int, before: Tally, tally: Tally) -> int:
    """An overlap takes in late commits. A counter of writes that are all explained makes it needless."""
    pair, source = comparison.watermark, tally.source
    assert pair
    is_time = pair.form is Form.INSTANT
    step = pair.source.column.type.unit if is_time else 1
    overlap = max(HOUR, step) if is_time else 1
    if source is None or not source.counts_writes:
        edge = mark - overlap
    elif source.was_reset or source.lagged > 1 or has_changed_behind(source, mirrors_deletes=False):
        edge = tally.mark - overlap  # The counter may have lagged over several looks.
    elif tally.destination and before.destination and tally.destination.top > before.destination.top:
        edge = mark
    else:
        edge = mark - max(step, pair.tolerance)  # The rows at W vouch for it.
    return max(edge, FIRST_TICK if is_time else _LOWEST)


def _differs(seen: Inspection, now: datetime) -> bool:
    return (
        any(group.rows for group in seen.proved.values())
        or not all(map(seen.proof.is_above, seen.pending.kept))
        or seen.comparison.has_unread_files
        or has_jumped(seen, now)
        or not seen.source.rows
    )


def _has_sign(seen: Inspection, tally: Tally) -> bool:
    comparison, source, new_keys = seen.comparison, tally.source, None
    if source and has_changed_behind(source, mirrors_deletes=comparison.spec.mirrors_deletes):
        return True
    if source is None or source.was_reset or tally.destination is None:
        return False
    if comparison.versions is Versions.ALL_SURPLUS:
        new_keys = source.inserted + tally.absent - absent_rows(seen)
    return has_shrunk(tally.destination, new_keys)


def _recounted(seen: Inspection, tally: Tally, rows: int) -> Tally | _Amiss:
    """A tally that starts afresh, so that a false sign is not met again."""
    comparison, source = seen.comparison, tally.source
    has_counters = rows > ALWAYS_COUNTED
    activities = (
        source.last if source else comparison.source_table.activity() if has_counters else None,
        comparison.destination_table.activity() if has_counters else None,
    )
    gap, mirrors = count_gap(seen), comparison.spec.mirrors_deletes
    disagrees = "The two sides' counts disagree."
    if gap.least > tally.gap or (mirrors and gap.most < tally.gap):
        return _Amiss(disagrees)
    # Deletes that are not copied do no harm, but each hides a missing row from the count.
    deleted = source.deleted if source and not (mirrors or source.was_reset) else 0
    expected = min(tally.gap, gap.most) if tally.often_deletes else tally.gap - deleted
    if not gap.least <= expected <= gap.most:
        return _Amiss(disagrees, may_be_deletes=True)
    if gap.least != expected:  # It agrees only within its range, so the sign stands.
        return tally
    assert seen.proof.mark is not None
    return Tally(expected, seen.proof.mark, absent_rows(seen), *meters(seen, activities), tally.often_deletes)


def _null_watermarks_differ(comparison: Comparison) -> bool:
    """A new row without a watermark is not among the newest."""

    def nulls(side: Side) -> int:
        stamp = side.view.watermark
        if stamp is None or not stamp.column.nullable:
            return 0
        return int(side.table.measure(Measure("count"), where=(*side.view.where, IsNull(stamp.column)))[0])

    return (rows := nulls(comparison.source)) > 0 and rows != nulls(comparison.destination)
