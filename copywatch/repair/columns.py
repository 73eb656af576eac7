"""Changes to the destination's columns. They come first, or the rows would be refused or cut again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from checks.columns import Family, find_column, find_name
from checks.findings import Finding, Kind
from checks.schema.routes import Route, find_routes
from checks.type_fit import Fit, type_fit
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.places import TableSql
from copywatch.repair.plan import IN_FABRIC, Step, step_at
from copywatch.reports.ddl import mending_statements


def widening_steps(diagnosis: Diagnosis, stored: Sequence[Finding]) -> Iterator[Step]:
    routes = _routes(diagnosis)
    altered = (name for f in diagnosis.of_kind(Kind.VALUES_ALTERED) for name in f.evidence["columns"])
    cut = [name for name in altered if name in routes and not _fits(routes[name])]
    narrowed = (str(finding.column) for finding in diagnosis.of_kind(Kind.TYPE_NARROWED))
    filling = [str(f.column) for f in stored if f.kind is Kind.HEADROOM_LOW]
    steps = list(widen_destination(diagnosis, list(dict.fromkeys([*cut, *narrowed, *filling]))))
    yield from steps
    if cut and not steps:
        yield Step(
            diagnosis.destination.title,
            f"No type here holds {', '.join(routes[name].destination.name for name in cut)} better. "
            f"If the loss is bearable, run `copywatch accept {diagnosis.incident}`.",
        )
    yield from _widen_source(
        diagnosis, [name for name in filling if name not in routes or _fits(routes[name])]
    )


def widen_destination(diagnosis: Diagnosis, names: Sequence[str]) -> Iterator[Step]:
    """Only these source columns' copies: another narrowed column may have been accepted."""
    place, spec, routes = diagnosis.destination, diagnosis.inputs.spec, _routes(diagnosis)
    source = [column for column in diagnosis.source.columns if column.name in names]
    if statements := mending_statements(place.sql, place.ref, spec, source, place.columns, names):
        named = ", ".join(routes[name].destination.name for name in names if name in routes)
        text = f"Widen {named}."
        if any(_lands_as_number(routes[name]) for name in names if name in routes):
            text += " Text that was stored as a number has lost any leading zeros: if it had some, reload it."
        yield step_at(place, _with_caveat(text, place), *statements)
        yield Step(IN_FABRIC, f"Give {named} the new type in the mapping of {spec.job} too.")


def _widen_source(diagnosis: Diagnosis, names: Sequence[str]) -> Iterator[Step]:
    place, unmapped = diagnosis.source, replace(diagnosis.inputs.spec, columns={})
    if place.ref.query:
        return
    filling = [column for column in place.columns if column.name in names]
    if statements := mending_statements(place.sql, place.ref, unmapped, filling, place.columns, names):
        text = (
            f"Widen {', '.join(names)}. This changes the source and can lock it for long, so ask its owner."
        )
        yield step_at(place, _with_caveat(text, place), *statements)


def _with_caveat(text: str, place: TableSql) -> str:
    return f"{text} {place.sql.widening_caveat}".rstrip()


def _routes(diagnosis: Diagnosis) -> dict[str, Route]:
    return find_routes(diagnosis.inputs.spec, diagnosis.source.columns, diagnosis.destination.columns)


def _fits(route: Route) -> bool:
    return type_fit(route.source.type, route.destination.type).fit is Fit.FITS


def _lands_as_number(route: Route) -> bool:
    numbers = (Family.INTEGER, Family.DECIMAL, Family.FLOAT)
    return route.source.type.family is Family.TEXT and route.destination.type.family in numbers


def adding_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    place, spec = diagnosis.destination, diagnosis.inputs.spec
    found = diagnosis.of_kind(Kind.COLUMN_NOT_COPIED, Kind.COLUMN_REMOVED)
    yield from (Step("In the config", each.cause) for each in found if each.reason == "ambiguous")
    absent = [each for each in found if each.reason != "ambiguous"]
    for column in filter(
        None, (find_column(str(finding.column), diagnosis.source.columns) for finding in absent)
    ):
        name = spec.copied_as(column.name)
        if not find_column(name, place.columns):
            definition = f"{place.sql.name(name)} {place.sql.safe_type(column.type)}"
            accept = f"copywatch accept {diagnosis.incident}"
            text = f"Add {name}. If it is left out on purpose, run `{accept}` instead."
            yield step_at(place, text, f"ALTER TABLE {place.relation} {place.sql.add_column} {definition};")
        unmapped = spec.maps_every_column and not find_name(column.name, spec.columns)
        config = ", and to `columns` in the config" if unmapped else ""
        yield Step(
            IN_FABRIC,
            f"Add {column.name} to the mapping of {spec.job}{config}. Rows that were copied before lack its "
            "value: a comparison of values then finds them altered, and another repair fills them in.",
        )
