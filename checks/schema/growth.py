"""How fast an integer column's highest value rises, where it rises with time at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import NamedTuple

from checks.columns import DAY, HOUR
from checks.tables import Between, Field, Measure, Table

# In days. The first in which the column rises decides, so recent growth counts most.
_WINDOWS = (7, 28, 182)
_STEPS = 8
_IDLE = 30 * DAY
_CHANCE = 1e-6
_COLUMNS_AT_ONCE = 30  # A query may be held to 1,664 values.
LEAST_SPAN = 12 * HOUR


class GrowthReading(NamedTuple):
    at: int  # In ticks.
    highest: int
    rows: int


@dataclass(frozen=True)
class Growth:
    first: GrowthReading
    last: GrowthReading
    per_day: float


def growth_of(readings: Sequence[GrowthReading]) -> Growth | None:
    """A single leap, such as a reseeded identity or a placeholder value, is left out."""
    steps = sorted((b.highest - a.highest, b.at - a.at) for a, b in pairwise(readings) if b.at > a.at)
    if len(steps) > 2 and steps[-1][0] > 3 * sum(rise for rise, _ in steps[:-1]):
        steps.pop()
    rise, span = sum(rise for rise, _ in steps), sum(span for _, span in steps)
    return Growth(readings[0], readings[-1], rise * DAY / span) if rise > 0 else None


def growth_by_watermark(
    table: Table, watermark: Field, columns: Sequence[Between], present: int
) -> Iterator[tuple[Between, Growth]]:
    """Each column's highest value among the rows up to a time is a reading of that time."""
    known = Between(watermark, up_to=present)
    first, last = table.measure(Measure("min", watermark), Measure("max", watermark), where=[known])
    if last is None or last - first < LEAST_SPAN or present - last > _IDLE:
        return
    spans = dict.fromkeys(min(days * DAY, last - first) for days in _WINDOWS)
    edges = [last - span * step // _STEPS for span in spans for step in range(_STEPS, -1, -1)]
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        batch = columns[start : start + _COLUMNS_AT_ONCE]
        profile = _profile(table, watermark, batch, edges)
        for place, column in enumerate(batch):
            readings = [(at, tops[place], rows) for at, rows, *tops in profile]
            windows = (readings[i : i + _STEPS + 1] for i in range(0, len(readings), _STEPS + 1))
            if growth := next(filter(None, map(_steady_growth, windows)), None):
                yield column, growth


def _profile(
    table: Table, watermark: Field, columns: Sequence[Between], edges: Sequence[int]
) -> list[tuple[int, ...]]:
    """For each edge: the last watermark up to it, the rows, and each column's highest value."""
    measures: list[Measure] = []
    for edge in edges:
        before = Between(watermark, up_to=edge)
        measures += (Measure("max", watermark, (before,)), Measure("count", where=(before,)))
        measures += (Measure("max", column.field, (before, column)) for column in columns)
    answers, width = table.measure(*measures), len(columns) + 2
    return [answers[start : start + width] for start in range(0, len(answers), width)]


def _steady_growth(window: Sequence[tuple[int, int | None, int]]) -> Growth | None:
    readings = [GrowthReading(at, highest, rows) for at, highest, rows in window if highest is not None]
    rises = sum(b.highest > a.highest for a, b in pairwise(readings))
    return growth_of(readings) if 2 * rises >= _STEPS else None


def is_no_accident(table: Table, field: Field, growth: Growth) -> bool:
    """The highest of many random values creeps up too, but by a few records, not by a run of them."""
    first, last = growth.first, growth.last
    quarter = (last.highest - first.highest) // 4
    on_the_way = Between(field, first.highest + quarter, last.highest - quarter)
    records, between = table.measure(
        Measure("distinct", field),
        Measure("count", where=(on_the_way,)),
        where=[Between(field, first.highest, last.highest)],
    )
    if last.rows <= first.rows:  # Old rows are purged, so the count does not tell how many are new.
        return bool(between and records >= 20)
    new = last.rows - first.rows
    if records >= new:
        return bool(between)
    # The chance that the highest values of all are all in new rows, were values unrelated to time.
    chance: float = prod((new - n) / (last.rows - n) for n in range(min(records, 10_000)))
    return bool(between) and chance < _CHANCE
