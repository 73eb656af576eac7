"""When a contract has to be looked at, though nothing tells of a write."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from checks.columns import Column, Family, find_column
from checks.freshness.calendars import expiry
from checks.freshness.contract import FreshnessMemory
from checks.jobs import TableSpec

_FURTHEST = timedelta(days=3660)
_CLOSEST_WATCH, _LOOSEST_WATCH = timedelta(minutes=15), timedelta(hours=1)


def next_look(
    spec: TableSpec,
    memory: FreshnessMemory,
    source: Sequence[Column],
    now: datetime,
    *,
    hears_of_writes: bool,
    recheck: timedelta,
) -> datetime | None:
    """`hears_of_writes` where each run or commit brings on a look. `recheck` is for one that is broken."""
    contract = spec.freshness
    if contract is None:
        return None
    breaks = memory.met_until
    if breaks is None and memory.write.at is None and memory.write.watched_since:
        breaks = expiry(contract.calendar, memory.write.watched_since, contract.within, now + _FURTHEST)
    is_met = breaks is not None and breaks >= now
    due = breaks if breaks and is_met else now + recheck
    # What only a look can date is dated by the first look that sees it, so a breach is late by their gap.
    watches_writes = not hears_of_writes and not (spec.audit_column and is_met)
    watermark = find_column(spec.watermark, source) if spec.watermark else None
    is_dated = watermark and watermark.type.family is Family.TIMESTAMP
    if watches_writes or (contract.when_changed and source and not is_dated):
        return min(due, now + min(max(contract.within / 16, _CLOSEST_WATCH), _LOOSEST_WATCH))
    return due
