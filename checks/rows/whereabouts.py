"""Where a server can find whole rows again, so that a streamed side need not send every row twice."""

from collections.abc import Collection
from dataclasses import replace

from checks.findings import Key
from checks.pairing import Pair
from checks.rows.comparison import Comparison, Side
from checks.tables import WATERMARK, Buckets, Field, Form, OneOf, Place, Value

# Those that tell rows apart most often come first.
_SOUGHT = (Form.GUID, Form.INSTANT, Form.INTEGER, Form.NUMBER, Form.TEXT)


def whereabouts(comparison: Comparison, keys: Collection[Key]) -> tuple[OneOf | None, OneOf | None]:
    """For the source and the destination: what these rows have in one column, where that is of use."""
    source, destination = comparison.source, comparison.destination
    if not (keys and comparison.keyless and (source.table.keeps_rows or destination.table.keeps_rows)):
        return None, None
    if not (column := _sought_column(comparison)):
        return None, None
    # A destination that keeps its rows answers for free, but only the source knows the missing ones.
    found = _values(destination, column.destination, keys) if destination.table.keeps_rows else {}
    found |= _values(source, column.source, {*keys} - found.keys())
    values = frozenset(found.values())
    return OneOf(column.source, values), OneOf(column.destination, values)


def _sought_column(comparison: Comparison) -> Pair | None:
    first = comparison.key[0].source
    place = first.of if isinstance(first, Place) else ()
    plain = (
        each
        for each in comparison.digested
        if each.form in _SOUGHT
        if each.source.is_plain or not comparison.source_table.keeps_rows
        if each.destination.is_plain or not comparison.destination_table.keeps_rows
    )
    return min(plain, key=lambda each: (each.source not in place, _SOUGHT.index(each.form)), default=None)


def _values(side: Side, field: Field, keys: Collection[Key]) -> dict[Key, Value]:
    """In the watermark's stead, since equal rows then come as one."""
    side = replace(side, view=replace(side.view, watermark=field), always=side.view.where)
    return {key: rows[0][WATERMARK] for key, rows in side.lookup(Buckets(), keys).items()}
