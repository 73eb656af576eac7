"""Reconciliation by count, for a table without a key."""

from dataclasses import dataclass, replace
from datetime import datetime

from checks.counts.counting import RowCounts, count_rows
from checks.counts.memory import DAY, CountMemory, CountSighting
from checks.findings import Finding, Kind, Severity, Verdict
from checks.hidden_rows import Rows
from checks.jobs import TableSpec, Write
from checks.run_evidence import run_evidence
from checks.runs import RunContext
from checks.tables import Table
from checks.watermarks import judge_watermarks
from checks.wording import counted, inflected, moment

_COVERS = frozenset({Kind.COUNT_GAP, Kind.ROWS_EXTRA})


@dataclass(frozen=True)
class _Chances:
    """What earlier checks saw at the source that should have been copied by now."""

    writing: bool
    last_cycle: CountSighting | None  # From a day ago, or the schedule's longest gap if that is more.
    due: CountSighting | None  # That one, or a later one from before a successful run.
    overdue: CountSighting | None  # From before a successful run, or with no run history, `grace`.


def reconcile_counts(
    spec: TableSpec,
    source: Table,
    destination: Table,
    runs: RunContext | None,
    memory: CountMemory,
    now: datetime,
) -> tuple[Verdict, CountMemory]:
    daily = memory.checked_at is None or now - memory.checked_at > DAY / 2
    memory = memory.as_of(now, spec.watermark)
    chances = _chances(spec, runs, memory, now)
    # While a run writes, the destination's highest watermark is ahead of rows that are on their way.
    cap = chances.due.reached if chances.writing and chances.due else None
    overdue = chances.overdue.reached if chances.overdue else None
    counts = count_rows(spec, source, destination, overdue, cap, now)
    rows = Rows(counts.source, counts.destination, any(seen.source for seen in memory.sightings))
    if (memory.had_rows or (runs and runs.latest.rows_written)) and (hidden := rows.hidden(spec)):
        return Verdict((hidden.finding(spec.job, spec.name),)), memory

    verdict, short_since = _judged(spec, counts, chances, memory, daily, now)
    verdict += Verdict(remarks=_remarks(spec, counts))
    if counts.watermark and counts.extremes:
        verdict += judge_watermarks(spec, source, counts.watermark, counts.extremes, now)
    else:
        verdict += Verdict(covers=frozenset({Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL}))
    seen = CountSighting(now, counts.source, counts.destination, counts.reached)
    memory = memory.with_sighting(seen, max(spec.grace, DAY), chances.overdue)
    return verdict, replace(
        memory, short_since=short_since, had_rows=memory.had_rows or rows.are_expected_again
    )


def _chances(spec: TableSpec, runs: RunContext | None, memory: CountMemory, now: datetime) -> _Chances:
    stands = run_evidence(runs, spec.grace, 0, now)
    # A run that never ends must not hold off the check for ever.
    writing = stands.writing and runs is not None and now - runs.latest.last_seen < DAY
    # `grace` is twice the schedule's longest gap.
    cycle = (memory.yesterday or now) - (max(spec.grace / 2, DAY) - DAY)
    due = max(cycle, stands.horizon or cycle)
    return _Chances(writing, memory.seen_by(cycle), memory.seen_by(due), memory.seen_by(stands.horizon))


