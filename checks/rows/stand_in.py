"""W, which stands in for the job's watermark: the highest among the rows that the job can have written."""

from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from checks.bound import Bound, job_bound
from checks.columns import SECOND, from_ticks
from checks.rows.comparison import Comparison, by_key
from checks.rows.survey import EMPTY, Survey, total
from checks.tables import WATERMARK, Between, Buckets

_TIED = 200
_MOST_FOREIGN = 100_000


def read_bound(comparison: Comparison) -> Bound | None:
    if comparison.watermark is None:
        return None
    return job_bound(comparison.spec, comparison.source_table, comparison.destination_table)


def bound_mark(comparison: Comparison, bound: Bound) -> int:
    """The job's real watermark, which takes W's place, on the clock by which the sides are compared."""
    zone = comparison.watermark.source.zone if comparison.watermark else None
    if not zone or not 1 < from_ticks(bound.mark).year < 9999:
        return bound.mark
    offset = from_ticks(bound.mark).astimezone(ZoneInfo(zone)).utcoffset() or timedelta()
    return bound.mark + int(offset.total_seconds()) * SECOND


def surveyed_mark(comparison: Comparison, survey: Survey) -> int | None:
    """A bucket that is the same on both sides vouches for its rows, which mostly spares any query."""
    top = total(survey.destination).highest
    alike = {b: each for b, each in survey.destination.items() if survey.source.get(b, EMPTY)[:2] == each[:2]}
    floor = total(alike).highest
    if top is None or floor == top:
        return top
    return stand_in(comparison, top, floor, survey)


def stand_in(comparison: Comparison, top: int | None, floor: int | None, survey: Survey) -> int | None:
    """`top` is the destination's highest watermark, and W is known to be no lower than `floor`.

    A row counts where the source has its key, at the same or a later watermark.
    """
    pair = comparison.watermark
    if pair is None or top is None:
        return None
    comparison = replace(comparison, values=())
    side = comparison.destination
    for above, most in ((top - 1, _TIED), (floor, _MOST_FOREIGN)):
        view = replace(side.view, where=(*side.view.where, Between(pair.destination, above=above)))
        copies = by_key(side.table.rows(view, survey.buckets, _few_above(survey, above), most), len(view.key))
        stamps = (
            copy[WATERMARK]
            for key, (row, *_) in comparison.source.lookup(Buckets(), copies).items()
            for copy in copies[key]
            if row[WATERMARK] is not None and copy[WATERMARK] < row[WATERMARK] + pair.tolerance
        )
        # A run did write the rows that landed without their key.
        blank = (copy[WATERMARK] for key, own in copies.items() if None in key for copy in own)
        if (mark := max((*stamps, *blank), default=None)) is not None:
            return min(int(mark), top)
    if comparison.keyless and floor is None:
        # Where a column is altered throughout, no row is on both sides. The watermark alone must vouch.
        at_top = Between(pair.source, top - pair.tolerance, top + pair.tolerance - 1)
        return top if comparison.source_table.has_more_rows_than(0, [at_top]) else None
    return floor


def _few_above(survey: Survey, stamp: int | None) -> list[int] | None:
    """The destination's ranges that hold a later watermark, if to fetch them spares a scan."""
    tops = ((bucket, each.highest) for bucket, each in survey.destination.items())
    higher = [bucket for bucket, top in tops if top is not None and (stamp is None or top > stamp)]
    return higher if survey.buckets.width and len(higher) < 5 else None
