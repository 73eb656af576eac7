"""SQL with which to see a finding for oneself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from checks.columns import SECOND, Column, find_column
from checks.display_values import unshown
from checks.findings import Finding, Kind, Unreadable
from checks.jobs import TableSpec
from checks.pairing import Pair, counterpart, key_pairs, named_column, watermark_field, watermark_pair
from checks.tables import Field
from checks.watermarks import future_line
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.repair.bounds import Span, key_lists
from copywatch.repair.places import TableSql, configured_places, opened_places
from copywatch.repair.plan import Step, step_at
from copywatch.watch.inputs import prepare
from copywatch.watch.sides import Skipped

_KEYS_ASKED = 20
_EXPECTED = {
    Kind.ROWS_MISSING: ("Rows that were lost", "The same keys find nothing until they are mended"),
    Kind.ROWS_STALE: ("The rows as they should be", "The same keys, with another watermark"),
    Kind.VALUES_ALTERED: ("The values as they should be", "The same keys, with other values"),
    Kind.ROWS_DUPLICATED: ("Each key once", "The same keys, with their copies"),
    Kind.ROWS_EXTRA: ("These keys find nothing", "The same keys are still here"),
    Kind.TYPE_NARROWED: ("Values that do not fit", "The same keys, absent or cut"),
}


@dataclass(frozen=True)
class Ends:
    spec: TableSpec
    source: TableSql
    destination: TableSql
    key: tuple[str, ...]
    now: datetime
    caveat: str = ""


def find_ends(context: Context, entry: tuple[JobConfig, TableConfig], key: tuple[str, ...]) -> Ends | None:
    """From the catalogues, or else from the columns that the source had at the last check."""
    inputs, memory = prepare(context, *entry, Depth.LIGHT)
    places = configured_places(context.config, *entry)
    if places is None:
        return None
    spec, key = inputs.spec, key or inputs.spec.key or ()
    try:
        source, destination = opened_places(places, inputs.sides)
        return Ends(spec, source, destination, key or inputs.sides.source().primary_key, inputs.now)
    except (Unreadable, Skipped):
        snapshot = memory.state.schema.snapshot
    if snapshot is None:
        return None
    source, destination = places
    columns = snapshot.copied or snapshot.columns
    copies = [_as_copied(spec, column, destination) for column in columns]
    caveat = "The tables cannot be read now, so the names are those of the config and the last check."
    source, destination = replace(source, columns=snapshot.columns), replace(destination, columns=copies)
    return Ends(spec, source, destination, key, inputs.now, caveat)


def _as_copied(spec: TableSpec, column: Column, destination: TableSql) -> Column:
    kind = destination.sql.traits.parse_type(destination.sql.safe_type(column.type))
    return Column(spec.copied_as(column.name), kind)


def queries(ends: Ends, finding: Finding) -> list[Step]:
    try:
        return list(_queries(ends, finding))
    except (Unreadable, ValueError, ArithmeticError):
        return []  # The key or the watermark is no longer what the finding speaks of.


def _queries(ends: Ends, finding: Finding) -> Iterator[Step]:
    if finding.kind in (Kind.WATERMARK_NULL, Kind.WATERMARK_FUTURE):
        yield _odd_watermarks(ends, finding)
    elif finding.kind in _EXPECTED and finding.keys and ends.key:
        yield from _by_key(ends, finding)
        if (finding.count or 0) > _KEYS_ASKED and finding.kind is Kind.ROWS_MISSING:
            yield from _in_range(ends, finding)
    elif finding.kind in (Kind.COUNT_GAP, Kind.FRESHNESS_BROKEN):
        pair = _watermark(ends)
        for place, field in _both(ends, pair):
            highest = [f"MAX({place.sql.term(field)}) AS highest"] if field else []
            text = "The count and the highest watermark" if field else "The count"
            yield step_at(place, text, place.select(["COUNT(*) AS row_count", *highest]))


def _odd_watermarks(ends: Ends, finding: Finding) -> Step:
    place, sql = ends.source, ends.source.sql
    field = watermark_field(named_column(str(finding.column), place.columns, "watermark"))
    if finding.kind is Kind.WATERMARK_NULL:
        null = f"{sql.name(field.column.name)} IS NULL"
        return step_at(place, "The rows without a watermark", place.select("*", [null]))
    line = future_line(field, ends.spec.source_timezone, ends.now) or 0
    ahead = sql.at_least(field, line - line % SECOND)
    return step_at(place, "The rows dated in the future", place.select("*", [ahead]))


def _by_key(ends: Ends, finding: Finding) -> Iterator[Step]:
    source, destination = ends.source, ends.destination
    pairs = key_pairs(ends.spec, ends.key, source.columns, destination.columns)
    keys = [
        tuple(unshown(pair.source, part) for pair, part in zip(pairs, key, strict=True))
        for key in finding.keys[:_KEYS_ASKED]
    ]
    names = [*ends.key, ends.spec.watermark, finding.column, *finding.evidence.get("columns", ())]
    found = (find_column(name, source.columns) for name in names if name)
    columns = list(dict.fromkeys(filter(None, found)))
    copies = [
        copy
        for column in columns
        if (copy := counterpart(ends.spec, column.name, destination.columns, source.columns))
    ]
    some = f" (the first {_KEYS_ASKED} keys)" * (len(finding.keys) > _KEYS_ASKED)
    for place, shown, text in zip(
        (source, destination), (columns, copies), _EXPECTED[finding.kind], strict=True
    ):
        key = [getattr(pair, place.side) for pair in pairs]
        order = "\nORDER BY " + ", ".join(place.sql.name(part.column.name) for part in key)
        for test in key_lists(place.sql, key, keys, _KEYS_ASKED):
            select = place.select((place.sql.name(column.name) for column in shown), [test], order)
            yield step_at(place, text + some * (place is source), select)


def _in_range(ends: Ends, finding: Finding) -> Iterator[Step]:
    pair, span = _watermark(ends), Span()
    if pair is None or "watermark_range" not in finding.evidence:
        return
    for end in finding.evidence["watermark_range"]:
        span.add(unshown(pair.source, end))
    for place, field in ((ends.source, pair.source), (ends.destination, pair.destination)):
        text = "All rows in that span of the watermark" if place is ends.source else "The same span"
        yield step_at(place, text, place.select(["COUNT(*) AS row_count"], [span.test(place.sql, field)]))


def _watermark(ends: Ends) -> Pair | None:
    return watermark_pair(ends.spec, ends.source.columns, ends.destination.columns)


def _both(ends: Ends, pair: Pair | None) -> list[tuple[TableSql, Field | None]]:
    return [
        (ends.source, pair.source if pair else None),
        (ends.destination, pair.destination if pair else None),
    ]
