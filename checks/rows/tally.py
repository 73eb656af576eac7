"""An exact count of both sides, held against what the last full comparison knew."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from checks.findings import Kind
from checks.rows.comparison import Side
from checks.rows.inspection import Inspection
from checks.rows.signs import Meter
from checks.tables import Activity, Between, Buckets, Measure, Not, Versions

# A table of up to this many rows is counted at every repeat check, and its counters are never read.
ALWAYS_COUNTED = 20_000

Activities = tuple[Activity | None, Activity | None]


@dataclass(frozen=True)
class Tally:
    """As of the last full comparison, or the last count that agreed with it."""

    gap: int  # The source's rows less the destination's, without those that wait: accepted less extra.
    mark: int  # W then,
    absent: int  # and the waiting rows of which the destination had no version.
    source: Meter | None = None
    destination: Meter | None = None
    # Deletes have brought on a full comparison for nothing. They do not again before the next regular one.
    often_deletes: bool = False


class Gap(NamedTuple):
    """A range, since a row that is written during the count may be new or not."""

    least: int
    most: int


def absent_rows(seen: Inspection) -> int:
    return seen.unproved[Kind.ROWS_MISSING].rows


def first_tally(seen: Inspection, mark: int, activities: Activities) -> Tally:
    gap = seen.source.rows - seen.destination.rows - absent_rows(seen)
    if seen.waiting.rows:  # Too many wait to tell the new from the updated.
        gap = seen.accepted_rows - seen.unproved[Kind.ROWS_EXTRA].rows
    return Tally(gap, mark, absent_rows(seen), *meters(seen, activities))


def meters(seen: Inspection, activities: Activities) -> tuple[Meter | None, Meter | None]:
    pair = seen.comparison.watermark
    if pair is None or pair.source.zone or pair.destination.zone:  # The highest is then not as stored.
        return None, None
    source, destination = activities
    return Meter.started(source, seen.source.highest), Meter.started(destination, seen.destination.highest)


def count_gap(seen: Inspection) -> Gap:
    """`seen` is a look at the newest rows. Rows that were written since are left out."""
    whole = replace(seen.comparison, after=None)
    tops = (seen.source.highest, seen.destination.highest)
    source = whole.source
    (rows, later), (copies, copied_later) = whole.on_both(
        lambda side: _count(side, tops[0] if side == source else tops[1])
    )
    gap = rows - copies - absent_rows(seen)
    return Gap(gap - seen.waiting.rows - copied_later, gap + later)


def _count(side: Side, top: int | None) -> tuple[int, int]:
    """The rows up to `top`, and those above it that may have been among them."""
    view = side.view
    assert view.watermark
    later = Between(replace(view.watermark, unit=1), above=top)
    if view.versions is Versions.BY_WATERMARK:
        keys = side.table.digests(replace(view, where=(*view.where, Not(later))), Buckets())
        return sum(each.rows for each in keys.values()), 0
    rows, above = side.table.measure(Measure("count"), Measure("count", where=(later,)), where=view.where)
    return rows - above, above
