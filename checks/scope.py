"""The rows that checks look at: those in the `window` that are current and not flagged deleted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import ceil
from zoneinfo import ZoneInfo

from checks.columns import Column, Family, find_column, to_ticks
from checks.findings import Unreadable
from checks.jobs import TableSpec, Window, Write
from checks.pairing import Pair, counterpart, named_column, watermark_pair, why_unordered
from checks.tables import Between, Condition, Field, Form, IsNull, IsTrue, Measure, Not, Table
from checks.wall_clocks import as_instant, as_stored
from checks.zone_shift import possible_shifts

_DAY = timedelta(days=1)
_TIMES = (Family.DATE, Family.TIMESTAMP)
_FLAGS = (Family.BOOLEAN, Family.INTEGER, Family.DECIMAL, Family.TEXT)
_ORDERED = (*_TIMES, Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.TEXT)
# Fabric's names for SCD2's columns, the surest first.
_CURRENT_FLAGS = ("copyjob_is_current", "Is_Current")
VALID_FROM = ("copyjob_valid_from", "Valid_From")
VALID_TO = ("copyjob_valid_to", "Valid_To")


@dataclass(frozen=True)
class RowScope:
    """Each pair is (source, destination)."""

    window: tuple[Between, Between] | None = None
    live: tuple[tuple[Condition, ...], tuple[Condition, ...]] = ((), ())  # Current, and not flagged deleted.
    current: Column | None = None  # SCD2's flag,
    valid_to: Column | None = None  # or, where there is none, the time at which a version was closed.
    deleted: Column | None = None  # The destination's soft-delete flag.

    @property
    def source(self) -> tuple[Condition, ...]:
        return self.live[0] + (self.window[:1] if self.window else ())

    @property
    def destination(self) -> tuple[Condition, ...]:
        return self.live[1] + (self.window[1:] if self.window else ())

    @property
    def marks_current(self) -> bool:
        return bool(self.current or self.valid_to)

    @property
    def open_versions(self) -> tuple[Condition, ...]:
        return self.live[1][:1] if self.marks_current else ()

    @property
    def undeleted(self) -> tuple[Condition, ...]:
        return self.live[1][-1:] if self.deleted else ()


def row_scope(spec: TableSpec, source: Table, destination: Table, now: datetime) -> RowScope:
    current, valid_to = _version_columns(spec, source.columns, destination.columns)
    ours: list[Condition] = []
    theirs: list[Condition] = [IsTrue(current)] if current else []
    if valid_to:  # An open version ends at NULL, or at a date such as 9999-12-31.
        theirs.append(Not(Between(Field(valid_to, Form.INSTANT), up_to=to_ticks(now + 365 * _DAY))))
    if deleted := deleted_flag(spec, destination.columns):
        theirs.append(_not_deleted(deleted))
        ours += map(_not_deleted, _copied_into(deleted, spec, source.columns))
    window = _window(spec, spec.window, source, destination, now) if spec.window else None
    return RowScope(window, (tuple(ours), tuple(theirs)), current, valid_to, deleted)


def deleted_flag(spec: TableSpec, destination: Sequence[Column]) -> Column | None:
    if not spec.deleted_column:
        return None
    flag = named_column(spec.deleted_column, destination, "deleted_column", "destination")
    if flag.type.family not in (*_FLAGS, *_TIMES):
        raise Unreadable(
            f"The `deleted_column` {flag.name} is of type {flag.type.name}, which is no flag.",
            "Name a column that is true, 1 or 'Y' for a deleted row, or that holds when it was deleted.",
        )
    return flag


def window_pair(
    spec: TableSpec, window: Window, source: Sequence[Column], destination: Sequence[Column]
) -> Pair:
    column = named_column(window.column, source, "window")
    if column.type.family not in _ORDERED:
        raise Unreadable(
            f"The `window` column {column.name} is of type {column.type.name}, which has no order.",
            "Set `window.column` to a date, time or number column.",
        )
    pair = watermark_pair(replace(spec, watermark=column.name), source, destination)
    if pair is None:
        copy = counterpart(spec, column.name, destination, source)
        if why := why_unordered(column) or (copy and why_unordered(copy)):
            raise Unreadable(
                f"{why}, so it cannot bound the `window`.", "Name another under `window.column`."
            )
        raise Unreadable(
            f"The destination has no column that holds the `window` column {column.name} in its order.",
            "Map it under `columns`, or name another under `window.column`.",
        )
    holds_times = pair.form is Form.INSTANT
    by_time = [isinstance(bound, datetime | timedelta) for bound in (window.start, window.last)]
    by_number = window.start is not None and not by_time[0]
    if by_number if holds_times else any(by_time):
        raise Unreadable(
            f"The `window` does not fit its column {column.name}, which is of type {column.type.name}.",
            "Give `from` as a date or time, as in 2024-01-01."
            if holds_times
            else "Give only `from`, as a number, or set `window.column` to a date or time column.",
        )
    return pair


def _version_columns(
    spec: TableSpec, source: Sequence[Column], destination: Sequence[Column]
) -> tuple[Column | None, Column | None]:
    if spec.current_column:
        named = named_column(spec.current_column, destination, "current_column", "destination")
        return (None, named) if named.type.family in _TIMES else (named, None)
    if spec.write is not Write.SCD2:
        return None, None
    flag = own_column(_CURRENT_FLAGS, spec, source, destination)
    return flag, None if flag else own_column(VALID_TO, spec, source, destination)


def own_column(
    names: Sequence[str], spec: TableSpec, source: Sequence[Column], destination: Sequence[Column]
) -> Column | None:
    """The first that the destination has. One that comes from the source is the user's data."""
    found = filter(None, (find_column(name, destination) for name in names))
    return next((column for column in found if not _copied_into(column, spec, source)), None)


