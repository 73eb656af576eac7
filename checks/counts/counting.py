"""Counting both sides of a copy, with the rows that have had their chance apart from those that wait."""

from dataclasses import dataclass, replace
from datetime import datetime

from checks.columns import MICROSECOND, Family, find_column
from checks.freshness.last_write import as_stored
from checks.jobs import TableSpec, Write
from checks.pairing import Pair, named_column, watermark_field, watermark_pair
from checks.tables import Between, Condition, Field, Form, IsNull, IsTrue, Measure, Table
from checks.watermarks import Extremes
from checks.zone_shift import possible_shifts

_CURRENT_FLAG = "copyjob_is_current"


@dataclass(frozen=True)
class RowCounts:
    source: int
    destination: int  # Current versions only, where the table flags them.
    keeps_versions: bool  # The destination's count includes old versions or snapshots.
    watermark: Field | None = None
    extremes: Extremes | None = None
    reached: int | None = None  # The source's highest watermark that is not in the future.
    # The rest is known only where the destination has a watermark.
    line: int | None = None  # Source rows above this are waiting.
    short: int = 0  # The shortfall at or below the line.
    waiting: int = 0
    level: bool = True  # The source has no watermark above the destination's highest.


def count_rows(
    spec: TableSpec, source: Table, destination: Table, overdue: int | None, cap: int | None, now: datetime
) -> RowCounts:
    """Source rows count up to the destination's highest watermark, but at most `cap`; and up to `overdue`.

    The destination is read first, so that a run between the two reads cannot make it look short.
    """
    pair = watermark_pair(spec, source.columns, destination.columns)
    current = _current_rows(spec, destination)
    keeps_versions = spec.write in (Write.APPEND, Write.SCD2) and not current
    highest = [Measure("max", replace(pair.destination, unit=1))] if pair else []
    copied, *tops = destination.measure(Measure("count", where=current), *highest)
    if not spec.watermark:
        return RowCounts(source.measure(Measure("count"))[0], copied, keeps_versions)

    field = watermark_field(named_column(spec.watermark, source.columns, "watermark"))
    top = tops[0] if tops else None
    shift = min(possible_shifts(spec, pair, source, top)) if pair else 0
    top = None if top is None else top + shift
    line = _line(pair, top, overdue, cap) if pair and top is not None else None
    settled = copied
    if pair and line is not None and top is not None and line + pair.tolerance - 1 < top:
        later = Between(pair.destination, above=line + pair.tolerance - 1 - shift)
        rows, ahead = destination.measure(Measure("count"), Measure("count", where=(later,)), where=current)
        settled = rows - ahead

    present = as_stored(now, field.column, spec.source_timezone) if field.form is Form.INSTANT else None
    rows, nulls, source_top, reached, waiting = source.measure(
        Measure("count"),
        Measure("count", where=(IsNull(field.column),)),
        Measure("max", field),
        Measure("max", field, (Between(field, up_to=present),)),
        Measure("count", where=(Between(field, above=line),)),
    )
    counts = RowCounts(rows, copied, keeps_versions, field, Extremes(source_top, top, nulls), reached)
    if pair is None or top is None:
        return counts
    level = source_top is None or source_top < top + pair.tolerance
    return replace(counts, line=line, short=max(rows - waiting - settled, 0), waiting=waiting, level=level)


def _line(pair: Pair, top: int, overdue: int | None, cap: int | None) -> int:
    by_day = pair.source.column.type.family is Family.DATE
    # A run can end in the middle of a day or a second, so a coarse watermark's last step is still open.
    line = top - pair.tolerance if by_day or pair.tolerance > MICROSECOND else top + pair.tolerance - 1
    line = line if cap is None else min(line, cap)
    if overdue is None:
        return line
    return max(line, overdue - pair.tolerance if by_day else overdue)  # The job holds back the last day.


def _current_rows(spec: TableSpec, destination: Table) -> tuple[Condition, ...]:
    if spec.write is not Write.SCD2:
        return ()
    if spec.current_column:
        return (
            IsTrue(named_column(spec.current_column, destination.columns, "current_column", "destination")),
        )
    flag = find_column(_CURRENT_FLAG, destination.columns)
    return (IsTrue(flag),) if flag else ()
