"""What each channel's daily digest says. It is drawn from the state alone: no table is read."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from checks.findings import Kind
from checks.incidents import Incident
from checks.runs import RunStatus
from checks.wording import counted, duration
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.state.mutes import Mute
from copywatch.state.tables import TableState, table_key

_DAY = timedelta(days=1)
_DRIFT = timedelta(hours=2)  # By which a check may come late.

Places = dict[str, list[str]]  # The jobs and tables of which a sentence is true.


@dataclass
class DailyDigest:
    day: date
    now: datetime
    status_url: str | None
    incidents: list[Incident] = field(default_factory=list)
    mutes: list[Mute] = field(default_factory=list)
    notes: Places = field(default_factory=lambda: defaultdict(list))
    unchecked: Places = field(default_factory=lambda: defaultdict(list))
    unjudged: Places = field(default_factory=lambda: defaultdict(list))
    contracts: Counter[str] = field(default_factory=Counter)  # met, broken or unknown
    jobs: int = 0
    tables: int = 0
    tables_checked: int = 0


def digests(context: Context, day: date) -> dict[str, DailyDigest]:
    """By channel, each limited to the channel's jobs."""
    config, routing = context.config, context.routing()
    drawn = {name: DailyDigest(day, context.now, config.status_url) for name in config.channels}
    incidents = select(config).among(context.open_incidents(), config)
    for incident in incidents:
        for name in routing.channels_about(incident.subject):
            drawn[name].incidents.append(incident)
    survey, mutes = _Survey(context, incidents), context.state.mutes.active(context.now)
    for job in config.jobs:
        for name in set(routing.channels_of(job)):
            drawn[name].mutes += (mute for mute in mutes if mute.job == job.name)
            survey.add_job(drawn[name], job)
    return drawn


class _Survey:
    def __init__(self, context: Context, incidents: tuple[Incident, ...]) -> None:
        self._context = context
        schedule = context.config.schedule
        self._overdue = max(schedule.freshness, _DAY) + _DRIFT
        self._rows_overdue = max(schedule.reconciliation, _DAY) + _DRIFT
        self._states = dict(context.state.tables.items())
        held = [problem.finding for incident in incidents for problem in incident.problems]
        self._stale = {(f.job, f.table) for f in held if f.kind is Kind.FRESHNESS_BROKEN}
        self._dead = {incident.subject.connection for incident in incidents} - {None}

    def add_job(self, digest: DailyDigest, job: JobConfig) -> None:
        digest.jobs += 1
        if self._context.config.runs:
            self._add_runs(digest, job)
        elif not job.tables:
            digest.unchecked["It has no `tables`, and the config has no `runs`."].append(job.name)
        for table in job.tables:
            self._add_table(digest, job, table)

    def _add_runs(self, digest: DailyDigest, job: JobConfig) -> None:
        """A run that was cancelled, or failed and was mended between two looks, earned no card."""
        history = self._context.state.shared_history(job.name)
        if history is None:
            digest.unchecked["No run has been seen."].append(job.name)
            return
        now = self._context.now
        runs = [run for run in history.outcomes(now) if now - _DAY < run.last_seen <= now]
        for status, ending in ((RunStatus.FAILED, "failed"), (RunStatus.CANCELLED, "ended cancelled")):
            if ids := {run.run_id for run in runs if run.status is status}:
                digest.notes[f"{counted(len(ids), 'run')} {ending} in the last 24 hours."].append(job.name)

    def _add_table(self, digest: DailyDigest, job: JobConfig, table: TableConfig) -> None:
        place, state = (
            f"{job.name} / {table.name}",
            self._states.get(table_key(job.name, table.name), TableState()),
        )
        gap = next(self._gaps(job, state), None)
        digest.tables += 1
        if gap:
            digest.unchecked[gap].append(place)
        else:
            digest.tables_checked += 1
        recent = [step for step in state.steps.values() if self._context.now - step.at <= self._rows_overdue]
        for summary in dict.fromkeys(note.summary for step in recent for note in step.notes):
            digest.notes[summary].append(place)
        for remark in dict.fromkeys(remark for step in recent for remark in step.remarks):
            digest.unjudged[remark].append(place)
        if table.freshness:
            digest.contracts[self._contract(job, table, state)] += 1

    def _gaps(self, job: JobConfig, state: TableState) -> Iterator[str]:
        """Why a table does not count as checked, the most telling reason first."""
        for connection in (job.source, job.destination):
            if connection in self._dead:
                yield f"Connection {connection} cannot be read."
        yield from (step.failure.cause for step in state.steps.values() if step.failure)
        if not state.steps:
            yield "Never checked."
        elif (age := self._context.now - max(step.at for step in state.steps.values())) > self._overdue:
            yield f"Not checked for {_roughly(age)}."
        elif job.source and "rows" not in state.steps:
            yield "Rows have never been compared."
        elif job.source and (age := self._context.now - state.steps["rows"].at) > self._rows_overdue:
            yield f"Rows have not been compared for {_roughly(age)}."

    def _contract(self, job: JobConfig, table: TableConfig, state: TableState) -> str:
        if (job.name, table.name) in self._stale:
            return "broken"
        step = state.steps.get("freshness")
        if step is None or step.failure or step.notes or self._context.now - step.at > self._overdue:
            return "unknown"
        return "met" if state.freshness.write.at and job.destination not in self._dead else "unknown"


def _roughly(age: timedelta) -> str:
    """In whole days, so that tables which stopped together share a line."""
    return f"over {duration(timedelta(days=age.days))}"
