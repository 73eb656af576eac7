"""A reconciliation that is too long for one sitting: slice by slice, with one verdict at the end.

A key is in the same slice on both sides, so the slices' counts add up exactly. Each slice is judged against
the whole destination's highest watermark, and against the same ledger.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.findings import Kind
from checks.rows.calibration import calibrated, has_times
from checks.rows.comparison import Comparison
from checks.rows.counter import Group, KeyOrder, joined
from checks.rows.inspection import CompareOptions, Extent, Inspection, inspect
from checks.rows.reconciliation import Reconciled, RowMemory, applicable, conclude, wants_values
from checks.rows.search import Waiting
from checks.rows.stand_in import bound_mark, read_bound, stand_in
from checks.rows.survey import Survey
from checks.rows.values import with_values
from checks.tables import Buckets, Checksum, Measure

# Of each kind, between sittings. As in any comparison, those that are kept stand for the rest.
_KEPT = 1_000
# After a longer pause, what the first slices found may have been mended.
_LONGEST_PAUSE = timedelta(days=1)


@dataclass(frozen=True)
class Sliced:
    """How finely a table is sliced, and the sum of the slices that are done."""

    of: int = 1
    done: int = 0
    basis: tuple[str, ...] = ()
    began: datetime | None = None
    paused: datetime | None = None
    source: Checksum = Checksum(0, 0)  # noqa: RUF009  # It is a tuple.
    waiting: Waiting = field(default_factory=Waiting)
    moved: bool = False
    proved: dict[Kind, Group] = field(default_factory=dict)
    unproved: dict[Kind, Group] = field(default_factory=dict)
    accepted_rows: int = 0
    destination_rows: int = 0


def compare_slice(
    comparison: Comparison, sliced: Sliced, memory: RowMemory, options: CompareOptions
) -> tuple[Sliced, Reconciled | None]:
    """Compares the next slice. After the last it gives the verdict, and a blank for the next time."""
    memory, now = applicable(memory, comparison, options), options.now
    basis = (*memory.basis, memory.terms)
    if sliced.basis != basis or sliced.paused is None or abs(now - sliced.paused) > _LONGEST_PAUSE:
        sliced = Sliced(sliced.of, basis=basis, began=now)
    if wants_values(comparison, memory):
        comparison, memory = with_values(comparison)[0], replace(memory, values_at=now)
    if has_times(comparison):
        comparison = calibrated(comparison)
    whole = _extent(comparison)
    seen = inspect(replace(comparison, part=(sliced.done, sliced.of)), memory.ledger, options, whole)
    if not seen.excuse:
        sliced = _with(sliced, seen, now)
        if sliced.done < sliced.of:
            return sliced, None
    total = replace(
        seen,
        comparison=replace(seen.comparison, part=None),
        survey=None,
        source=sliced.source._replace(rows=memory.rows) if seen.excuse else sliced.source,
        destination=Checksum(sliced.destination_rows or whole.rows, 0, whole.top),
    )
    if not seen.excuse:
        total = replace(
            total,
            waiting=sliced.waiting,
            moved=sliced.moved,
            met=None,
            fresh=sliced.proved,
            unproved=sliced.unproved,
            accepted_rows=sliced.accepted_rows,
        )
    done = conclude(total, memory, sliced.began or now)
    # No single watermark was proved.
    return Sliced(sliced.of), Reconciled(done.verdict, replace(done.memory, mark=None), done.rows)


def _extent(comparison: Comparison) -> Extent:
    side, bound = comparison.destination, read_bound(comparison)
    highest = [Measure("max", replace(side.view.watermark, unit=1))] if side.view.watermark else []
    rows, *tops = side.table.measure(Measure("count"), *highest, where=side.view.where)
    top = tops[0] if tops else None
    if bound:
        return Extent(rows, top, bound_mark(comparison, bound), is_bound=True)
    return Extent(rows, top, stand_in(comparison, top, None, Survey(Buckets(), {}, {})))


def _with(sliced: Sliced, seen: Inspection, now: datetime) -> Sliced:
    before, source = sliced.source, seen.source
    return replace(
        sliced,
        done=sliced.done + 1,
        paused=now,
        source=Checksum(
            rows=before.rows + source.rows,
            hashes=0,
            highest=_highest(before.highest, source.highest),
            null_watermarks=before.null_watermarks + source.null_watermarks,
        ),
        destination_rows=sliced.destination_rows + seen.destination.rows,
        waiting=Waiting(
            sliced.waiting.rows + seen.waiting.rows, _highest(sliced.waiting.highest, seen.waiting.highest)
        ),
        moved=sliced.moved or seen.moved,
        proved=_both(sliced.proved, seen.fresh, seen.comparison.key_order),
        unproved=_both(sliced.unproved, seen.unproved, seen.comparison.key_order),
        accepted_rows=sliced.accepted_rows + seen.accepted_rows,
    )


def _both(before: dict[Kind, Group], found: dict[Kind, Group], order: KeyOrder) -> dict[Kind, Group]:
    groups = {kind: joined([before.get(kind, Group()), group]) for kind, group in found.items()}
    for group in groups.values():
        group.keep_first(_KEPT, order)
    return groups


def _highest(*stamps: int | None) -> int | None:
    return max((stamp for stamp in stamps if stamp is not None), default=None)
