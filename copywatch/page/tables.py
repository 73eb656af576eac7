"""One line for each table: its status, its contract, its last proof, and what could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from checks.findings import Finding, Kind
from checks.incidents import Incident
from checks.runs import Run
from checks.wording import duration
from copywatch.base.standing import Contract, Gap, Standing, TableStanding
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.page.charts import Chart
from copywatch.page.commands import table_commands
from copywatch.page.past import PastIncident, past_incidents
from copywatch.page.status import Status, gravest
from copywatch.page.strips import Strip, strip
from copywatch.state.mutes import Mute
from copywatch.state.tables import TableState
from copywatch.status.history import TableHistory

_GAPS = {
    Gap.UNWATCHED: Status.UNWATCHED,
    Gap.UNCHECKED: Status.UNCHECKED,
    Gap.UNCONFIRMED: Status.UNKNOWN,
    Gap.OVERDUE: Status.OVERDUE,
    Gap.UNREADABLE: Status.UNKNOWN,
}


@dataclass(frozen=True, kw_only=True)
class TableLine:
    job: str
    name: str
    status: Status
    source: str
    setup: str
    contract: str
    checked_at: datetime | None
    standing: TableStanding
    rows: int | None
    last_write: datetime | None
    last_run: Run | None
    gaps: tuple[str, ...]  # What could not be checked.
    notes: tuple[str, ...]
    incidents: tuple[Incident, ...]
    mute: Mute | None
    history: TableHistory
    charts: tuple[Chart, ...] = ()

    @cached_property
    def strip(self) -> Strip:
        return strip(self.history.standings, self.history.period)

    @property
    def has_past(self) -> bool:
        return bool(self.strip.has_loss or self.history.incidents or self.history.acceptances)

    @property
    def past(self) -> list[PastIncident]:
        return past_incidents(self.history.incidents)

    @property
    def commands(self) -> tuple[str, ...]:
        return table_commands(self.job, self.name, self.mute)


@dataclass(frozen=True)
class StoredFacts:
    """All that is stored about one table."""

    state: TableState
    standing: TableStanding
    incidents: Sequence[Incident]  # Its own, its job's where they name it, and its connections'.
    last_run: Run | None
    mute: Mute | None
    history: TableHistory


def table_line(job: JobConfig, table: TableConfig, known: StoredFacts, *, silent: bool) -> TableLine:
    state, standing = known.state, known.standing
    findings = [f for incident in known.incidents for f in _about(table, incident)]
    # A step with nothing to do reports too, so only these show that the table itself was read.
    compared = job.source and table.source
    needed = [name for name, wanted in (("rows", compared), ("freshness", table.freshness)) if wanted]
    failures = [step.failure for step in state.steps.values() if step.failure]
    failures += (finding for finding in findings if finding.kind is Kind.CHECK_FAILED)
    severities = (Status.of(finding.severity) for finding in (*findings, *failures))
    gaps = [standing.detail, *(f.summary if f.connection else f.cause or f.summary for f in failures)]
    notes = [note.summary for step in state.steps.values() for note in step.notes]
    notes += (remark for step in state.steps.values() for remark in step.remarks)
    return TableLine(
        job=job.name,
        name=table.name,
        mute=known.mute,
        history=known.history,
        source=str(table.source or ""),
        status=gravest([_status(standing, silent=silent), *severities]),
        setup=_setup(table),
        contract=_contract(table, standing),
        checked_at=min((state.steps[name].at for name in needed if name in state.steps), default=None),
        standing=standing,
        rows=state.rows.rows if state.rows.compared_at else None,
        last_write=state.freshness.write.at if table.freshness else None,
        last_run=known.last_run,
        gaps=tuple(dict.fromkeys(filter(None, gaps))),
        notes=tuple(dict.fromkeys(notes)),
        incidents=tuple(known.incidents),
    )


def _status(standing: TableStanding, *, silent: bool) -> Status:
    if standing.standing is Standing.LOST:
        return Status.FAILING
    if standing.gap:
        return _GAPS[standing.gap]
    if silent:
        return Status.OVERDUE
    if standing.standing is Standing.WAITING and standing.whole_as_of is None:
        return Status.UNPROVED
    # With no source, the contract is all that can vouch for it.
    unproved = standing.standing is Standing.UNKNOWN and standing.contract is Contract.UNKNOWN
    return Status.UNPROVED if unproved else Status.OK


def _about(table: TableConfig, incident: Incident) -> Iterator[Finding]:
    return (p.finding for p in incident.problems if p.finding.table in (None, table.name))


def _setup(table: TableConfig) -> str:
    parts = (
        table.source and f"source: {table.source}",
        f"write: {table.write}",
        table.key and f"key: {', '.join(table.key)}",
        table.watermark and f"watermark: {table.watermark}",
        table.deletes == "mirrored" and "deletes: mirrored",
    )
    return " · ".join(part for part in parts if part)


def _contract(table: TableConfig, standing: TableStanding) -> str:
    contract = table.freshness
    if contract is None or standing.contract is None:
        return "no contract"
    terms = f"within {duration(contract.within)}"
    terms += " of working time" * bool(contract.calendar) + " when changed" * (contract.when == "changed")
    return f"{terms}: {standing.contract.words}"
