"""Statements that create a destination with safe types, or widen one. They are printed, never run."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from checks.columns import Column, ColumnType, Family, find_name
from checks.jobs import TableSpec
from checks.schema.routes import find_routes, is_wanted, role_of
from checks.type_fit import Fit, TypeFit, type_fit
from copywatch.config.jobs import TableRef
from copywatch.engines.sql.script import Script, Wider
from copywatch.reports.plain import printable


def comment(text: str) -> str:
    # A line break in a name would end the comment, and in some SQL a closing backslash would continue it.
    return "-- " + printable(text).rstrip("\\ ")


def create_table(
    script: Script, ref: TableRef, spec: TableSpec, source: Sequence[Column], destination: Sequence[Column]
) -> str:
    """With the destination's own columns too. None is NOT NULL, which could only make the job skip rows."""
    routes = find_routes(spec, source, destination)
    columns = {}
    for column in source:
        if column.name in routes:
            columns[routes[column.name].destination.name] = column.type
        elif is_wanted(spec, column.name):
            columns.setdefault(spec.copied_as(column.name), column.type)
    columns |= {column.name: column.type for column in destination if not find_name(column.name, columns)}
    lines = []
    for place, (name, kind) in enumerate(columns.items(), 1):
        fit = type_fit(kind, _safe(kind, script))
        caveat = "" if fit.fit is Fit.FITS else "  " + comment(f"From {kind.name}. {fit.why}")
        lines.append(
            f"    {script.name(name)} {script.safe_type(kind)}{',' * (place < len(columns))}{caveat}"
        )
    return (
        f"CREATE TABLE {script.relation(ref)} (\n" + "\n".join(lines) + f"\n){script.table_options(columns)};"
    )


def mending_statements(
    script: Script,
    ref: TableRef,
    spec: TableSpec,
    source: Sequence[Column],
    destination: Sequence[Column],
    also: Collection[str] = (),
) -> list[str]:
    """Widens each narrowed column, and the source columns in `also`. Empty where there is none."""
    wider: dict[Column, Wider] = {}
    for name, (column, copy) in find_routes(spec, source, destination).items():
        fit = type_fit(column.type, copy.type)
        kind = _with_room_for(column.type, copy.type)
        narrowed = fit.fit is Fit.NARROWED and not fit.minor
        is_safe = replace(_safe(kind, script), name="") == replace(copy.type, name="")
        opens = name in also and column.nullable and not copy.nullable and role_of(spec, name) != "key"
        opens |= copy in wider and wider[copy].allow_null
        if ((narrowed or name in also) and not is_safe) or opens:
            wider[copy] = Wider(script.safe_type(kind), opens)
    return script.widen(ref, destination, wider) if wider else []


def _safe(kind: ColumnType, script: Script) -> ColumnType:
    return replace(script.traits.parse_type(script.safe_type(kind)), code_page=False)


def _with_room_for(new: ColumnType, old: ColumnType) -> ColumnType:
    """The values that the destination already holds must survive the change."""
    if old.family is Family.TEXT and new.family is not Family.TEXT:
        return replace(old, length=None)
    if old.family is new.family is Family.DECIMAL and old.precision and new.precision:
        scale = max(old.scale or 0, new.scale or 0)
        whole = max(old.precision - (old.scale or 0), new.precision - (new.scale or 0))
        scale = min(scale, max(38 - whole, new.scale or 0))
        return replace(new, precision=whole + scale, scale=scale)
    # A column that is listed for its NULLs may be the wider one.
    return old if old.family is not new.family and type_fit(new, old) == TypeFit(Fit.FITS) else new
