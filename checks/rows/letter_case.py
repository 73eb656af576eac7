"""Keys that changed their letter case at the source, where neither side minds case."""

from dataclasses import replace

from checks.findings import Key
from checks.rows.comparison import Comparison, Side
from checks.tables import KEY, Buckets, Form, Row, View

Rows = dict[Key, list[Row]]


def matched_in_any_case(comparison: Comparison, source: Rows, copies: Rows) -> tuple[Rows, Rows]:
    """A merge finds `abc` by `ABC`, and keeps the old spelling. Such a copy goes under the source's key."""
    blind = [
        part.form is Form.TEXT and part.source.column.ignores_case and part.destination.column.ignores_case
        for part in comparison.key
    ]
    if not any(blind):
        return source, copies
    left, right = comparison.source, comparison.destination
    kept = _respelled(right, left, blind, source.keys() - copies.keys())
    renamed = _respelled(left, right, blind, copies.keys() - source.keys())
    return source, {key: rows for key, rows in copies.items() if key not in renamed} | kept


def _respelled(side: Side, other: Side, blind: list[bool], keys: set[Key]) -> Rows:
    """One side's rows for these keys, under a spelling that the other side has no row for."""

    def folded(key: Key) -> Key:
        parts = zip(key, blind, strict=True)
        return tuple(part.lower() if folds and isinstance(part, str) else part for part, folds in parts)

    fields = tuple(replace(field, folded=folds) for field, folds in zip(side.view.key, blind, strict=True))
    view = View(fields, values=side.view.key, where=side.always)
    found = side.table.lookup(view, Buckets(), set(map(folded, keys)))
    spellings = {row[KEY + len(fields) :] for row in found}
    free = side.lookup(Buckets(), spellings - other.lookup(Buckets(), spellings).keys())
    by_folded = {folded(key): rows for key, rows in free.items()}
    return {key: by_folded.pop(folded(key)) for key in sorted(keys, key=repr) if folded(key) in by_folded}
