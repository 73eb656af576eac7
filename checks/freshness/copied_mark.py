"""How far the job has copied, where others write to the destination too."""

from contextlib import suppress
from dataclasses import replace

from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.pairing import Pair, key_pairs, matching_key
from checks.tables import KEY, WATERMARK, Between, Buckets, Measure, Row, Table, View
from checks.zone_shift import possible_shifts

_ROUNDS = 11  # Each looks at a span so much wider that the last takes in any 64-bit watermark.
_WIDENING = 64
_ROWS = 1_000
_VALUES = 50


def copied_mark(spec: TableSpec, pair: Pair, source: Table, destination: Table, top: int) -> int:
    """The destination's highest watermark, up to `top`, on a row that the job can have written.

    That is a row whose key the source has at the same or a later watermark; with no key, one whose watermark
    the source has. Where there is no such row at all, the sides cannot be matched, and `top` stands.
    """
    key: tuple[Pair, ...] = ()
    with suppress(Unreadable):  # The row comparison tells of that.
        key = key_pairs(spec, matching_key(spec, source, destination), source.columns, destination.columns)
    copy, shifts = replace(pair.destination, unit=1), possible_shifts(spec, pair, source, top)
    view = View(tuple(part.destination for part in key) or (copy,), copy)
    upper: int | None = top
    for step in range(_ROUNDS):
        if upper is None:
            break
        lower = max(upper - _WIDENING**step, -(2**63) + 1)
        span = replace(view, where=(Between(copy, lower, upper),))
        rows = list(destination.rows(span, Buckets(), limit=_ROWS))
        if (
            vouched := _by_key(pair, key, source, rows, shifts)
            if key
            else _by_value(pair, source, rows, shifts)
        ):
            return max(vouched)
        (upper,) = destination.measure(Measure("max", copy), where=[Between(copy, up_to=lower)])
    return top


def _by_key(
    pair: Pair, key: tuple[Pair, ...], source: Table, rows: list[Row], shifts: list[int]
) -> list[int]:
    view = View(tuple(part.source for part in key), pair.source)
    found = source.lookup(view, Buckets(), {row[KEY:] for row in rows})
    held = {row[KEY:]: row[WATERMARK] + pair.tolerance for row in found if row[WATERMARK] is not None}
    return [
        row[WATERMARK] for row in rows if row[KEY:] in held and held[row[KEY:]] > row[WATERMARK] + min(shifts)
    ]


def _by_value(pair: Pair, source: Table, rows: list[Row], shifts: list[int]) -> list[int]:
    field, near = replace(pair.source, unit=1), pair.tolerance
    probes = [
        (value, value + s) for value in sorted({row[WATERMARK] for row in rows})[-_VALUES:] for s in shifts
    ]
    if not probes:
        return []
    counts = source.measure(
        *(Measure("count", where=(Between(field, at - near, at + near - 1),)) for _, at in probes),
        where=[Between(field, above=min(at for _, at in probes) - near)],
    )
    return [value for (value, _), count in zip(probes, counts, strict=True) if count]
