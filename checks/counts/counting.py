"""Counting both sides of a copy, with the rows that have had their chance apart from those that wait."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from checks.bound import job_bound
from checks.columns import MICROSECOND
from checks.jobs import TableSpec, Write
from checks.pairing import Pair, named_column, watermark_field, watermark_pair
from checks.scope import RowScope, row_scope
from checks.tables import Between, Field, Form, IsNull, Measure, Table
from checks.wall_clocks import as_stored
from checks.watermarks import Extremes
from checks.zone_shift import possible_shifts

Span = tuple[int | None, int | None]  # Above one watermark and up to another, as the destination holds them.


@dataclass(frozen=True)
class RowCounts:
    source: int
    destination: int  # In scope, and no older than the source's oldest row.
    scope: RowScope
    keeps_versions: bool  # The destination's count includes old versions or snapshots.
    watermark: Field | None = None
    extremes: Extremes | None = None
    reached: int | None = None  # The source's highest watermark that is not in the future.
    # The rest is known only where the destination has a watermark.
    older: int = 0  # The destination's rows from before the source's oldest.
    passed: int | None = None  # The line that its highest watermark would give.
    line: int | None = None  # Source rows above this are waiting.
    span: Span | None = None  # From the source's oldest row to the line.
    short: int = 0  # The shortfall in that span,
    unsettled: int = 0  # and up to `passed`, where the line is lower.
    waiting: int = 0
    level: bool = True  # The source has no watermark above the destination's highest.

    @property
    def kept(self) -> int:
        return self.destination + self.older


def count_rows(
    spec: TableSpec,
    source: Table,
    destination: Table,
    now: datetime,
    overdue: int | None = None,
    settled: int | None = None,
    is_complete: Callable[[int], bool] = lambda _: True,
) -> RowCounts:
    """Source rows count up to `overdue` and `settled`, and up to the job's bound or W.

    Not to that where `is_complete`, given the destination's count, cannot rule out a half-written run.
    The destination is read first, so that a run between the two reads cannot make it look short.
    """
    scope = row_scope(spec, source, destination, now)
    keeps_versions = spec.write in (Write.APPEND, Write.SCD2) and not scope.marks_current
    pair = watermark_pair(spec, source.columns, destination.columns)
    bound = job_bound(spec, source, destination) if pair else None
    extremes = [Measure(end, replace(pair.destination, unit=1)) for end in ("min", "max")] if pair else []
    copied, *ends = destination.measure(Measure("count"), *extremes, where=scope.destination)
    if not spec.watermark:
        return RowCounts(
            source.measure(Measure("count"), where=scope.source)[0], copied, scope, keeps_versions
        )

    field = (
        replace(pair.source, unit=1)
        if pair
        else watermark_field(named_column(spec.watermark, source.columns, "watermark"))
    )
    bottom, top = ends or (None, None)
    shifts = possible_shifts(spec, pair, source, top) if pair else [0]
    top = None if top is None else top + min(shifts)
    passed = line = up_to = None
    below_line = copied
    if pair and top is not None:
        passed = _passed(pair, bound.mark if bound else top)
        if overdue is not None and pair.source.column.holds_days:
            overdue -= pair.tolerance  # The job holds back the last day.
        lines = (passed if is_complete(copied) else None, settled, overdue)
        line = max((each for each in lines if each is not None), default=None)
    if pair and top is not None and line is not None:
        up_to = line + pair.tolerance - 1 - min(shifts)
        if line + pair.tolerance - 1 < top:
            later = Measure("count", where=(Between(pair.destination, above=up_to),))
            rows, ahead = destination.measure(Measure("count"), later, where=scope.destination)
            below_line = rows - ahead

    present = as_stored(now, field.column, spec.source_timezone) if field.form is Form.INSTANT else None
    rows, nulls, oldest, source_top, reached, waiting, unpassed = source.measure(
        Measure("count"),
        Measure("count", where=(IsNull(field.column),)),
        Measure("min", field),
        Measure("max", field),
        Measure("max", field, (Between(field, up_to=present),)),
        Measure("count", where=(Between(field, above=line),)),
        Measure("count", where=(Between(field, above=passed),)),
        where=scope.source,
    )
    counts = RowCounts(rows, copied, scope, keeps_versions, field, Extremes(source_top, top, nulls), reached)
    if pair is None or top is None:
        return counts
    floor, older, older_below_line = None if oldest is None else oldest - pair.tolerance - max(shifts), 0, 0
    if floor is not None and bottom <= floor:
        older, older_below_line = destination.measure(
            Measure("count"),
            Measure("count", where=(Between(pair.destination, up_to=up_to),)),
            where=[*scope.destination, Between(pair.destination, up_to=floor)],
        )
    level = source_top is None or source_top < top + pair.tolerance
    unsettled = max(rows - unpassed - copied + older, 0) if line is None or line < (passed or 0) else 0
    counts = replace(
        counts, destination=copied - older, older=older, passed=passed, unsettled=unsettled, level=level
    )
    if line is None:
        return counts
    short = max(rows - waiting - below_line + older_below_line, 0)
    if passed is not None and line < passed and not short and rows - unpassed == counts.destination:
        line, waiting, up_to = (
            passed,
            unpassed,
            passed + pair.tolerance - 1 - min(shifts),
        )  # Nothing is amiss.
    return replace(counts, line=line, span=(floor, up_to), short=short, waiting=waiting)


def copies_within(spec: TableSpec, source: Table, destination: Table, scope: RowScope, span: Span) -> int:
    """The destination's rows in the span, and those with no watermark."""
    pair = watermark_pair(spec, source.columns, destination.columns)
    tests = (Between(pair.destination, *span), IsNull(pair.destination.column)) if pair else ()
    measures = [Measure("count", where=(test,)) for test in tests] or [Measure("count")]
    return sum(destination.measure(*measures, where=scope.destination))


def _passed(pair: Pair, top: int) -> int:
    """A run can end in the middle of a day or a second, so a coarse watermark's last step is still open."""
    is_coarse = pair.source.column.holds_days or pair.tolerance > MICROSECOND
    return top - pair.tolerance if is_coarse else top + pair.tolerance - 1
