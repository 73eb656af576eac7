"""Reconciliation by count, for a table with `key: none`."""

from dataclasses import replace
from datetime import datetime

from checks.counts.chances import Chances, find_chances
from checks.counts.counting import RowCounts, count_rows
from checks.counts.debt import can_owe, new_debt, still_owed
from checks.counts.memory import DAY, CountMemory, CountSighting
from checks.counts.reporting import count_remarks, gap, surplus
from checks.findings import Kind, Verdict
from checks.hidden_rows import Rows
from checks.jobs import TableSpec, Write
from checks.runs import RunContext
from checks.tables import Between, Measure, Table
from checks.watermarks import judge_watermarks

_COVERS = frozenset({Kind.COUNT_GAP, Kind.ROWS_EXTRA})
_GONE = "The source no longer has as many rows, but the destination has not gained those that it lacked."
_SNAPSHOT = "Each run appends the whole source, and the last one that succeeded added too few."


def reconcile_counts(
    spec: TableSpec,
    source: Table,
    destination: Table,
    runs: RunContext | None,
    memory: CountMemory,
    now: datetime,
) -> tuple[Verdict, CountMemory]:
    daily = memory.checked_at is None or abs(now - memory.checked_at) > DAY / 2
    scope = f"{spec.window} {spec.deleted_column}" if spec.window or spec.deleted_column else ""
    declared = memory.short_since is not None and memory.scope != scope
    memory = memory.as_of(now, spec.watermark, scope)
    chances = find_chances(spec, runs, memory, destination.traits.atomic_runs, now)
    overdue = chances.overdue.reached if chances.overdue else None
    counts = count_rows(spec, source, destination, now, overdue, chances.settled, chances.is_complete)
    rows = Rows(counts.source, counts.kept, any(seen.source for seen in memory.sightings))
    had_rows = memory.had_rows or (runs and runs.latest.rows_written)
    hidden = rows.hidden(spec) if had_rows else None
    if hidden and not (counts.scope.source and source.measure(Measure("count"))[0]):
        return Verdict((hidden.finding(spec.job, spec.name),)), memory

    verdict, memory = _judged(spec, (source, destination), counts, chances, daily, now)
    short = sum(found.count or 0 for found in verdict.findings if found.kind is Kind.COUNT_GAP)
    verdict += Verdict(remarks=count_remarks(spec, counts), declared=declared and not short)
    if counts.watermark and counts.extremes:
        verdict += judge_watermarks(
            spec, source, counts.watermark, counts.extremes, now, (), counts.scope.source
        )
    else:
        verdict += Verdict(covers=frozenset({Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL}))
    edge = counts.scope.window[0].above if counts.scope.window else None
    seen = CountSighting(
        now, counts.source, counts.destination, counts.reached, counts.older, counts.passed, short, edge
    )
    return verdict, replace(
        memory.with_sighting(seen, max(spec.grace, DAY), chances.outlasted),
        had_rows=memory.had_rows or rows.are_expected_again,
        line=_judged_line(counts, memory),
        ended_run=runs.latest.run_id if runs and runs.visible else None,
    )


def _judged_line(counts: RowCounts, memory: CountMemory) -> int | None:
    """Never above the source's present, or a future-dated row would leave new rows no time to wait."""
    if counts.line is None or counts.reached is None:
        return memory.line
    return min(counts.line, counts.reached)


