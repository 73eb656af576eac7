"""Destination columns that cannot hold their source's values, and the rows for which that is so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from checks.columns import Family, find_column
from checks.display_values import shown_key
from checks.findings import KEYS_SHOWN, Finding, Key, Kind, Severity, Verdict, nulls_first
from checks.jobs import TableSpec
from checks.pairing import pair
from checks.schema.drift import Snapshot
from checks.schema.routes import Route, role_of
from checks.tables import KEY, Beyond, Buckets, Condition, Field, Measure, Table, View
from checks.type_fit import Fit, Limits, TypeFit, type_fit
from checks.wording import counted, inflected

_COVERS = frozenset({Kind.TYPE_NARROWED, Kind.TYPE_LOSSY})
_COLUMNS_WITH_KEYS = 10  # Each takes a query of its own.


@dataclass(frozen=True)
class Misfits:
    """The rows of one column that did not fit when the source was last scanned."""

    types: str
    count: int = 0
    keys: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Mismatch:
    route: Route
    fit: TypeFit

    @property
    def test(self) -> Beyond | None:
        return (
            Beyond(self.route.source, self.fit.limits)
            if self.fit.limits and not self.route.source.masked
            else None
        )


def find_mismatches(spec: TableSpec, routes: Iterable[Route], snapshot: Snapshot) -> list[Mismatch]:
    mismatches = []
    for route in routes:
        source, destination = route
        fit, old = type_fit(source.type, destination.type), find_column(source.name, snapshot.columns)
        if old and old.type.family is not source.type.family and fit.why:
            fit = replace(fit, fit=Fit.NARROWED if fit.fit is Fit.FITS else fit.fit, minor=False)
        if source.nullable and not destination.nullable:
            fit = _without_null(fit, is_new=bool(old and not old.nullable), role=role_of(spec, source.name))
        if fit.why and not _is_coarse_watermark(spec, route):
            mismatches.append(Mismatch(route, fit))
    return mismatches


def _without_null(fit: TypeFit, *, is_new: bool, role: str | None) -> TypeFit:
    """Many catalogues call every column nullable, so only a change or a NULL says anything."""
    limits = replace(fit.limits or Limits(), not_null=True)
    if is_new:
        return TypeFit(
            Fit.NARROWED, f"{fit.why} It is NOT NULL, and the source no longer is.".strip(), limits
        )
    if role or (fit.why and not fit.limits):  # The row comparison speaks for a NULL key or watermark.
        return fit
    return replace(fit, why=f"{fit.why} It is NOT NULL.".strip(), limits=limits)


def _is_coarse_watermark(spec: TableSpec, route: Route) -> bool:
    """`watermark_precision` speaks for that."""
    old, new = (column.type for column in route)
    is_time = old.family is Family.TIMESTAMP and new.family in (Family.TIMESTAMP, Family.DATE)
    return is_time and not old.keeps_offset and role_of(spec, route.source.name) == "watermark"


def count_misfits(
    source: Table, mismatches: Sequence[Mismatch], key: tuple[Field, ...], scope: Sequence[Condition]
) -> dict[str, Misfits]:
    """One scan for all columns, and one more for the keys of each that has misfits."""
    tests = {mismatch.route: mismatch.test for mismatch in mismatches if mismatch.test}
    counts = (
        source.measure(*(Measure("count", where=(test,)) for test in tests.values()), where=scope)
        if tests
        else ()
    )
    found: dict[str, Misfits] = {}
    for (route, test), count in zip(tests.items(), counts, strict=True):
        keys: tuple[Key, ...] = ()
        if count and key and sum(bool(earlier.keys) for earlier in found.values()) < _COLUMNS_WITH_KEYS:
            rows = source.rows(View(key, where=(*scope, test)), Buckets(), limit=KEYS_SHOWN)
            parts = sorted((row[KEY:] for row in rows), key=nulls_first)
            keys = tuple(shown_key(key, part) for part in parts)
        found[route.source.name] = Misfits(route.types, count, keys)
    return found


def key_fields(spec: TableSpec, source: Table, routes: dict[str, Route]) -> tuple[Field, ...]:
    """The key, spelt as the row comparison spells it. Empty where the source lacks a part of it."""
    names = source.primary_key if spec.key is None else spec.key
    columns = [column for name in names if (column := find_column(name, source.columns))]
    fields = (pair(*routes.get(column.name, (column, column))).source for column in columns)
    return tuple(fields) if len(columns) == len(names) else ()


def judge_types(spec: TableSpec, mismatches: Iterable[Mismatch], misfits: dict[str, Misfits]) -> Verdict:
    findings = (f for m in mismatches for f in _findings(spec, m, misfits.get(m.route.source.name)))
    return Verdict(tuple(findings), _COVERS)


def _findings(spec: TableSpec, mismatch: Mismatch, misfits: Misfits | None) -> Iterator[Finding]:
    (source, destination), fit = mismatch.route, mismatch.fit
    finding = Finding(
        kind=Kind.TYPE_LOSSY,
        severity=Severity.NOTE if fit.minor else Severity.WARNING,
        job=spec.job,
        table=spec.name,
        column=source.name,
        summary=f"{source.name} is {source.type.name} at the source, "
        f"but {destination.type.name} in {spec.name}.",
        cause=fit.why,
        advice="`copywatch check --values` tells whether a value has changed, and `copywatch ddl` prints "
        "safer types. If the loss does not matter, run `copywatch accept`.",
        evidence={"types": mismatch.route.types},
    )
    if fit.fit is Fit.LOSSY:
        yield finding
    advice = (
        f"Widen {destination.name} in the destination and in the job's mapping: `copywatch ddl` prints how."
    )
    if misfits is None or not misfits.count:
        if fit.fit is Fit.NARROWED:
            cause = fit.why + (" Every value fits so far." if misfits else "")
            yield replace(finding, kind=Kind.TYPE_NARROWED, cause=cause, advice=advice)
        return
    held = destination.type.name + " NOT NULL" * bool(fit.limits and fit.limits.not_null)
    yield replace(
        finding,
        kind=Kind.TYPE_NARROWED,
        severity=Severity.FAILING,
        count=misfits.count,
        keys=misfits.keys,
        summary=f"In {counted(misfits.count)}, {source.name} ({source.type.name}) does not fit the "
        f"{held} of {spec.name}.",
        cause=f"{fit.why} The job skips such a row, cuts its value, or fails.",
        advice=advice + inflected(" Then copy [that row|those rows] again.", misfits.count),
    )


def blame_narrowing(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Lost rows get the column that they do not fit as their cause."""
    narrowed = [f for f in findings if f.kind is Kind.TYPE_NARROWED and f.severity is Severity.FAILING]
    return tuple(
        _blamed(f, [n for n in narrowed if _may_overlap(f, n)])
        if f.kind in (Kind.ROWS_MISSING, Kind.ROWS_STALE)
        else f
        for f in findings
    )


def _may_overlap(lost: Finding, narrowed: Finding) -> bool:
    all_named = all(finding.count == len(finding.keys) for finding in (lost, narrowed))
    return not all_named or not set(lost.keys).isdisjoint(narrowed.keys)


def _blamed(lost: Finding, narrowed: Sequence[Finding]) -> Finding:
    if not narrowed:
        return lost
    columns = " or ".join(f"{finding.column} ({finding.evidence['types']})" for finding in narrowed[:3])
    cause = f"The job cannot write a row whose {columns} does not fit the destination."
    if (others := (lost.count or 0) - sum(finding.count or 0 for finding in narrowed)) > 0:
        cause += f" At least {others:,} of them may have a second reason. {lost.cause}"
    return replace(
        lost,
        column=narrowed[0].column,
        cause=cause,
        advice="Widen the column first: `copywatch ddl` prints how. "
        + inflected("Then copy [that row|those rows] again: `copywatch repair` prints how.", lost.count or 0),
        reason=Kind.TYPE_NARROWED.value,
    )
