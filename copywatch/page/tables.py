"""One line for each table: its status, its contract, its last proof, and what could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from checks.findings import Finding, Kind, Severity
from checks.incidents import Incident
from checks.runs import Run
from checks.wording import duration
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.page.charts import Chart
from copywatch.page.status import Status, gravest
from copywatch.state.tables import TableState
from copywatch.status.liveness import is_overdue


@dataclass(frozen=True, kw_only=True)
class TableLine:
    name: str
    status: Status
    setup: str
    contract: str
    checked_at: datetime | None
    whole_at: datetime | None
    still_whole: bool  # No later comparison has said otherwise.
    unproved: str  # Said in place of `whole_at`.
    rows: int | None
    last_write: datetime | None
    last_run: Run | None
    gaps: tuple[str, ...]  # What could not be checked.
    notes: tuple[str, ...]
    incidents: tuple[Incident, ...]
    charts: tuple[Chart, ...] = ()


@dataclass(frozen=True)
class StoredFacts:
    """All that is stored about one table."""

    state: TableState
    incidents: Sequence[Incident]  # Its own, its job's where they name it, and its connections'.
    last_run: Run | None


def table_line(
    job: JobConfig, table: TableConfig, known: StoredFacts, context: Context, *, silent: bool
) -> TableLine:
    state, compared = known.state, bool(job.source and table.source)
    findings = [f for incident in known.incidents for f in _about(table, incident)]
    # A step with nothing to do reports too, so only these show that the table itself was read.
    needed = [name for name, wanted in (("rows", compared), ("freshness", table.freshness)) if wanted]
    times = [state.steps[name].at for name in needed if name in state.steps]
    checked_at = min(times) if times and len(times) == len(needed) else None
    if needed and checked_at is None:
        own = Status.UNCHECKED
    elif not needed and known.last_run is None:
        own = Status.UNWATCHED if state.steps else Status.UNCHECKED
    else:
        own = Status.OVERDUE if silent or (checked_at and is_overdue(context, checked_at)) else Status.OK
    failures = [step.failure for step in state.steps.values() if step.failure]
    failures += (finding for finding in findings if finding.kind is Kind.CHECK_FAILED)
    lost = any(finding.count and finding.severity is Severity.FAILING for finding in findings)
    notes = [note.summary for step in state.steps.values() for note in step.notes]
    return TableLine(
        name=table.name,
        status=gravest([own, *(Status.of(finding.severity) for finding in (*findings, *failures))]),
        setup=_setup(table),
        contract=_contract(table, state, findings, trusted=own is Status.OK and not failures),
        checked_at=checked_at,
        whole_at=state.rows.whole_at if compared else None,
        still_whole=state.rows.whole_at == state.rows.compared_at and not lost,
        unproved=_unproved(state) if compared else "rows not compared",
        rows=state.rows.rows if state.rows.compared_at else None,
        last_write=state.freshness.write.at if table.freshness else None,
        last_run=known.last_run,
        gaps=tuple(dict.fromkeys(f.summary if f.connection else f.cause or f.summary for f in failures)),
        notes=tuple(dict.fromkeys((*notes, *(r for step in state.steps.values() for r in step.remarks)))),
        incidents=tuple(known.incidents),
    )


def _about(table: TableConfig, incident: Incident) -> Iterator[Finding]:
    return (p.finding for p in incident.problems if p.finding.table in (None, table.name))


def _unproved(state: TableState) -> str:
    by_count = state.counts.checked_at and not state.rows.compared_at
    return "compared by count only" if by_count else "not proved whole yet"


def _setup(table: TableConfig) -> str:
    parts = (
        table.source and f"source: {table.source}",
        f"write: {table.write}",
        table.key and f"key: {', '.join(table.key)}",
        table.watermark and f"watermark: {table.watermark}",
        table.deletes == "mirrored" and "deletes: mirrored",
    )
    return " · ".join(part for part in parts if part)


def _contract(table: TableConfig, state: TableState, findings: Sequence[Finding], *, trusted: bool) -> str:
    contract = table.freshness
    if contract is None:
        return "no contract"
    terms = f"within {duration(contract.within)}"
    terms += " of working time" * bool(contract.calendar) + " when changed" * (contract.when == "changed")
    if any(finding.kind is Kind.FRESHNESS_BROKEN for finding in findings):
        return f"{terms}: broken"
    # With no source, a long silence is only a note: it is neither broken nor met.
    doubted = "freshness" not in state.steps or state.steps["freshness"].notes
    return f"{terms}: {'met' if trusted and state.freshness.write.at and not doubted else 'not known'}"
