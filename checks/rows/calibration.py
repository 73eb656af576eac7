"""Learns from a sample what the copy does to times: whether it rounds or cuts, how much it keeps, which zone.

Types alone do not tell. A wrong guess would make every row look different.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from checks.columns import MILLISECOND, SECOND, from_ticks, to_ticks
from checks.pairing import Pair
from checks.rows.comparison import Comparison, by_key
from checks.rows.differences import newest
from checks.tables import KEY, WATERMARK, Between, Buckets, Field, Form, Measure, Row

_SAMPLE = 200
_ENOUGH = 5  # Rows that show a habit, however many others have changed since they were copied.

Matched = Sequence[tuple[Row, Row]]  # A source row and its copy.


def has_times(comparison: Comparison) -> bool:
    return any(pair.form is Form.INSTANT for pair in _pairs(comparison))


def changes_precision(comparison: Comparison) -> bool:
    return any(pair.source.unit > 1 for pair in _pairs(comparison))


def calibrated(comparison: Comparison) -> Comparison:
    if comparison.keyless:  # Its digest is calibrated already.
        return comparison
    destination = comparison.destination
    first = list(destination.table.rows(destination.view, Buckets(), limit=_SAMPLE))
    sample = by_key(first, len(comparison.key))
    found = comparison.source.lookup(Buckets(), sample)
    if len(found) < len(sample) and any(part.source.unit > 1 for part in comparison.key):
        rounding = replace(
            comparison, key=tuple(part.kept_to(part.source.unit, True) for part in comparison.key)
        )
        found_by_rounding = rounding.source.lookup(Buckets(), sample)
        if len(found_by_rounding) > len(found):
            comparison, found = rounding, found_by_rounding
    matched: Matched = [(rows[0], newest(sample[key])) for key, rows in found.items()]
    if len(first) == _SAMPLE and _current(comparison, matched) < _ENOUGH:
        matched = _from_the_source(comparison) or matched
    pairs = dict(enumerate(comparison.values, KEY + len(comparison.key)))
    pairs |= {WATERMARK: comparison.watermark} if comparison.watermark else {}
    fitted = {place: _fitted(comparison, pair, matched, place) for place, pair in pairs.items()}
    watermark = fitted.get(WATERMARK)
    shown = [pair for place, pair in fitted.items() if len(_times(matched, place)) >= _ENOUGH]
    values = (pair if pair in shown else _like(pair, shown) for at, pair in fitted.items() if at != WATERMARK)
    return replace(comparison, watermark=watermark, values=tuple(values))


def _like(pair: Pair, others: Sequence[Pair]) -> Pair:
    """A column that is mostly NULL shows no habit, so it takes that of another with the same two types."""

    def types(each: Pair) -> tuple[object, ...]:
        return each.form, each.source.column.type, each.destination.column.type

    for other in others:
        if pair.form in (Form.INSTANT, Form.TIME) and types(other) == types(pair):
            sides = ((pair.source, other.source), (pair.destination, other.destination))
            return Pair(*(replace(own, unit=to.unit, rounds=to.rounds, zone=to.zone) for own, to in sides))
    return pair


def _pairs(comparison: Comparison) -> list[Pair]:
    return [pair for pair in (*comparison.key, comparison.watermark, *comparison.values) if pair]


def _current(comparison: Comparison, matched: Matched) -> int:
    """How many of the copies are of the version that the source holds."""
    watermark = comparison.watermark
    if watermark is None or watermark.form is not Form.INSTANT:
        return len(matched)
    return len(_alike(comparison, watermark, _times(matched, WATERMARK)))


def _from_the_source(comparison: Comparison) -> Matched:
    """For a destination that starts with old versions, or with rows that the source has purged."""
    source, destination = comparison.source, comparison.destination
    view = source.view
    if view.watermark and destination.view.watermark:
        highest = Measure("max", replace(destination.view.watermark, unit=1))
        (mark,) = destination.table.measure(highest, where=destination.view.where)
        view = replace(view, where=(*view.where, Between(view.watermark, up_to=mark)))
    sample = by_key(source.table.rows(view, Buckets(), limit=_SAMPLE), len(comparison.key))
    return [(sample[key][0], newest(rows)) for key, rows in destination.lookup(Buckets(), sample).items()]


def _times(matched: Matched, place: int) -> list[tuple[int, int]]:
    return [(a[place], b[place]) for a, b in matched if None not in (a[place], b[place])]


def _alike(comparison: Comparison, pair: Pair, times: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Times further apart are of a row that has changed, and say nothing of how the copy keeps them."""
    whole = [each.kept_to(1, False) for each in (pair, *_in_local_time(comparison, pair))]
    near = max(SECOND, pair.source.unit)
    return [
        (a, b)
        for a, b in times
        if any(abs(_read(p.source, a) - _read(p.destination, b)) < near for p in whole)
    ]


def _fitted(comparison: Comparison, pair: Pair, matched: Matched, place: int) -> Pair:
    if pair.form not in (Form.INSTANT, Form.TIME):
        return pair
    every = _times(matched, place)
    times = _alike(comparison, pair, every)
    if not times:
        return pair

    def agreement(candidate: Pair) -> float:
        agreeing = sum(_read(candidate.source, a) == _read(candidate.destination, b) for a, b in times)
        return agreeing / len(times)

    declared = max(_roundings(pair, pair.source.unit), key=agreement)
    # Only overwhelming evidence overrules the types, or a real loss could pass for a habit of the copy.
    # One value shows no habit, but one watermark must do, or a table of a single row would be stale.
    too_few = len(times) < min(_ENOUGH, len(every) / 2) or (len(times) == 1 and place != WATERMARK)
    if agreement(declared) >= 0.5 or too_few:
        return declared
    kept = [u for u in (MILLISECOND, SECOND) if u > pair.source.unit and all(b % u == 0 for _, b in every)]
    candidates = (
        candidate
        for shifted in (pair, *_in_local_time(comparison, pair))
        for unit in (pair.source.unit, *kept)
        for candidate in _roundings(shifted, unit)
    )
    best = max(candidates, key=agreement)
    return best if agreement(best) >= 0.8 else declared


def _roundings(pair: Pair, unit: int) -> list[Pair]:
    return [pair.kept_to(unit, rounds) for rounds in ((False, True) if unit > 1 else (False,))]


def _in_local_time(comparison: Comparison, pair: Pair) -> Iterator[Pair]:
    """Where one side holds instants and the other a zone's wall clock, the copy may have converted them."""
    spec, zoned = comparison.spec, (pair.source.column.type.zoned, pair.destination.column.type.zoned)
    if zoned == (False, True) and spec.source_timezone:
        yield replace(pair, destination=replace(pair.destination, zone=spec.source_timezone))
    if zoned == (True, False) and spec.destination_timezone:
        yield replace(pair, source=replace(pair.source, zone=spec.destination_timezone))


def _read(field: Field, ticks: int) -> int:
    """What the engine would return for this field, given the column's whole value."""
    at = from_ticks(ticks)
    if field.zone and 1 < at.year < 9999:
        ticks += to_ticks(at + (at.astimezone(ZoneInfo(field.zone)).utcoffset() or timedelta())) - to_ticks(
            at
        )
    return (ticks + (field.unit // 2 if field.rounds else 0)) // field.unit
