"""What each channel's daily digest says. It is drawn from the state alone: no table is read."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from checks.incidents import Incident
from checks.runs import RunStatus
from checks.wording import counted
from copywatch.base.standing import Contract, Standing
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.reports.history import in_three_lines
from copywatch.state.mutes import Mute
from copywatch.state.tables import TableState, table_key
from copywatch.status.budget import Budgets
from copywatch.status.history import Period, read_history
from copywatch.status.standing import Standings
from copywatch.status.unwatched import unwatched_jobs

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
    unwatched: list[str] = field(default_factory=list)  # Copy Jobs that the config does not name.
    standings: Counter[Standing] = field(default_factory=Counter)
    whole_as_of: datetime | None = None  # The earliest, of the tables that are whole.
    qualified: Places = field(default_factory=lambda: defaultdict(list))  # Known, but not simply whole.
    contracts: Counter[Contract] = field(default_factory=Counter)
    last_month: dict[str, str] = field(default_factory=dict)  # In the first digest of a month.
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
    for unwatched in unwatched_jobs(context):
        for name in routing.channels_of(JobConfig.model_construct(name=unwatched)):
            drawn[name].unwatched.append(unwatched)
    _add_last_month(context, drawn, day)
    return drawn


def _add_last_month(context: Context, drawn: dict[str, DailyDigest], day: date) -> None:
    """For each channel that has had no digest this month, unless nothing of its jobs was recorded."""
    first, routing = day.replace(day=1), context.routing()
    sent = {name: context.state.digests.get(name) for name in drawn}
    owed = [name for name, last in sent.items() if not (last and first <= last.day <= day)]
    if not owed:
        return
    month = read_history(context, Period((first - _DAY).replace(day=1), first - _DAY), open_incidents=())
    configured = {job.name: job for job in context.config.jobs}
    for name in owed:
        jobs = [
            each
            for each in month.jobs
            if name
            in routing.channels_of(configured.get(each.job) or JobConfig.model_construct(name=each.job))
        ]
        own = {each.job for each in jobs}
        tables = [table for table in month.tables if table.job in own]
        if any(job.runs for job in jobs) or any(any(table.lines) for table in tables):
            drawn[name].last_month = in_three_lines(tables, jobs)


class _Survey:
    def __init__(self, context: Context, incidents: tuple[Incident, ...]) -> None:
        self._context = context
        self._recently = max(context.config.schedule.reconciliation, _DAY) + _DRIFT
        self._states = dict(context.state.tables.items())
        self._overruns = Budgets(context, dict(context.state.schedules.items())).overruns()
        self._standings = Standings(context, incidents)

    def add_job(self, digest: DailyDigest, job: JobConfig) -> None:
        digest.jobs += 1
        if self._context.config.runs:
            self._add_runs(digest, job)
        elif not job.tables:
            digest.unchecked["It has no `tables`, and the config has no `runs`."].append(job.name)
        for name in sorted(self._overruns.keys() & job.connections):
            digest.notes[self._overruns[name]].append(job.name)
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
        standing = self._standings.of(job, table, state)
        failures = (step.failure.cause for step in state.steps.values() if step.failure)
        gap = (
            (standing.why if standing.is_watched else standing.sentence)
            if standing.gap
            else next(failures, None)
        )
        digest.standings[standing.standing] += 1
        if standing.standing is not Standing.UNKNOWN and standing.standing is not Standing.WHOLE:
            digest.qualified[standing.sentence].append(place)
        elif standing.standing is Standing.WHOLE and (as_of := standing.whole_as_of):
            digest.whole_as_of = min(as_of, digest.whole_as_of or as_of)
        digest.tables += 1
        if gap:
            digest.unchecked[gap].append(place)
        else:
            digest.tables_checked += 1
        recent = [step for step in state.steps.values() if self._context.now - step.at <= self._recently]
        for summary in dict.fromkeys(note.summary for step in recent for note in step.notes):
            digest.notes[summary].append(place)
        for remark in dict.fromkeys(remark for step in recent for remark in step.remarks):
            digest.unjudged[remark].append(place)
        if standing.contract:
            digest.contracts[standing.contract] += 1