def _judged(
    spec: TableSpec,
    sides: tuple[Table, Table],
    counts: RowCounts,
    chances: Chances,
    daily: bool,
    now: datetime,
) -> tuple[Verdict, CountMemory]:
    memory, allowed = chances.memory, spec.tolerance.allowed(counts.source)
    since, behind = memory.short_since or now, counts.source - counts.destination
    short = _proved_shortfall(spec, sides[0], counts, chances)
    reloading = (chances.writing or short > allowed) and chances.may_be_reloading(counts.kept, now)
    short = 0 if reloading else short
    debt = memory.debt if can_owe(spec) else None
    owed = still_owed(spec, sides, counts, debt) if debt else 0
    unappended = _short_of_snapshot(spec, counts, chances)
    if (worst := max(short, owed, unappended)) > allowed:
        if short > owed and can_owe(spec):
            debt = new_debt(spec, sides, counts, short)
        since = min(since, _waiting_since(counts, chances, allowed) or since)
        failing = memory.is_second_day(now) or now - since >= spec.grace
        why = "" if short == worst else _GONE if owed == worst else _SNAPSHOT
        found = gap(spec, counts, worst, since, failing, why)
        return Verdict((found,), _COVERS), replace(memory, short_since=since, debt=debt)
    doubted = chances.writing or reloading
    if counts.passed is None or reloading:
        seems_short = doubted and (behind > allowed or bool(memory.latest and memory.latest.short))
    else:
        seems_short = max(counts.short, counts.unsettled) > allowed
    if seems_short and not debt:
        put_off = Verdict(remarks=("The newest counts are not judged yet: a run may be half written.",))
        return put_off, replace(memory, short_since=since)
    unproved = counts.passed is None and behind > allowed and not doubted
    if unproved and _looks_stuck(counts, chances, memory, daily):
        found = gap(spec, counts, behind, since, failing=False)
        return Verdict((found,), _COVERS), replace(memory, short_since=since, debt=None)
    extra = (surplus(spec, counts),) if counts.kept > counts.source and not counts.keeps_versions else ()
    verdict = Verdict(extra, _COVERS, whole_until=_whole_until(counts, memory, now))
    return verdict, replace(memory, short_since=None, debt=None)


def _proved_shortfall(spec: TableSpec, source: Table, counts: RowCounts, chances: Chances) -> int:
    if counts.passed is not None:
        return counts.short
    # With no watermark to go by, the destination owes what the source has held ever since.
    owed = [0]
    if due := chances.due:
        owed.append(_held_since(due, counts, chances.memory) - _aged(source, counts, due))
    last = chances.memory.latest
    shrinks = spec.mirrors_deletes or spec.write is Write.OVERWRITE or spec.window or spec.deleted_column
    if last and not (shrinks and counts.destination):  # It also owes what it has had.
        owed.append(min(counts.source, last.source, last.destination) - _aged(source, counts, last))
    return max(owed) - counts.destination


def _held_since(first: CountSighting, counts: RowCounts, memory: CountMemory) -> int:
    return min(
        counts.source, first.source, *(seen.source for seen in memory.sightings if seen.at >= first.at)
    )


def _aged(source: Table, counts: RowCounts, seen: CountSighting) -> int:
    """The source's rows that have left the window since."""
    window = counts.scope.window
    if window is None or seen.edge is None or seen.edge == window[0].above:
        return 0
    return int(
        source.measure(Measure("count"), where=[Between(window[0].field, seen.edge, window[0].above)])[0]
    )


def _short_of_snapshot(spec: TableSpec, counts: RowCounts, chances: Chances) -> int:
    """Append without a watermark adds the whole source at each run."""
    before = chances.outlasted
    if spec.write is not Write.APPEND or not spec.loads_in_full or not can_owe(spec) or not before:
        return 0
    return _held_since(before, counts, chances.memory) - max(counts.destination - before.destination, 0)


def _waiting_since(counts: RowCounts, chances: Chances, allowed: int) -> datetime | None:
    """When rows were seen that have waited past their deadline, with no look having seen them arrive."""
    first = chances.expired
    if first is None or first.source - first.destination <= allowed:
        return None
    later = [seen for seen in chances.memory.sightings if seen.at >= first.at]
    if counts.passed is None or first.reached is None:
        arrived = any(seen.destination + allowed >= first.source for seen in later)
    else:
        line = first.reached if counts.line is None else min(first.reached, counts.line)
        arrived = any(seen.passed is not None and seen.passed >= line for seen in later)
    return None if arrived else first.at


def _looks_stuck(counts: RowCounts, chances: Chances, memory: CountMemory, daily: bool) -> bool:
    """Rows that may only be waiting earn a warning where the destination has not grown either.

    Checks that come more often than daily know that the rows are new, and leave them their day.
    """
    earlier = chances.last_cycle or next(iter(memory.sightings), None)
    grew = earlier is not None and counts.destination > earlier.destination
    return not grew and (daily or memory.short_since is not None)


def _whole_until(counts: RowCounts, memory: CountMemory, now: datetime) -> datetime | None:
    """A surplus can hide a loss, so only equal counts prove anything."""
    if counts.source == counts.destination and counts.level:
        return now
    if counts.line is None or counts.keeps_versions or counts.source - counts.waiting != counts.destination:
        return None
    passed = [
        seen.at for seen in memory.sightings if seen.reached is not None and seen.reached <= counts.line
    ]
    return max(passed, default=None)
