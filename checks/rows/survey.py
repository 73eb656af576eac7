"""One scan of each side, as a digest for each bucket of keys."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import log
from typing import Any

from checks.rows.comparison import Comparison, Side
from checks.rows.spelling import require_comparable_keys
from checks.tables import Buckets, Checksum, Measure

# Enough that a differing bucket is quick to fetch, and few enough that the digests are small.
BUCKETS = 4_093
_BUCKETS_OF_A_WINDOW = 61
_NARROWEST = 256
_MOST_BUCKETS = 150_000
_RANGES_A_DIFFERENCE = 4  # Few will do, since a range names its lone missing row.
_HASHES_A_DIFFERENCE = 30
_PLACES = (3_000, 6_000, 9_000, 12_000)  # Of the keys that foretell scattered differences.
_TOO_FEW_TO_MISJUDGE = 50_000  # Rows. The source's keys alone then size the ranges, which spares a query.
# Up to this many rows, or one in 32, cost less to fetch than another scan.
CHEAP_TO_FETCH = 150_000
_LARGEST_BUCKET = 150_000  # A bucket is compared in memory.

EMPTY = Checksum(0, 0)


@dataclass(frozen=True)
class Survey:
    buckets: Buckets
    source: dict[int, Checksum]
    destination: dict[int, Checksum]

    @property
    def mostly_differs(self) -> bool:
        shared = self.source.keys() & self.destination.keys()
        return 2 * sum(self.source[b][:2] != self.destination[b][:2] for b in shared) > len(shared)


def total(digests: dict[int, Checksum]) -> Checksum:
    rows, _, stamps, nulls, _ = zip(EMPTY, *digests.values(), strict=True)
    return Checksum(sum(rows), 0, max(set(stamps) - {None}, default=None), sum(nulls))


def first_buckets(comparison: Comparison, seed: int) -> Buckets:
    """Ranges where the key is one integer, since its index can then fetch a bucket. Otherwise a hash."""
    hashed = Buckets(count=BUCKETS, seed=seed, native=comparison.native, by_place=comparison.has_places)
    if comparison.after is not None:
        return replace(hashed, count=_BUCKETS_OF_A_WINDOW)
    if not comparison.key_is_number:
        return hashed
    sizes = comparison.source_table.estimated_rows, comparison.destination_table.estimated_rows
    if all(size and size <= _TOO_FEW_TO_MISJUDGE for size in sizes):
        source = destination = _landmarks(comparison.source)
    else:
        source, destination = comparison.on_both(_landmarks)
    keys = [key for key in (*source, *destination) if key is not None] or [0]
    span = max(keys) - min(keys)
    coarse = replace(hashed, width=max(_NARROWEST, span // BUCKETS + 1))
    if comparison.part or None in (*source, *destination):
        return coarse
    # Where rows are absent all along, the two sides' n-th keys drift apart. The coarse scan would be wasted.
    gaps = [abs(left - right) for left, right in zip(source[1:-1], destination[1:-1], strict=True)]
    if not all(near < far for near, far in pairwise([0, *gaps])):
        return coarse
    sampled = min(source[-2], destination[-2]) - min(keys)
    rows, share = _PLACES[-1] * span / sampled, gaps[-1] / sampled
    return _fine_ranges(coarse, span, _finer_count(rows * share, _RANGES_A_DIFFERENCE))


def _landmarks(side: Side) -> tuple[Any, ...]:
    key = side.view.key[0]
    early = (Measure("nth", key, place=place) for place in _PLACES)
    return side.table.measure(Measure("min", key), *early, Measure("max", key))


def take_survey(comparison: Comparison, buckets: Buckets) -> Survey:
    buckets = replace(buckets, native=comparison.native)
    source, destination = comparison.on_both(lambda side: side.table.digests(side.view, buckets))
    if None in source or None in destination:  # No range holds a NULL key.
        return take_survey(comparison, replace(buckets, width=None, offsets=False, count=BUCKETS))
    if source and destination and all(source.get(b, EMPTY)[:2] != d[:2] for b, d in destination.items()):
        require_comparable_keys(comparison)
    return Survey(buckets, keyed(source), keyed(destination))


def finer_buckets(survey: Survey, imbalance: dict[int, int]) -> Buckets | None:
    """Buckets for a second scan, where differences are so scattered that fetching would cost more.

    `imbalance` has the difference in rows for each bucket that differs.
    """
    if not imbalance:
        return None
    rows = total(survey.source).rows + total(survey.destination).rows
    digests = (
        side.get(bucket, EMPTY) for bucket in imbalance for side in (survey.source, survey.destination)
    )
    if (survey.buckets.width or survey.buckets.by_place) and any(
        digest.rows > _LARGEST_BUCKET for digest in digests
    ):
        # One far-off key has squeezed the rest into a range too large to hold, or many rows share a place.
        return replace(survey.buckets, width=None, by_place=False, count=BUCKETS)
    shared = survey.source.keys() & survey.destination.keys()
    sizes = [survey.source[b].rows + survey.destination[b].rows for b in shared & imbalance.keys()]
    if sum(sizes) <= max(CHEAP_TO_FETCH, rows // 32):
        return None
    # Stale rows leave counts equal, but the share of buckets that differ tells how many there are.
    by_share = -len(shared) * log(1 - len(sizes) / (len(shared) + 1))
    expected = max(by_share, sum(abs(imbalance[b]) for b in shared & imbalance.keys()))
    evenly_spread = max(sizes) < 20 * rows / BUCKETS
    ranged = bool(survey.buckets.width) and evenly_spread
    count = _finer_count(expected, _RANGES_A_DIFFERENCE if ranged else _HASHES_A_DIFFERENCE)
    if rows * expected / count > sum(sizes) / 3:
        return None
    if ranged:
        return _fine_ranges(survey.buckets, (survey.buckets.width or 0) * len(shared), count)
    # Not divisible by 2, 3 or 5, so that keys which step by a round number still spread.
    return replace(survey.buckets, width=None, count=count // 30 * 30 + 7)


def _finer_count(differences: float, buckets_each: int) -> int:
    return int(min(max(differences * buckets_each, 4 * BUCKETS), _MOST_BUCKETS))


def _fine_ranges(buckets: Buckets, span: int, count: int) -> Buckets:
    width = max(2, span // count)
    return replace(buckets, width=width, offsets=width < 2**31)


def keyed(digests: dict[int | None, Checksum]) -> dict[int, Checksum]:
    return {bucket: digest for bucket, digest in digests.items() if bucket is not None}
