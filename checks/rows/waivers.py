"""What `accept` has taken of a table of snapshots. A waiver hides a fault, and the fault stays on record."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from checks.findings import Kind
from checks.rows.ledger import Change, Shortfall, Snapshots, Waiver


def waived(
    memory: Snapshots, kinds: Collection[Kind], overdue_from: datetime, until: datetime | None
) -> Snapshots:
    """With all that is proved taken. Rows outside the sample have no name to go by, and are forgotten."""
    short, waivers = memory.short, dict(memory.waivers)
    if Kind.ROWS_STALE in kinds:
        late = (n for n, change in open_changes(memory).items() if change.since <= overdue_from)
        waivers |= dict.fromkeys(late, Waiver(until, left_out=False))
    if short and short.kind in kinds:
        told = open_shortfall(memory)
        waivers |= dict.fromkeys(told.sampled if told else (), Waiver(until, short.kind is Kind.ROWS_MISSING))
        short = replace(short, rows=sum(short.sampled.values())) if short.sampled else None
    return replace(memory, short=short, waivers=waivers)


def open_shortfall(memory: Snapshots) -> Shortfall | None:
    if (short := memory.short) is None:
        return None
    taken = {n for n, each in memory.waivers.items() if each.left_out or short.kind is not Kind.ROWS_MISSING}
    rows = short.rows - sum(short.sampled.get(number, 0) for number in taken)
    sampled = {number: each for number, each in short.sampled.items() if number not in taken}
    return replace(short, rows=rows, sampled=sampled) if rows > 0 else None


def open_changes(memory: Snapshots) -> dict[int, Change]:
    return {number: change for number, change in memory.changes.items() if number not in memory.waivers}


def without_outdated_waivers(before: Snapshots, present: Snapshots, now: datetime) -> Snapshots:
    """One that has lapsed lets its fault show again. One whose row has moved on takes the fault with it."""

    def has_moved_on(number: int) -> bool:
        if number not in present.copies:
            return True
        copies, _, row = present.copies[number]
        if before.waivers[number].left_out:
            return copies > before.copies.get(number, (copies,))[0]
        return before.hashes.get(number, row) != row

    memory = without_waived(before, set(filter(has_moved_on, before.waivers)))
    return replace(
        memory, waivers={n: w for n, w in memory.waivers.items() if w.until is None or now < w.until}
    )


def without_needless_waivers(memory: Snapshots) -> Snapshots:
    faulty = memory.changes.keys() | (memory.short.sampled.keys() if memory.short else set())
    return replace(memory, waivers={n: waiver for n, waiver in memory.waivers.items() if n in faulty})


def without_waived(memory: Snapshots, numbers: set[int]) -> Snapshots:
    """Without these waivers, and without the faults that they hide."""
    short, told = memory.short, open_shortfall(memory)
    if short and (hidden := (numbers & short.sampled.keys()) - (told.sampled.keys() if told else set())):
        rows = short.rows - sum(short.sampled[number] for number in hidden)
        sampled = {number: each for number, each in short.sampled.items() if number not in hidden}
        short = replace(short, rows=rows, sampled=sampled, keys=()) if rows > 0 else None
    return replace(
        memory,
        short=short,
        changes={number: each for number, each in memory.changes.items() if number not in numbers},
        waivers={number: each for number, each in memory.waivers.items() if number not in numbers},
    )
