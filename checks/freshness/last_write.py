"""When a destination last had a row inserted or updated: from its log, an audit column, or by watching it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.columns import DAY, Column, Family
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.pairing import counterpart, has_order, named_column, watermark_field
from checks.tables import Between, Field, Form, Measure, Table
from checks.wall_clocks import as_instant, as_stored

CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Reading:
    """A table's count and highest value, split at a time so that future-dated rows hide no movement."""

    rows: int = 0
    highest: int | None = None
    split: int | None = None
    highest_before: int | None = None
    rows_after: int = 0


@dataclass(frozen=True)
class LastWrite:
    at: datetime | None = None  # None until a write has been seen.
    watched_since: datetime | None = None
    column: str | None = None  # What `reading` was taken of.
    reading: Reading | None = None


def find_last_write(spec: TableSpec, destination: Table, before: LastWrite, now: datetime) -> LastWrite:
    logged = destination.last_write()
    if logged:
        return LastWrite(min(logged, now))
    field = _audit_field(spec, destination) or _watermark_field(spec, destination)
    name = field.column.name if field else None
    began = before.watched_since
    if before.column != name or began is None or max(began, before.at or began) > now:
        before = LastWrite(watched_since=now, column=name)
    zone = spec.destination_timezone if spec.audit_column else spec.source_timezone
    split = as_stored(now + CLOCK_SKEW, field.column, zone) if field and field.form is Form.INSTANT else None
    earlier = before.reading or Reading(split=split)
    reading, again = _read(destination, field, (split, earlier.split), had_future=bool(earlier.rows_after))
    if field and spec.audit_column:
        at = _audited(field.column, zone, reading, before, now)
    else:
        at = now if before.reading and _moved(spec, before.reading, again) else before.at
    return replace(before, at=at and min(at, now), reading=reading)


def _moved(spec: TableSpec, before: Reading, now: Reading) -> bool:
    """Emptying a table moves its count, and so does the purge that `window` tells of, but writes no row."""
    purged = spec.window and now.rows < before.rows and now.highest == before.highest
    return now != before and bool(now.rows) and not purged


def copied_watermark(spec: TableSpec, destination: Table) -> Column | None:
    return counterpart(spec, spec.watermark, destination.columns) if spec.watermark else None


def _watermark_field(spec: TableSpec, destination: Table) -> Field | None:
    column = copied_watermark(spec, destination)
    return watermark_field(column) if column and has_order(column) else None


def _audit_field(spec: TableSpec, destination: Table) -> Field | None:
    if not spec.audit_column:
        return None
    column = named_column(spec.audit_column, destination.columns, "audit_column", "destination")
    if column.type.family not in (Family.TIMESTAMP, Family.DATE, Family.TEXT):
        raise Unreadable(
            f"The audit column {column.name} is of type {column.type.name}, which holds no time.",
            "Set `audit_column` to the column that holds when each row was written.",
        )
    return Field(column, Form.INSTANT)


def _read(
    table: Table, field: Field | None, splits: tuple[int | None, ...], *, had_future: bool
) -> list[Reading]:
    """One reading for each split, all from one query."""
    measures = [Measure("count"), *([Measure("max", field)] if field else [])]
    if field is None or None in splits:
        return [Reading(*table.measure(*measures))] * len(splits)
    if not had_future:  # To split costs twice the scan, and tells nothing where no row lies beyond.
        rows, highest = table.measure(*measures)
        if highest is None or all(highest <= split for split in splits):
            return [Reading(rows, highest, split, highest) for split in splits]
    for split in splits:
        measures.append(Measure("max", field, (Between(field, up_to=split),)))
        measures.append(Measure("count", where=(Between(field, above=split),)))
    rows, highest, *parts = table.measure(*measures)
    return [Reading(rows, highest, *part) for part in zip(splits, parts[::2], parts[1::2], strict=True)]


def _audited(
    column: Column, zone: str | None, reading: Reading, before: LastWrite, now: datetime
) -> datetime | None:
    """A time in the future says only that the row was written since the last look."""
    if reading.rows_after and before.reading and reading.highest != before.reading.highest:
        return now
    if reading.highest_before is None:
        return before.at
    end_of_day = DAY if column.type.family is Family.DATE else 0
    stated = as_instant(reading.highest_before + end_of_day, column, zone)
    return max(stated, before.at or stated)
