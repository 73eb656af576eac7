"""Tells a key that the copy spells another way from a table whose every row is lost."""

import re
from collections.abc import Collection

from checks.columns import FIRST_TICK, Family
from checks.findings import Key, Unreadable
from checks.pairing import Pair
from checks.rows.comparison import Comparison, Side, by_key
from checks.tables import Buckets, Form

_SAMPLE = 200
_FEWEST_KEYS = 5
_USUAL = {
    Form.GUID: re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    Form.NUMBER: re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"),
}


def require_comparable_keys(comparison: Comparison) -> None:
    """Raises where a key changed its type on the way, and neither side knows any key of the other."""
    converted = {place: part for place, part in enumerate(comparison.key) if _is_converted(part)}
    if not converted:
        return
    originals, copies = comparison.on_both(_sample)
    if min(len(originals), len(copies)) < _FEWEST_KEYS:
        return
    odd = [part for place, part in converted.items() if _is_odd(part, place, [*originals, *copies])]
    if not odd or comparison.source.lookup(Buckets(), copies):
        return
    if comparison.destination.lookup(Buckets(), originals):
        return
    source, copy = odd[0].source.column, odd[0].destination.column
    raise Unreadable(
        f"The key column {source.name} is {source.type.name} at the source and {copy.type.name} at the "
        "destination, and the two sides seem to spell it differently: no sampled key is on both.",
        "Give a `query` source that spells the key as the job does, or set `key: none` to compare counts.",
    )


def _is_converted(part: Pair) -> bool:
    families = {part.source.column.type.family, part.destination.column.type.family}
    if part.form is Form.TEXT:
        return families != {Family.TEXT}
    return (part.form in _USUAL or part.form.is_integer) and Family.TEXT in families


def _is_odd(part: Pair, place: int, keys: Collection[Key]) -> bool:
    if part.form.is_integer:
        return any(int(key[place] or 0) < FIRST_TICK for key in keys)
    usual = _USUAL.get(part.form)
    return usual is None or not all(usual.fullmatch(str(key[place])) for key in keys)


def _sample(side: Side) -> list[Key]:
    keys = by_key(side.table.rows(side.view, Buckets(), limit=_SAMPLE), len(side.view.key))
    return [key for key in keys if None not in key]
