"""Since when a source has held changes that its destination lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from checks.bound import job_bound
from checks.columns import Family
from checks.freshness.copied_mark import copied_mark
from checks.freshness.last_write import CLOCK_SKEW
from checks.jobs import TableSpec, Write
from checks.pairing import Pair, named_column, watermark_field, watermark_pair
from checks.runs import Run
from checks.scope import RowScope, row_scope
from checks.tables import Between, Condition, Field, Form, Measure, Table
from checks.wall_clocks import as_instant, as_stored
from checks.zone_shift import possible_shifts

_MARKS_KEPT = 64

Mark = tuple[datetime, int]  # A look, and the watermark or count that the source had reached then.


@dataclass(frozen=True)
class Backlog:
    since: datetime | None = None  # None where nothing waits.
    # Where the watermarks cannot be compared: the source's count and highest one after the last write.
    rows: int | None = None
    highest: int | None = None
    watermark: str | None = None  # The column that the rest speaks of.
    looked_at: datetime | None = None
    marks: tuple[Mark, ...] = ()  # Those that the destination has yet to reach, oldest first.
    cleared_at: datetime | None = None  # The latest look whose mark it has reached.
    copied: int | None = None  # The destination's highest watermark that came from the job.

    def as_of(self, now: datetime, watermark: str | None) -> "Backlog":
        """Without what was seen of another column, or by a clock that ran ahead."""
        if self.looked_at and self.watermark != watermark:
            return Backlog(self.since and min(self.since, now))
        if (self.looked_at or self.since or now) <= now:
            return self
        marks = tuple(mark for mark in self.marks if mark[0] <= now)
        return Backlog(self.since and min(self.since, now), marks=marks)


@dataclass(frozen=True)
class Writes:
    """What is known of the destination's writes, whoever made them."""

    last: datetime | None
    is_new: bool  # Since the last look.
    run: Run | None  # The job's latest successful run that wrote rows.


def find_backlog(
    spec: TableSpec, source: Table, destination: Table, before: Backlog, writes: Writes, now: datetime
) -> Backlog:
    scope = row_scope(spec, source, destination, now)
    if pair := watermark_pair(spec, source.columns, destination.columns):
        backlog = _by_watermark(spec, pair, scope, (source, destination), before, writes, now)
    else:
        backlog = _by_count(spec, scope, (source, destination), before, writes, now)
    return replace(backlog, watermark=spec.watermark, looked_at=now)


def _by_watermark(
    spec: TableSpec,
    pair: Pair,
    scope: RowScope,
    sides: tuple[Table, Table],
    before: Backlog,
    writes: Writes,
    now: datetime,
) -> Backlog:
    source, destination = sides
    field, copy = replace(pair.source, unit=1), replace(pair.destination, unit=1)
    present = copy_present = None
    if pair.form is Form.INSTANT:
        present = as_stored(now + CLOCK_SKEW, field.column, spec.source_timezone)
        # The copy's times are as the source spelt them, or converted to the destination's own clock.
        copy_present = max(present, as_stored(now + CLOCK_SKEW, copy.column, spec.destination_timezone))
    bound = job_bound(spec, source, destination)
    # One future-dated row stops the job, so what follows it is held against the present's highest.
    top, top_ever = _tops(destination, copy, copy_present, [bound.written] if bound else [])
    copied = top
    if top is not None and top != before.copied and not bound:
        copied = copied_mark(spec, pair, source, destination, top)
        if before.copied is not None and copied < before.copied < top:
            copied = before.copied  # Another writer has stamped the job's last row anew.
    margin = max(possible_shifts(spec, pair, source, copied)) + pair.tolerance - 1
    above, above_top, above_all = (
        None if mark is None else mark + margin for mark in (copied, top, top_ever)
    )
    if bound and (present is None or bound.mark <= present):
        above, above_top, above_all = (
            bound.mark if mark is None else max(mark, bound.mark) for mark in (above, above_top, above_all)
        )
    oldest, newest, highest = source.measure(
        Measure("min", field),
        Measure("max", field, (Between(field, up_to=present),)),
        Measure("max", field),
        where=[*scope.source, Between(field, above=above)],
    )
    if field.column.type.family is Family.DATE:
        mark = oldest if newest is not None and oldest < newest else None  # The job holds back the last day.
    elif newest is None:
        mark = highest if highest is not None and (above_all is None or highest > above_all) else None
    else:
        mark = newest
    if mark is None:
        return Backlog(cleared_at=now, copied=copied)
    if above_top is not None and oldest > above_top:
        above = above_top  # The rows that the job copied last may have changed or gone since.

    def is_ahead(earlier: int) -> bool:
        reached = above_all if present is not None and earlier > present else above
        return earlier <= highest and (reached is None or earlier > reached)

    backlog = _marked(before, [m for m in before.marks if is_ahead(m[1])], (now, mark))
    if pair.form is Form.INSTANT and not field.column.holds_days and newest is not None:
        stated = as_instant(oldest, field.column, spec.source_timezone)
        if backlog.cleared_at and writes.last:  # Rows can reach the source long after the time they state.
            stated = max(stated, min(backlog.cleared_at, writes.last))
        backlog = replace(backlog, since=min(stated, backlog.since or now))
    return replace(backlog, copied=copied)