def _judged(
    spec: TableSpec, counts: RowCounts, chances: _Chances, memory: CountMemory, daily: bool, now: datetime
) -> tuple[Verdict, datetime | None]:
    """The verdict, and since when the destination has been short."""
    allowed = spec.tolerance.allowed(counts.source)
    since = memory.short_since or now
    behind = counts.source - counts.destination
    short = _proved_shortfall(spec, counts, chances, memory)
    if short > allowed:
        return Verdict((_gap(spec, counts, short, since, memory.is_second_day(now)),), _COVERS), since
    if chances.writing and not _mended_meanwhile(spec, chances, memory):
        seems_short = (behind if counts.line is None else counts.short) > allowed
        put_off = Verdict(remarks=("The newest counts are not judged while a run is writing.",))
        return put_off, since if seems_short else memory.short_since
    unproved = counts.line is None and behind > allowed and not chances.writing
    if unproved and _looks_stuck(counts, chances, memory, daily):
        return Verdict((_gap(spec, counts, behind, since, failing=False),), _COVERS), since
    surplus = (_surplus(spec, counts),) if behind < 0 and not counts.keeps_versions else ()
    return Verdict(surplus, _COVERS, whole_until=_whole_until(counts, memory, now)), None


def _proved_shortfall(spec: TableSpec, counts: RowCounts, chances: _Chances, memory: CountMemory) -> int:
    if chances.writing and (chances.due is None or spec.write is Write.OVERWRITE):
        return 0
    if counts.line is not None:
        return counts.short
    if chances.due is None:
        return 0
    # With no watermark to go by, the destination owes what the source has held ever since.
    held = [seen.source for seen in memory.sightings if seen.at >= chances.due.at]
    return min(counts.source, *held) - counts.destination


def _mended_meanwhile(spec: TableSpec, chances: _Chances, memory: CountMemory) -> bool:
    """Whether the rows that can be judged while a run writes take in the ones that were missed."""
    if spec.write is Write.OVERWRITE or chances.due is None or memory.short_since is None:
        return False
    return chances.due.at >= memory.short_since


def _looks_stuck(counts: RowCounts, chances: _Chances, memory: CountMemory, daily: bool) -> bool:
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


def _gap(spec: TableSpec, counts: RowCounts, short: int, since: datetime, failing: bool) -> Finding:
    cause = f"The source has {counted(counts.source)} and the destination {counts.destination:,}."
    if counts.waiting:
        cause += inflected(
            f" The newest [row|{counts.waiting:,}] may still be copied, and [is|are] left out.",
            counts.waiting,
        )
    if not failing:
        cause += inflected(
            " This fails if [the row is|the rows are] still not there "
            "a day after [it was|they were] first missed.",
            short,
        )
    lasting = f", and has been short since {moment(since)}" if failing else ""
    return Finding(
        kind=Kind.COUNT_GAP,
        severity=Severity.FAILING if failing else Severity.WARNING,
        job=spec.job,
        table=spec.name,
        count=short,
        summary=f"The destination is {counted(short)} short of the source{lasting}.",
        cause=cause,
        advice="Look for skipped rows in the job's runs, and for rows behind its watermark. "
        "Set `key` to have the rows named.",
        since=since,
        evidence={"source_rows": counts.source, "destination_rows": counts.destination},
    )


def _surplus(spec: TableSpec, counts: RowCounts) -> Finding:
    extra = counts.destination - counts.source
    return Finding(
        kind=Kind.ROWS_EXTRA,
        severity=Severity.NOTE,
        job=spec.job,
        table=spec.name,
        count=extra,
        summary=f"The destination has {counted(extra)} more than the source.",
        cause=inflected("[A row was|Rows were] deleted at the source, or copied twice. ", extra)
        + "A loss of as many rows would not show.",
        advice="Set `key` to compare rows instead of counts.",
    )


def _remarks(spec: TableSpec, counts: RowCounts) -> tuple[str, ...]:
    remarks = ["Compared by count only: counts cannot name rows, and a surplus hides a loss."]
    behind = counts.source - counts.destination
    if counts.line is None and behind > 0:
        remarks.append(
            "With no usable watermark at the destination, rows get a day to arrive before they count as lost."
        )
    elif counts.waiting and not counts.level:
        remarks.append(f"{counted(counts.waiting, 'row is', 'rows are')} waiting for a run.")
    if counts.keeps_versions and behind < 0:
        remarks.append(f"The destination keeps old rows ({spec.write}), so its count says little.")
    return tuple(remarks)
