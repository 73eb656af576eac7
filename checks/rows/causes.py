"""Why rows were lost, as far as their watermarks tell, and what to do about it."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from checks.columns import MICROSECOND, from_ticks
from checks.findings import Kind
from checks.jobs import Write
from checks.rows.counter import Group
from checks.rows.differences import Difference
from checks.rows.inspection import Inspection
from checks.tables import Between, Form, Measure
from checks.watermarks import future_line, is_coarse
from checks.wording import duration

_MOST_PROBES = 20


class Cause(StrEnum):
    BEHIND_WATERMARK = "behind_watermark"
    SHARED_WATERMARK = "shared_watermark"
    NULL_WATERMARK = "null_watermark"
    FUTURE_WATERMARK = "future_watermark"
    CLOCK_CHANGE = "clock_change"
    PRECISION = "precision"
    BACK_DATED = "back_dated"
    OVERWRITTEN = "overwritten"
    EMPTY_DESTINATION = "empty_destination"
    NEVER_COPIED = "never_copied"
    SKIPPED = "skipped"
    OVERLAPPED = "overlapped"
    UNFINISHED_RUN = "unfinished_run"  # Never the likeliest: with run history it is no loss at all.


# What happened, worded for [one row|several], and how to keep it from happening again.
EXPLANATIONS = {
    Cause.BEHIND_WATERMARK: (
        "[It lies|They lie] behind the watermark{lag}: back-filled with [an old value|old values], or "
        "committed late. A run copies only rows above its watermark, so none will ever fetch [it|them].",
        "Have back-fills set {watermark} anew, and keep transactions short, or move the job to CDC.",
    ),
    Cause.SHARED_WATERMARK: (
        "[It shares|They share] the watermark's highest value and came after the run that copied that. "
        "A run copies only rows strictly above its watermark, so [it stays|they stay] behind the watermark.",
        "Use a watermark that changes with every write, such as a rowversion or a finer time.",
    ),
    Cause.NULL_WATERMARK: (
        "[Its|Their] watermark {watermark} is NULL, and an incremental run never copies such a row.",
        "Set {watermark} wherever it is NULL, and make it NOT NULL with a default.",
    ),
    Cause.FUTURE_WATERMARK: (
        "A row dated in the future was copied, so the job's watermark jumped there, "
        "and everything written since lies behind the watermark.",
        "Correct that row and reset the table in the job, or new rows will go on being lost.",
    ),
    Cause.CLOCK_CHANGE: (
        "[It dates|They date] from the hour that repeats when the clocks go back, "
        "so [it lies|they lie] behind the watermark.",
        "Keep {watermark} in UTC.",
    ),
    Cause.PRECISION: (
        "The watermark is kept with less precision than the source has, "
        "and [this row falls|these rows fall] in the same step as the last row of a run.",
        "Keep {watermark} at the source's precision.",
    ),
    Cause.BACK_DATED: (
        "[An update|Updates] set {watermark} back, behind the watermark, so no run will fetch [it|them].",
        "Have every update set {watermark} to the present.",
    ),
    Cause.OVERWRITTEN: (
        "The destination was overwritten: it holds only the last batch of an incremental copy.",
        "Change the job's update method from Overwrite to Merge first.",
    ),
    Cause.EMPTY_DESTINATION: (
        "The destination is empty, though the job has had its chance to copy [the row|the rows].",
        "Check that the job is enabled, writes to this table, and can see the source's rows.",
    ),
    Cause.SKIPPED: (
        "The job's runs report skipped rows, and a run moves on past the rows that it skips.",
        "Find out from the runs' logs why the destination refuses rows, and mend that first.",
    ),
    Cause.NEVER_COPIED: (
        "The job had its chance to copy [the row|them] and did not: "
        "it skips [that row|them], filters [it|them] out, or has stopped.",
        "Look for skipped rows in the job's runs, and compare its filter with `where` in the config.",
    ),
    Cause.OVERLAPPED: (
        "Two runs overlapped, and the slower one wrote [its older version of the row|older versions] last.",
        "Leave more time between runs than the slowest one takes.",
    ),
}

# A cause that leaves the same trace as the likeliest one, for the middle of a sentence.
ALTERNATIVES = {
    Cause.BEHIND_WATERMARK: "a back-fill or late commit",
    Cause.PRECISION: "the watermark's low precision",
    Cause.SKIPPED: "a run that skipped [the row|them]",
    Cause.OVERLAPPED: "a slow run that undid a later one",
    Cause.UNFINISHED_RUN: "a run that is still writing or broke off",
}

# By its watermark alone, a skipped row looks like one of these.
_LIKE_SKIPPED = (
    Cause.BEHIND_WATERMARK,
    Cause.SHARED_WATERMARK,
    Cause.PRECISION,
    Cause.NEVER_COPIED,
    Cause.OVERLAPPED,
)
# Each of these loses rows whatever else happens.
_CERTAIN = (Cause.NULL_WATERMARK, Cause.FUTURE_WATERMARK, Cause.BACK_DATED, Cause.OVERWRITTEN)


def causes_of(kind: Kind, lost: Group, seen: Inspection, now: datetime) -> dict[Cause, int]:
    """The likely causes of missing or stale rows, the commonest first, and about how many rows each has."""
    causes = _by_watermark(kind, lost, seen, now)
    first = next(iter(causes))
    if not seen.skipped or first not in _LIKE_SKIPPED:
        return causes
    if seen.skipped >= lost.rows:
        return {Cause.SKIPPED: lost.rows}
    return {first: lost.rows - seen.skipped, Cause.SKIPPED: seen.skipped}


def alternatives(kind: Kind, cause: Cause, lost: Group, seen: Inspection) -> list[Cause]:
    """The other causes that would leave the same rows, and that nothing here rules out."""
    watermark, proof = seen.comparison.watermark, seen.proof
    if cause in _CERTAIN or watermark is None or proof.cut is None:
        return []
    evidence = proof.evidence
    is_behind = lost.lowest is not None and lost.lowest <= proof.cut
    in_batches = not seen.comparison.destination_table.traits.atomic_runs
    possible = {
        Cause.BEHIND_WATERMARK: is_behind,
        Cause.PRECISION: is_behind and is_coarse(watermark),
        Cause.SKIPPED: cause is not Cause.NEVER_COPIED and (seen.skipped or not evidence.counts_skips),
        Cause.OVERLAPPED: _can_be_undone(kind, seen) and (proof.overtaken or not evidence.has_history),
        Cause.UNFINISHED_RUN: is_behind and in_batches and not evidence.has_history,
    }
    return [other for other, fits in possible.items() if fits and other is not cause]


def _can_be_undone(kind: Kind, seen: Inspection) -> bool:
    """A slow run puts back the versions that it read, and deletes the keys that it did not."""
    spec = seen.comparison.spec
    return spec.write is not Write.APPEND and (kind is Kind.ROWS_STALE or spec.mirrors_deletes)


def _by_watermark(kind: Kind, lost: Group, seen: Inspection, now: datetime) -> dict[Cause, int]:
    if not seen.destination.rows:
        return {Cause.EMPTY_DESTINATION: lost.rows}
    comparison, mark = seen.comparison, seen.proof.mark
    if comparison.watermark is None:
        return {Cause.NEVER_COPIED: lost.rows}
    if kind is Kind.ROWS_MISSING and _overwritten(lost, seen):
        return {Cause.OVERWRITTEN: lost.rows}
    future = future_line(comparison.watermark.source, comparison.spec.source_timezone, now)
    behind = Cause.BEHIND_WATERMARK
    # A reload takes W back before it has mended the loss.
    marks = (mark, *(sighting.mark for sighting in seen.proof.due))
    if future is not None and any(each is not None and each > future for each in marks):
        behind = Cause.FUTURE_WATERMARK
    elif is_coarse(comparison.watermark) and _share_steps_with_copied_rows(lost, seen):
        behind = Cause.PRECISION
    found = Counter(_cause(difference, seen, behind) for difference in lost.kept)
    return dict(found.most_common()) or {behind: lost.rows}


def lag(lost: Group, seen: Inspection) -> str:
    """How far behind a time watermark the rows lie, for the middle of a sentence."""
    watermark, mark = seen.comparison.watermark, seen.proof.mark
    if not watermark or watermark.form is not Form.INSTANT or mark is None or lost.lowest is None:
        return ""
    span = timedelta(microseconds=(mark - lost.lowest) // MICROSECOND)
    return f", by {'up to ' * (lost.rows > 1)}{duration(span)}" if span >= timedelta(seconds=1) else ""


def _cause(difference: Difference, seen: Inspection, behind: Cause) -> Cause:
    stamp, mark = difference.watermark, seen.proof.mark
    if stamp is None:
        return Cause.NULL_WATERMARK
    if behind is not Cause.BEHIND_WATERMARK and mark is not None and stamp <= (seen.proof.cut or mark):
        return behind
    if mark is None or stamp > mark or seen.proof.was_lost_above_mark(difference):
        return Cause.NEVER_COPIED
    is_older = difference.copied is not None and difference.copied < stamp
    if is_older and seen.proof.overtaken and _can_be_undone(difference.kind, seen):
        return Cause.OVERLAPPED
    if _in_repeated_hour(stamp, seen):
        return Cause.CLOCK_CHANGE
    if difference.copied is not None and stamp < difference.copied:
        return Cause.BACK_DATED
    return Cause.SHARED_WATERMARK if stamp == mark else behind


def _in_repeated_hour(stamp: int, seen: Inspection) -> bool:
    zone, watermark = seen.comparison.spec.source_timezone, seen.comparison.watermark
    if not zone or not watermark or watermark.form is not Form.INSTANT or watermark.source.column.type.zoned:
        return False
    wall = from_ticks(stamp).replace(tzinfo=ZoneInfo(zone))
    return (wall.utcoffset() or timedelta()) > (wall.replace(fold=1).utcoffset() or timedelta())


def _overwritten(lost: Group, seen: Inspection) -> bool:
    side = seen.comparison.destination
    if seen.comparison.spec.write is not Write.OVERWRITE or not side.view.watermark or lost.highest is None:
        return False
    (oldest,) = side.table.measure(Measure("min", replace(side.view.watermark, unit=1)))
    return oldest is not None and lost.lowest is not None and lost.lowest <= oldest


def _share_steps_with_copied_rows(lost: Group, seen: Inspection) -> bool:
    side = seen.comparison.destination
    field = side.view.watermark
    if field is None:
        return False
    steps = {d.watermark // field.unit * field.unit for d in lost.kept if d.watermark is not None}
    if not 0 < len(steps) <= _MOST_PROBES:
        return False
    probes = (Measure("count", where=(Between(field, step - 1, step + field.unit),)) for step in steps)
    return all(side.table.measure(*probes))