def _copied_into(copy: Column, spec: TableSpec, source: Sequence[Column]) -> list[Column]:
    return [column for column in source if counterpart(spec, column.name, [copy], source)]


def _not_deleted(flag: Column) -> Condition:
    return IsNull(flag) if flag.type.family in _TIMES else Not(IsTrue(flag))


def _window(
    spec: TableSpec, window: Window, source: Table, destination: Table, now: datetime
) -> tuple[Between, Between]:
    pair = window_pair(spec, window, source.columns, destination.columns)
    ours, theirs = replace(pair.source, unit=1), replace(pair.destination, unit=1)
    if window.start is not None and not isinstance(window.start, datetime):
        above = ceil(window.start * (1_000_000 if pair.form is Form.MILLIONTHS else 1)) - 1
        return Between(ours, above), Between(theirs, above)
    column, zone = ours.column, spec.source_timezone
    starts = [_purge_edge(spec, window.last, column, now)] if window.last else []
    if start := window.start:
        local = start.replace(tzinfo=start.tzinfo or (ZoneInfo(zone) if zone else UTC))
        starts.append(as_stored(local, column, zone))
    # A copy that keeps only days or seconds must be cut at a whole one, or the sides would hold other rows.
    first = -(-max(starts) // pair.source.unit) * pair.source.unit
    copied = [first]
    if column.type.zoned != theirs.column.type.zoned and (zone or spec.destination_timezone):
        (top,) = destination.measure(Measure("max", theirs))
        converted = as_stored(as_instant(first, column, zone), theirs.column, spec.destination_timezone)
        copied = [converted if shift else first for shift in possible_shifts(spec, pair, source, top)]
    return Between(ours, first - 1), Between(theirs, min(copied) - 1)


def _purge_edge(spec: TableSpec, last: timedelta, column: Column, now: datetime) -> int:
    """A purge may take the whole of the oldest day, and go by the destination's clock: both are left out."""
    edge = now - last + min(_DAY, last / 2)
    zones = (spec.source_timezone, spec.destination_timezone or spec.source_timezone)
    return max(as_stored(edge, column, zone) for zone in zones)
