"""Which columns' values are compared, and what to say when they differ."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from checks.columns import Column, Family
from checks.findings import Unreadable
from checks.pairing import Pair, counterpart, is_ignored, leniently, pair
from checks.rows.comparison import Comparison, Side
from checks.rows.ledger import REMEMBERED
from checks.schema.routes import is_wanted
from checks.tables import Between, Buckets, Condition, Field, Form, Row, Versions, View
from checks.wording import in_yaml, inflected, suggestion

_NEARLY_EVERY = 0.9
_FEWEST_ROWS = 5  # That show a column to differ throughout.
_SAMPLE = 200
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_USUAL = {
    Form.INSTANT: rf"\d{{4}}-\d\d-\d\d([ T]{_CLOCK}( ?(Z|UTC|[+-]\d\d(:?\d\d)?))?)?",
    Form.TIME: _CLOCK,
    Form.NUMBER: r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?",
    Form.GUID: r"[0-9a-f]{1,8}(-[0-9a-f]*){0,4}",  # A cut one too.
    Form.INTEGER: r"true|false|yes|no|[tfyn01]",
}


def with_values(comparison: Comparison) -> tuple[Comparison, tuple[str, ...]]:
    """The comparison with every other copied column, and a remark on those that cannot be compared."""
    if comparison.keyless:
        return comparison, ()
    ignored = _ignored(comparison)
    if comparison.versions is Versions.SNAPSHOTS:
        return comparison, ("Values were not compared: nothing tells which copy of a row is the newest.",)
    spec, source, destination = comparison.spec, comparison.source_table, comparison.destination_table
    taken = {part.name for part in (*comparison.key, comparison.watermark) if part}
    taken |= ignored
    if (mark := comparison.watermark) and _is_text_on_both_sides(mark):
        taken.discard(mark.name)  # Two values that follow no notation would pass for equal.
    copies = {
        column: copied
        for column in source.columns
        if column.name not in taken
        and is_wanted(spec, column.name)
        and (copied := counterpart(spec, column.name, destination.columns, source.columns))
    }
    changing = source.changing_columns() if copies else ()
    masked = [column for column, copied in copies.items() if column.masked or copied.masked]
    left_out = {*changing, *(column.name for column in masked)}
    pairs = [_as_shown(_paired(comparison, *both)) for both in copies.items() if both[0].name not in left_out]
    odd = _oddly_spelt(comparison, pairs)
    values = tuple(_by_presence(each) if each in odd else each for each in pairs)
    remarks = {
        "Not compared, as they are masked for this login, which lacks UNMASK": masked,
        "Not compared, as the source computes them anew at each read": [
            c for c in copies if c.name in changing
        ],
        "Not compared, except for NULL, as each side spells the type its own way": [
            each.source.column for each in values if each.form is Form.PRESENCE
        ],
    }
    told = (f"{why}: {', '.join(c.name for c in columns)}." for why, columns in remarks.items() if columns)
    return replace(comparison, values=values), tuple(told)


def _paired(comparison: Comparison, column: Column, copied: Column) -> Pair:
    both, families = pair(column, copied), {column.type.family, copied.type.family}
    if Family.ROWVERSION in families and families <= {Family.ROWVERSION, Family.BINARY}:
        return pair(column, copied, Form.BINARY)
    if both.form is Form.TEXT and families != {Family.TEXT}:
        same_engine = comparison.source_table.traits == comparison.destination_table.traits
        return both if same_engine and column.type == copied.type else _by_presence(both)
    return leniently(both)


def _as_shown(both: Pair) -> Pair:
    """Where a read cuts one side's long values, both sides are compared up to the cut."""
    sides = (both.source, both.destination)
    cut = min(filter(None, (side.column.cut_at for side in sides)), default=None)
    if cut is None or both.form not in (Form.TEXT, Form.BINARY):
        return both
    if any(4 * (side.column.type.length or cut) < cut for side in sides):  # No faithful value gets that far.
        return both
    return Pair(*(replace(side, cut_at=2 * cut if both.form is Form.BINARY else cut) for side in sides))


