"""Holds the columns that a table's config names against the two sides."""

from collections.abc import Callable, Iterator
from functools import partial

from checks.columns import find_column
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.pairing import (
    ambiguity,
    counterpart,
    is_ignored,
    key_pairs,
    matching_key,
    named_column,
    pair,
    watermark_field,
)
from checks.schema.routes import is_wanted
from checks.scope import deleted_flag, window_pair
from checks.tables import IsNull
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.engines.sql.table import SqlTable

_ANOTHER_KEY = "Set `key` to columns that are unique and never NULL, or `key: none` to compare counts."


def column_results(
    spec: TableSpec, source: SqlTable | None, destination: SqlTable | None
) -> Iterator[TrialResult]:
    """Every fault at once, as far as the sides that could be read show them."""
    for trial in _trials(spec, source, destination):
        try:
            trial()
        except Unreadable as failure:
            yield failed("columns", failure)
    if source and destination:
        yield from _mapping(spec, source, destination)
        if spec.key is None and source.primary_key and not matching_key(spec, source, destination):
            text = "Compared by count only: the destination lacks the source's primary key."
            yield TrialResult(Level.WARNING, "key", text, "Map it under `columns`, or name another `key`.")
        watermark = find_column(spec.watermark or "", source.columns)
        if watermark and counterpart(spec, watermark.name, destination.columns, source.columns) is None:
            text = "The watermark is not in the destination, so a lost row is proved only by waiting."
            yield TrialResult(
                Level.WARNING, "columns", text, "If it has another name there, map it under `columns`."
            )


def key_results(spec: TableSpec, source: SqlTable) -> Iterator[TrialResult]:
    """A key that the engine does not enforce costs a scan. Raises `Unreadable` where that fails."""
    names = matching_key(spec, source, None)
    if not names:
        why = "the source has no primary key" if spec.key is None else "`key` is none"
        advice = "Name a unique `key` to learn which rows are lost." if spec.key is None else ""
        level = Level.WARNING if spec.key is None else Level.NOTE
        yield TrialResult(level, "key", f"Compared by count only: {why}.", advice)
        return
    key = [column for name in names if (column := find_column(name, source.columns))]
    if len(key) < len(names):
        return
    spelt = ", ".join(column.name for column in key)
    fetch, queries = source.session.fetch, source.queries
    enforced = any(set(unique) <= {column.name for column in key} for unique in source.unique_keys)
    if any(column.nullable and fetch(queries.any_row([], [IsNull(column)])) for column in key):
        yield TrialResult(Level.FAILED, "key", f"The key ({spelt}) holds NULL at the source.", _ANOTHER_KEY)
    elif not enforced and fetch(queries.any_repeat([pair(column, column).source for column in key])):
        yield TrialResult(
            Level.FAILED, "key", f"The key ({spelt}) is not unique at the source.", _ANOTHER_KEY
        )


def _trials(
    spec: TableSpec, source: SqlTable | None, destination: SqlTable | None
) -> Iterator[Callable[[], object]]:
    """The look-ups that the checks make, so that the two cannot disagree."""
    if source:
        for name in matching_key(spec, source, destination):
            if destination:
                yield partial(key_pairs, spec, [name], source.columns, destination.columns)
            else:
                yield partial(named_column, name, source.columns, "key")
        if watermark := spec.watermark:
            yield lambda: watermark_field(named_column(watermark, source.columns, "watermark"))
        if spec.partition:
            yield partial(named_column, spec.partition.column, source.columns, "partition")
        if spec.window and destination:
            yield partial(window_pair, spec, spec.window, source.columns, destination.columns)
        elif spec.window:
            yield partial(named_column, spec.window.column, source.columns, "window")
    if destination:
        yield partial(deleted_flag, spec, destination.columns)
        for setting, named in (("audit_column", spec.audit_column), ("current_column", spec.current_column)):
            if named:
                yield partial(named_column, named, destination.columns, setting, "destination")


def _mapping(spec: TableSpec, source: SqlTable, destination: SqlTable) -> Iterator[TrialResult]:
    for name in (c.name for c in source.columns if is_wanted(spec, c.name) and not is_ignored(spec, c.name)):
        if doubt := ambiguity(spec, name, destination.columns, source.columns):
            yield TrialResult(Level.WARNING, "columns", f"{name} is not compared.", doubt)
    for name, copied_as in spec.columns.items():
        try:
            named_column(name, source.columns, "columns")
            named_column(copied_as, destination.columns, "columns", "destination")
        except Unreadable as failure:
            yield failed("columns", failure)
