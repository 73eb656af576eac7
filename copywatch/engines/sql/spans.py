"""A few closed ranges that cover many numbers, so that a filter stays cheap for each row."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

MOST_SPANS = 16


def few_spans(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Over these rising ranges, parted at the widest gaps."""
    gaps = sorted(range(1, len(ranges)), key=lambda at: ranges[at - 1][1] - ranges[at][0])
    cuts = [0, *sorted(gaps[: MOST_SPANS - 1]), len(ranges)] if ranges else []
    return [(ranges[first][0], ranges[end - 1][1]) for first, end in pairwise(cuts)]


def spans_over(numbers: Iterable[int]) -> list[tuple[int, int]]:
    return few_spans([(number, number) for number in sorted(set(numbers))])
