"""The columns of a set of files, named and typed with the help of the copy's other side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from checks.columns import Column, ColumnType, Family, find_name
from checks.pairing import counterpart
from checks.tables import FileFault
from copywatch.engines.files.conversion import TEXT, conversion
from copywatch.engines.files.layouts import Layout, Shelf, partitions
from copywatch.engines.sql.table import Partner


@dataclass
class Columns:
    types: dict[str, ColumnType] = field(default_factory=dict)
    # For each layout that can be used: what the table calls its columns. One without a name is not read.
    names: dict[Layout, list[str]] = field(default_factory=dict)
    in_folders: list[str] = field(default_factory=list)


def find_columns(shelf: Shelf, layouts: Mapping[Layout, Sequence[int]], partner: Partner | None) -> Columns:
    found = Columns()
    for layout, places in layouts.items():
        names = _names(layout, shelf, partner)
        folders = {name for place in places for name in partitions(shelf.files[place].path)}
        own = [*filter(None, names), *(name for name in sorted(folders) if not find_name(name, names))]
        wanted = _wanted(own, partner)
        if fault := _misfit(layout, own, wanted, partner):
            shelf.faults |= {place: FileFault(shelf.files[place].path, *fault) for place in places}
            continue
        stored = dict(zip(names, layout.types, strict=False))
        for name in own:
            if name in names or name in wanted:
                kind = stored.get(name) or conversion("", wanted.get(name, TEXT), shelf.declared).type
                kind = replace(kind, blank_is_null=True) if layout.format == "csv" else kind
                found.types.setdefault(table_name := find_name(name, found.types) or name, kind)
                found.in_folders += [table_name] * (name not in names and table_name not in found.in_folders)
        found.names[layout] = [find_name(name, found.types) or "" for name in names]
    _mark_json(found, partner)
    if partner and not found.types:  # No file is there yet, or any more.
        found.types = {
            name: conversion("", c.type, shelf.declared).type for name, c in _expected(partner).items()
        }
    return found


def _mark_json(found: Columns, partner: Partner | None) -> None:
    """An object, a list or a fraction that is copied as text may be laid out anew."""
    laid_out = {name.casefold() for layout in found.names for name in layout.laid_out}
    laid_out -= {name.casefold() for name in (partner and partner.spec.key) or ()}
    for name, kind in found.types.items():
        if name.casefold() in laid_out and kind.family is Family.TEXT:
            found.types[name] = replace(kind, holds_json=True)


def _names(layout: Layout, shelf: Shelf, partner: Partner | None) -> list[str]:
    if layout.format == "jsonl":  # The first spelling of a name stands for the others.
        first = {name.casefold(): name for name in reversed(layout.names)}
        return [name * (first[name.casefold()] == name) for name in layout.names]
    if shelf.declared.header or layout.format != "csv" or partner is None:
        return list(layout.names)
    mapped = list(partner.spec.columns if partner.is_destination else partner.spec.columns.values())
    if any(find_name(name, layout.names) for name in mapped):
        return list(layout.names)
    names = mapped if len(mapped) == len(layout.names) else list(_expected(partner))
    return [*names[: len(layout.names)], *layout.names[len(names) :]]


def _expected(partner: Partner) -> dict[str, Column]:
    """The other side's columns, by the names that this side would have for them."""
    spec = partner.spec
    if not partner.is_destination:
        return {spec.copied_as(column.name): column for column in partner.columns}
    origins = {copied.casefold(): name for name, copied in spec.columns.items()}
    return {origins.get(c.name.casefold(), c.name): c for c in partner.columns if c.name != spec.audit_column}


def _wanted(names: Sequence[str], partner: Partner | None) -> dict[str, ColumnType]:
    if partner is None:
        return {}
    own = [Column(name, TEXT) for name in names]
    if partner.is_destination:
        return {n: other.type for n in names if (other := counterpart(partner.spec, n, partner.columns))}
    return {mine.name: c.type for c in partner.columns if (mine := counterpart(partner.spec, c.name, own))}


def _misfit(
    layout: Layout, names: Sequence[str], wanted: Mapping[str, ColumnType], partner: Partner | None
) -> tuple[str, str] | None:
    key = partner.spec.key if partner and partner.is_destination and wanted else None
    if absent := [name for name in key or () if not find_name(name, names)]:
        return (
            f"it has no column {absent[0]}, which `key` names",
            "Check `key`, or mend the file.",
        )
    if layout.format != "csv" or partner is None or not partner.columns or wanted:
        return None
    return (
        f"line {layout.header_line or 1} names none of the other side's columns",
        "Check `delimiter`. Set `header: false` if there is none, and take out any title above it.",
    )