def _is_text_on_both_sides(both: Pair) -> bool:
    families = {side.column.type.family for side in (both.source, both.destination)}
    return families == {Family.TEXT} and both.form is Form.INTEGER


def _by_presence(both: Pair) -> Pair:
    return pair(both.source.column, both.destination.column, Form.PRESENCE)


def _oddly_spelt(comparison: Comparison, pairs: Sequence[Pair]) -> set[Pair]:
    """Those that one side holds as text, mostly in a format of its own, such as 31/12/2026 or $1.50."""
    odd = set()
    for name in ("source", "destination"):
        fields = {each: getattr(each, name) for each in pairs if each.form in _USUAL}
        texts = {
            each: Field(f.column, Form.TEXT)
            for each, f in fields.items()
            if f.column.type.family is Family.TEXT
        }
        side = getattr(comparison, name)
        for each, sample in zip(texts, _samples(side, list(texts.values())), strict=True):
            # Text without a digit is no format of a number or time, but damage.
            spelt = [
                text for text in sample if re.search(r"\w" if each.form is Form.INTEGER else r"\d", text)
            ]
            usual = sum(bool(re.fullmatch(_USUAL[each.form], text.strip(), re.IGNORECASE)) for text in spelt)
            if 2 * usual < len(spelt):
                odd.add(each)
    return odd


def _samples(side: Side, fields: Sequence[Field]) -> Iterator[list[str]]:
    """Some values of each. A column that is NULL in the first rows takes a query of its own."""

    def read(values: Sequence[Field], *where: Condition) -> list[Row]:
        view = View(side.view.key, values=tuple(values), where=where)
        return [row[-len(values) :] for row in side.table.rows(view, Buckets(), limit=_SAMPLE)]

    first = read(fields) if fields else []
    for place, field in enumerate(fields):
        sample = [row[place] for row in first if row[place] is not None]
        if len(sample) < _FEWEST_ROWS and len(first) == _SAMPLE:
            sample = [text for (text,) in read([field], Between(field))]
        yield sample


def altered_finding_words(
    columns: Counter[str], altered_rows: int, compared_rows: int
) -> tuple[str, str, str]:
    """The cause, advice and reason. `columns` may count only a sample of the altered rows."""
    most = max(columns.values(), default=0)
    widespread = altered_rows >= max(_FEWEST_ROWS, _NEARLY_EVERY * compared_rows)
    if not widespread or most < _NEARLY_EVERY * min(altered_rows, REMEMBERED):
        return (
            "An update kept its old watermark, the copy cut the values, or the destination was edited.",
            inflected(
                "Widen a column that cuts values, then copy [that row|those rows] again.", altered_rows
            ),
            "values_differ",
        )
    names = [name for name, rows in columns.most_common() if rows >= _NEARLY_EVERY * most]
    cause = " [differs|differ] in nearly every row: the job does not copy [it|them] as [it is|they are], "
    advice = "If that is meant, add `ignore_columns: [{}]` to the table. If not, mend the job and copy again."
    return (
        ", ".join(names) + inflected(cause + "or something changes [it|them] afterwards.", len(names)),
        advice.format(", ".join(map(in_yaml, names))),
        "values_differ",
    )


def _ignored(comparison: Comparison) -> set[str]:
    """The source's names for what `ignore_columns` lists."""
    spec = comparison.spec
    known = [c.name for c in (*comparison.source_table.columns, *comparison.destination_table.columns)]
    for name in spec.ignore_columns:
        if name.casefold() not in map(str.casefold, known):
            cause = f"Neither side has a column {name}, which `ignore_columns` names."
            raise Unreadable(cause, suggestion(name, known))
    for part in (*comparison.key, comparison.watermark):
        if part and is_ignored(spec, part.name, part.destination.column):
            role = "watermark" if part is comparison.watermark else "key"
            raise Unreadable(
                f"`ignore_columns` names {part.name}, but rows are compared by that: it is the {role}.",
                "Take it out of `ignore_columns`.",
            )
    ours, theirs = comparison.source_table.columns, comparison.destination_table.columns
    names = (column.name for column in ours if spec.ignore_columns)
    return {name for name in names if is_ignored(spec, name, counterpart(spec, name, theirs, ours))}
