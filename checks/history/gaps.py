"""A job's schedule, as the starts of its runs show it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise


def gaps_between(starts: Sequence[int], now: datetime) -> list[int]:
    """In seconds, the shortest first."""
    until = now.timestamp()
    return sorted(later - start for start, later in pairwise(starts) if later <= until)


def usual_gap(gaps: Sequence[int]) -> timedelta | None:
    if len(gaps) < 2:
        return None
    middle = gaps[len(gaps) // 2]
    alike = [gap for gap in gaps if abs(gap - middle) <= middle / 10]
    return timedelta(seconds=alike[0]) if 5 * len(alike) >= 3 * len(gaps) else None


def longest_gap(gaps: Sequence[int]) -> timedelta | None:
    """A long gap that has had time to come again, and has not, was an outage."""
    if len(gaps) > 1 and gaps[-1] > 2 * gaps[-2] and sum(gaps[:-1]) > max(gaps[-1], 14 * 86_400):
        gaps = gaps[:-1]
    return timedelta(seconds=gaps[-1]) if gaps else None
