"""The schema check, from the two catalogues to a verdict."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.findings import Finding, Unreadable, Verdict
from checks.jobs import TableSpec
from checks.pairing import is_ignored
from checks.schema.drift import Drift, Snapshot
from checks.schema.narrowing import Misfits, count_misfits, find_mismatches, judge_types, key_fields
from checks.schema.routes import find_routes
from checks.scope import row_scope
from checks.tables import Table


@dataclass(frozen=True)
class SchemaMemory:
    snapshot: Snapshot | None = None
    # The last scan's outcome. Checks that only read the catalogues repeat it.
    misfits: dict[str, Misfits] = field(default_factory=dict)
    failure: Finding | None = None


def judge_schema(
    spec: TableSpec,
    origin: str,
    source: Table,
    destination: Table,
    memory: SchemaMemory,
    now: datetime,
    *,
    rescan: bool,
) -> tuple[Verdict, SchemaMemory]:
    """Without `rescan`, rows are read only for a narrowed column that is seen for the first time."""
    routes = find_routes(spec, source.columns, destination.columns)
    snapshot = memory.snapshot
    if snapshot is None or snapshot.origin != origin:
        snapshot = Snapshot(origin, tuple(source.columns))
    drift = Drift(spec, snapshot, source.columns, destination.columns, routes).verdict()
    ignored = {name for name, route in routes.items() if is_ignored(spec, name, route.destination)}
    told = (f for f in drift.findings if f.column not in ignored and not is_ignored(spec, f.column or ""))
    drift = replace(drift, findings=tuple(told))

    compared = (route for name, route in routes.items() if name not in ignored)
    mismatches = find_mismatches(spec, compared, snapshot)
    testable = {m.route.source.name: m.route.types for m in mismatches if m.test}
    misfits = {name: seen for name, seen in memory.misfits.items() if testable.get(name) == seen.types}
    failure = memory.failure if testable else None
    if rescan or (len(misfits) < len(testable) and not failure):
        try:
            scope = row_scope(spec, source, destination, now).source if testable else ()
            misfits = count_misfits(source, mismatches, key_fields(spec, source, routes), scope)
            failure = None
        except Unreadable as error:  # What the catalogues show still holds.
            if error.connection:
                raise
            failure = error.finding(spec.job, spec.name)
    verdict = drift + judge_types(spec, mismatches, misfits) + Verdict((failure,) if failure else ())
    return verdict, replace(memory, snapshot=snapshot.with_copied(routes), misfits=misfits, failure=failure)
