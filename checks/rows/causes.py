"""Why rows were lost, as far as their watermarks tell, and what to do about it."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from checks.columns import MICROSECOND, from_ticks
from checks.findings import Kind
from checks.jobs import Write
from checks.rows.cause_words import Cause
from checks.rows.counter import Group
from checks.rows.differences import Difference
from checks.rows.inspection import Inspection
from checks.tables import Between, Form, Measure
from checks.watermarks import future_line, is_coarse
from checks.wording import duration

_MOST_PROBES = 20


# By its watermark alone, a skipped row looks like one of these.
_LIKE_SKIPPED = (
    Cause.BEHIND_WATERMARK,
    Cause.SHARED_WATERMARK,
    Cause.PRECISION,
    Cause.NEVER_COPIED,
    Cause.OVERLAPPED,
    Cause.LEFT_OUT,
)
# Each of these loses rows whatever else happens.
_CERTAIN = (
    Cause.NULL_WATERMARK,
    Cause.FUTURE_WATERMARK,
    Cause.BACK_DATED,
    Cause.OVERWRITTEN,
    Cause.VANISHED,
    Cause.GONE_AT_SOURCE,
    Cause.SOURCE_RESTARTED,
    Cause.OLDEST_PURGED,
)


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
    runs = proof.evidence.runs
    is_behind = lost.lowest is not None and lost.lowest <= proof.cut
    counts_skips = runs is not None and runs.latest.rows_skipped is not None
    at_first_look = proof.ledger.settled_at is None
    possible = {
        Cause.BEHIND_WATERMARK: is_behind,
        Cause.PRECISION: is_behind and is_coarse(watermark),
        Cause.SKIPPED: cause is not Cause.NEVER_COPIED and (seen.skipped or not counts_skips),
        Cause.OVERLAPPED: _can_be_undone(kind, seen) and (proof.overtaken or runs is None),
        Cause.VANISHED: is_behind and seen.may_have_vanished and not at_first_look,
        Cause.UNFINISHED_RUN: is_behind and not proof.atomic and runs is None and at_first_look,
    }
    return [other for other, fits in possible.items() if fits and other is not cause]


def _can_be_undone(kind: Kind, seen: Inspection) -> bool:
    """A slow run puts back the versions that it read, and deletes the keys that it did not."""
    spec = seen.comparison.spec
    return spec.write is not Write.APPEND and (kind is Kind.ROWS_STALE or spec.mirrors_deletes)


def _by_watermark(kind: Kind, lost: Group, seen: Inspection, now: datetime) -> dict[Cause, int]:
    comparison = seen.comparison
    if kind is Kind.ROWS_MISSING and _overwritten(lost, seen):
        return {Cause.OVERWRITTEN: lost.rows}
    behind, watermark = Cause.BEHIND_WATERMARK, comparison.watermark
    future = future_line(watermark.source, comparison.spec.source_timezone, now) if watermark else None
    # A reload takes W back before it has mended the loss.
    marks = (seen.destination.highest, seen.proof.ledger.settled)
    if seen.restarted_below is not None:
        behind = Cause.SOURCE_RESTARTED
    elif future is not None and any(each is not None and each > future for each in marks):
        behind = Cause.FUTURE_WATERMARK
    elif watermark and is_coarse(watermark) and _share_steps_with_copied_rows(lost, seen):
        behind = Cause.PRECISION
    found = Counter(_cause(difference, seen, behind) for difference in lost.kept)
    return dict(found.most_common()) or {Cause.GONE_AT_SOURCE: lost.rows}


def lag(lost: Group, seen: Inspection) -> str:
    """How far behind a time watermark the rows lie, for the middle of a sentence."""
    watermark, mark = seen.comparison.watermark, seen.proof.mark
    if not watermark or watermark.form is not Form.INSTANT or mark is None or lost.lowest is None:
        return ""
    span = timedelta(microseconds=(mark - lost.lowest) // MICROSECOND)
    return f", by {'up to ' * (lost.rows > 1)}{duration(span)}" if span >= timedelta(seconds=1) else ""


def _cause(difference: Difference, seen: Inspection, behind: Cause) -> Cause:  # In order of rank.
    stamp, mark = difference.watermark, seen.proof.mark
    is_older = difference.copied is not None and stamp is not None and difference.copied < stamp
    was_undone = seen.proof.overtaken and _can_be_undone(difference.kind, seen)
    if difference.cause == Cause.VANISHED and was_undone:
        return Cause.OVERLAPPED
    if difference.cause not in (None, Cause.NEVER_COPIED):
        return Cause(str(difference.cause))
    if not seen.destination.rows:
        return Cause.EMPTY_DESTINATION
    if seen.comparison.watermark is None:
        return Cause.NEVER_COPIED
    if stamp is None:
        return Cause.NULL_WATERMARK
    if behind in (Cause.FUTURE_WATERMARK, Cause.SOURCE_RESTARTED):
        return behind
    if behind is Cause.PRECISION and mark is not None and stamp <= (seen.proof.cut or mark):
        return behind
    # A run that succeeded since, and went past it, leaves the row behind the watermark.
    if mark is None or stamp > mark or (difference.cause and seen.proof.evidence.unfinished):
        return Cause.NEVER_COPIED
    if is_older and was_undone:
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
