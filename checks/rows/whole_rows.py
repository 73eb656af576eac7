"""A table without a key: the digest of a whole row stands in for one, and equal rows are counted.

Only equal digests match, so each column goes in only as finely as a faithful copy is sure to keep it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from checks.columns import MILLISECOND, SECOND, Family
from checks.jobs import Write
from checks.pairing import Pair, pair
from checks.rows.calibration import calibrated
from checks.rows.comparison import Comparison, Side
from checks.rows.equality import equal, has_layouts
from checks.rows.ledger import Ledger
from checks.rows.recipe import ingredients, is_recipe, whole_row_key
from checks.rows.values import with_values
from checks.tables import KEY, Beyond, Buckets, Field, Form, Row, Table, View
from checks.type_fit import Limits

_SAMPLE = 200
_FEWEST_ROWS = 5  # That show a habit.
_NEARLY_EVERY = 0.9
_ANCHORS_TRIED = 3
_DIGITS_OF_A_DOUBLE = 15
_TIMES = (Form.INSTANT, Form.TIME)


def by_whole_rows(comparison: Comparison, ledger: Ledger) -> Comparison | None:
    """Gives a comparison without a key its digest. None where the two sides share no column."""
    spec, watermark = comparison.spec, comparison.watermark
    plain, remarks = with_values(replace(comparison, spec=replace(spec, write=Write.MERGE)))
    copied = {each.name: each for each in (watermark, *plain.values) if each}
    if not copied:
        return None
    columns = [_coarsened(copied[name], comparison.source_table) for name in sorted(copied)]
    ours = _sample(plain.source, [each.source for each in columns])
    anchors = _anchors(columns, ours, watermark)
    columns = _with_times_as_kept(plain, columns, anchors, ours, ledger)
    by_name = {each.name: each for each in columns}
    earlier = [field for field, is_place in ingredients(ledger.key, plain.source_table.columns) if is_place]
    # Another place is another key, which would set back the clock of each row that waits.
    is_settled = is_recipe(ledger.key) and (earlier or ledger.losses or ledger.waiting)
    names = [field.column.name for field in earlier] if is_settled else [each.name for each in anchors]
    place = next((by_name[name] for name in names if name in by_name), None)
    if coarse := [e.name for e in columns if e.form is Form.PRESENCE and copied[e.name].form is not e.form]:
        why = "Not compared, except for NULL, as a faithful copy may round them or lay them out anew"
        remarks += (f"{why}, which only a `key` can allow for: {', '.join(coarse)}.",)
    if primary := ", ".join(comparison.source_table.primary_key):
        remarks += (
            f"Compared by whole rows: the destination lacks the key ({primary}). Map it under `columns`.",
        )
    if watermark and by_name[watermark.name].form is watermark.form:
        watermark = by_name[watermark.name]
    return replace(comparison, key=whole_row_key(columns, place), watermark=watermark, remarks=remarks)


def altered_columns(comparison: Comparison) -> list[str]:
    """Those that differ in nearly every sampled row that differs at all."""
    columns, watermark = comparison.digested, comparison.watermark
    theirs = _sample(comparison.destination, [each.destination for each in columns])
    fields = tuple(each.source for each in columns)
    for anchor in _anchors(columns, theirs, watermark)[:_ANCHORS_TRIED]:
        at = columns.index(anchor)
        view = View((replace(anchor.source, unit=1),), values=fields, where=comparison.scope.source)
        found = comparison.source_table.lookup(view, Buckets(), {(row[at],) for row in theirs} - {(None,)})
        originals = {row[KEY]: row[KEY + 1 :] for row in found}
        differing = [
            [
                each.name
                for each, a, b in zip(columns, originals[row[at]], row, strict=True)
                if not equal(each, a, b)
            ]
            for row in theirs
            if row[at] in originals
        ]
        # Under another watermark it is another version of the row.
        differing = [names for names in differing if names and not (watermark and watermark.name in names)]
        if len(differing) >= _FEWEST_ROWS:
            counts = Counter(name for names in differing for name in names)
            return [name for name, rows in counts.most_common() if rows >= _NEARLY_EVERY * len(differing)]
    # Nothing pairs the rows. A column may still have no value in common, where all the others have.
    ours = _sample(comparison.source, fields)
    apart = [
        each.name
        for at, each in enumerate(columns)
        if {row[at] for row in ours}.isdisjoint(row[at] for row in theirs)
    ]
    return apart if len(apart) == 1 < len(columns) and not (watermark and watermark.name in apart) else []


def _coarsened(both: Pair, source: Table) -> Pair:
    ours, theirs = both.source.column, both.destination.column
    left, right = ours.type, theirs.type
    by_presence = pair(ours, theirs, Form.PRESENCE)
    if left == right:
        return by_presence if left.holds_json or left.name.lower() in ("json", "xml") else both
    if has_layouts(left) or has_layouts(right):
        return by_presence
    if both.form is Form.FLOAT and right.bits == 32:
        return by_presence if left.bits != 32 else both
    if both.form is not Form.NUMBER:
        return both
    if Family.FLOAT in (left.family, right.family):
        is_short = 0 < (left.precision or 0) <= _DIGITS_OF_A_DOUBLE or left.family is Family.INTEGER
        is_kept = right.family is Family.FLOAT and right.bits != 32 and is_short and (left.bits or 0) <= 32
        return pair(ours, theirs, Form.FLOAT) if is_kept and left.family is not Family.FLOAT else by_presence
    is_unsized = left.family is right.family is Family.DECIMAL and not left.precision and right.scale
    is_rounded = is_unsized and source.has_more_rows_than(0, [Beyond(ours, Limits(scale=right.scale))])
    return by_presence if is_rounded else both


def _sample(side: Side, fields: Sequence[Field]) -> list[Row]:
    view = View((), values=tuple(fields), where=side.view.where)
    return [row[KEY:] for row in side.table.rows(view, Buckets(), limit=_SAMPLE)]


def _anchors(columns: Sequence[Pair], sample: Sequence[Row], watermark: Pair | None) -> list[Pair]:
    """The columns that tell the sampled rows apart: first those that look most like an id."""
    distinct = [
        each
        for at, each in enumerate(columns)
        if sample and len({row[at] for row in sample} - {None}) >= _NEARLY_EVERY * len(sample)
        if each.form is not Form.PRESENCE
    ]

    def rank(each: Pair) -> tuple[bool, ...]:
        is_watermark = watermark is not None and each.name == watermark.name
        is_named_so = each.name.casefold().endswith(("id", "key", "no", "number"))
        return each.form in _TIMES, is_watermark, not is_named_so, each.form is not Form.INTEGER

    return sorted(distinct, key=rank)


def _with_times_as_kept(
    plain: Comparison, columns: list[Pair], anchors: Sequence[Pair], ours: Sequence[Row], ledger: Ledger
) -> list[Pair]:
    """Each time cut, rounded or shifted as the copy does it."""
    if not any(each.form in _TIMES for each in columns):
        return columns
    theirs = _sample(plain.destination, [each.destination for each in columns])
    if not (theirs and ours):
        earlier = {
            field.column.name: field for field, _ in ingredients(ledger.key, plain.source_table.columns)
        }
        return [
            each.kept_to(old.unit, old.rounds)
            if (old := earlier.get(each.name)) and each.form in _TIMES
            else each
            for each in columns
        ]
    spec = plain.spec

    def may_change(at: int, each: Pair) -> bool:
        fine = (any((row[at] or 0) % MILLISECOND for row in rows) for rows in (ours, theirs))
        whole = (any((row[at] or 0) % SECOND for row in rows) for rows in (ours, theirs))
        shifts = each.source.column.type.zoned != each.destination.column.type.zoned
        is_cut = tuple(fine) == (True, False) or tuple(whole) == (True, False)
        return (
            each.source.unit > 1
            or is_cut
            or (shifts and bool(spec.source_timezone or spec.destination_timezone))
        )

    if not any(may_change(at, each) for at, each in enumerate(columns) if each.form in _TIMES):
        return columns
    anchor = next((each for each in anchors if each.form not in _TIMES), None)
    if anchor is None:
        return list(calibrated(replace(plain, key=tuple(columns), watermark=None, values=())).key)
    watermark = next((each for each in columns if each == plain.watermark and each != anchor), None)
    values = tuple(each for each in columns if each.form in _TIMES and each != watermark)
    fitted = calibrated(replace(plain, key=(anchor,), watermark=watermark, values=values))
    kept = {each.name: each for each in (fitted.watermark, *fitted.values) if each}
    return [kept.get(each.name, each) for each in columns]
