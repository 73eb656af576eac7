"""Holds the columns that a table's config names against the two sides."""

from collections.abc import Callable, Iterator
from functools import partial

from checks.columns import Column, Family, find_column, find_name
from checks.findings import Unreadable
from checks.jobs import TableSpec, Tolerance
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
from checks.tables import KEY, Buckets, View
from checks.wording import in_yaml
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.engines.sql.table import SqlTable

_OF_KEYS = (Family.INTEGER, Family.DECIMAL, Family.GUID, Family.TEXT)
_SAMPLE = 1_000
_MOST_SCANS = 3
_ANOTHER_KEY = "Set `key` to columns that are unique together, or leave it out to compare whole rows."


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
            text = "Compared by whole rows: the destination lacks the source's primary key."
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
    if not names and (spec.key is not None or spec.tolerance != Tolerance()):
        why = "`key` is none" if spec.key is not None else "it has a `tolerance` and no key"
        yield TrialResult(Level.NOTE, "key", f"Compared by count only: {why}.")
        return
    if not names:
        advice = "With a unique `key`, findings name the rows, and tell a changed row from a lost one."
        if column := _unique_column(spec, source):
            advice = f"`key: [{in_yaml(column.name)}]` would serve: no value of it repeats. {advice}"
        yield TrialResult(Level.NOTE, "key", "Compared by whole rows: the source has no primary key.", advice)
        return
    key = [column for name in names if (column := find_column(name, source.columns))]
    if len(key) < len(names):
        return
    spelt = ", ".join(column.name for column in key)
    fetch, queries = source.session.fetch, source.queries
    enforced = any(set(unique) <= {column.name for column in key} for unique in source.unique_keys)
    if not enforced and fetch(queries.any_repeat([pair(column, column).source for column in key])):
        yield TrialResult(
            Level.FAILED, "key", f"The key ({spelt}) is not unique at the source.", _ANOTHER_KEY
        )


def _unique_column(spec: TableSpec, source: SqlTable) -> Column | None:
    """One that the engine keeps unique, or else one that is so today. Each of the latter costs a scan."""
    columns = [c for c in source.columns if c.type.family in _OF_KEYS and not is_ignored(spec, c.name)]
    if enforced := next((c for c in columns if (c.name,) in source.unique_keys and not c.nullable), None):
        return enforced
    fields = [pair(c, c).source for c in columns if not find_name(c.name, [spec.watermark or ""])]
    sample = list(source.rows(View((), values=tuple(fields)), Buckets(), limit=_SAMPLE))
    likely = [
        f for at, f in enumerate(fields, KEY) if sample and len({row[at] for row in sample}) == len(sample)
    ]
    likely.sort(
        key=lambda field: (not field.column.name.casefold().endswith("id"), not field.form.is_integer)
    )
    repeats = (source.session.fetch(source.queries.any_repeat([field])) for field in likely[:_MOST_SCANS])
    return next((field.column for field, repeat in zip(likely, repeats, strict=False) if not repeat), None)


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
        for setting in ("audit_column", "bound_column", "current_column"):
            named = getattr(spec, setting)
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