def _tops(table: Table, field: Field, present: int | None, where: Sequence[Condition]) -> tuple[Any, Any]:
    """The highest up to the present, and of all. An index or a log gives the second, which mostly is both."""
    (top,) = table.measure(Measure("max", field), where=where)
    if top is None or present is None or top <= present:
        return top, top
    return table.measure(Measure("max", field, (Between(field, up_to=present),)), where=where)[0], top


def _marked(before: Backlog, ahead: Sequence[Mark], new: Mark) -> Backlog:
    """A row that keeps changing keeps a recent watermark, so its wait is told by the looks that saw it."""
    reached = [at for at, _ in before.marks if not ahead or at < ahead[0][0]]
    if before.since and not before.looked_at and not before.marks:
        new = (before.since, new[1])
    marks = [*ahead] if ahead and ahead[-1][1] == new[1] else [*ahead, new]
    kept = tuple(marks[::2] if len(marks) > _MARKS_KEPT else marks)
    return Backlog(kept[0][0], marks=kept, cleared_at=max(reached, default=before.cleared_at))


def _by_count(
    spec: TableSpec,
    scope: RowScope,
    sides: tuple[Table, Table],
    before: Backlog,
    writes: Writes,
    now: datetime,
) -> Backlog:
    source, destination = sides
    highest = None
    if spec.watermark:
        field = watermark_field(named_column(spec.watermark, source.columns, "watermark"))
        rows, highest = source.measure(Measure("count"), Measure("max", field), where=scope.source)
    else:
        (rows,) = source.measure(Measure("count"), where=scope.source)
    (copied,) = destination.measure(Measure("count"), where=scope.destination)
    run = writes.run
    # Where the history tells of the job's own writes, no other write counts.
    written = run.last_seen > (before.looked_at or now) if run else writes.is_new
    first = Backlog(None, rows, highest) if written or before.rows is None else before
    # Deleted rows and old versions can make the destination the larger one, so growth counts by itself.
    growth = rows - (first.rows or 0)
    copies_deletes = spec.mirrors_deletes or spec.write is Write.OVERWRITE
    changed = (
        growth > 0
        or (growth < 0 and copies_deletes and not spec.window)
        or (highest is not None and (first.highest is None or highest > first.highest))
    )
    enough = copied + spec.tolerance.allowed(rows)
    if not changed and rows <= enough:
        return Backlog(None, first.rows, first.highest, cleared_at=now)
    unserved = (mark for mark in before.marks if not run or run.started_at <= mark[0])
    ahead = [mark for mark in unserved if changed or min(mark[1], rows) > enough]
    return replace(_marked(before, ahead, (now, rows)), rows=first.rows, highest=first.highest)
