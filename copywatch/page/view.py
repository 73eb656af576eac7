"""From the stored state to all that the page shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from checks.incidents import Incident
from checks.wording import duration
from copywatch.base.errors import UsageError
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.page.headline import verdict
from copywatch.page.incidents import Story, open_stories, story_of
from copywatch.page.jobs import JobBlock, job_blocks, tally, with_charts
from copywatch.page.past import PastIncident, past_incidents
from copywatch.page.request import PageRequest
from copywatch.page.runs import digest_runs
from copywatch.page.status import Status
from copywatch.state.mutes import Mute
from copywatch.state.past import IncidentSummary
from copywatch.state.routing import Routing
from copywatch.status.history import JobHistory, PeriodHistory, period_of, read_history
from copywatch.status.liveness import last_check
from copywatch.status.unwatched import unwatched_jobs

_RESOLVED_IN_FULL = 25
_RESOLVED_LISTED = 2_000


@dataclass(frozen=True, kw_only=True)
class Page:
    now: datetime
    checked_at: datetime | None
    silent: bool  # No check has run for long.
    status: Status
    headline: str
    tally: dict[Status, int]
    open: Sequence[Story]
    resolved: Sequence[tuple[PastIncident, Story | None]]  # A story while its timeline is kept and shown.
    resolved_left_out: int
    mutes: Sequence[Mute]
    jobs: Sequence[JobBlock]
    history: PeriodHistory
    unwatched: Sequence[str]
    reads_runs: bool
    charts_left_out: bool
    is_detail: bool  # Of one job, table or incident.
    not_found: str = ""  # Why the detail that was asked for is not shown.

    @property
    def flaky(self) -> list[JobHistory]:
        troubled = (job for job in self.history.jobs if job.failed or job.retried)
        return sorted(troubled, key=lambda job: (-job.failed, -job.retried, job.runs, job.job))


def build_page(context: Context, request: PageRequest | None = None) -> Page:
    request = request or PageRequest()
    try:
        select(context.config, request.job, request.table)
        asked = _incident(context, request.incident) if request.incident else None
    except UsageError as error:
        if not request.served:
            raise
        page = _page(context, replace(request, job=None, table=None), None)
        what = "incident" if request.incident else "table" if request.table else "job"
        return replace(
            page, status=Status.UNKNOWN, headline=f"That {what} is not known.", not_found=str(error)
        )
    if asked:
        job = next((job for job in context.config.jobs if job.name == asked.subject.job), None)
        table = job and next((t.name for t in job.tables if t.name == asked.subject.table), None)
        request = replace(request, job=job.name if job else None, table=table or None)
    return _page(context, request, asked)


def _incident(context: Context, typed: str) -> IncidentSummary:
    try:
        return IncidentSummary.of(context.state.incidents.find(typed))
    except UsageError:
        # A summary outlasts its incident's timeline.
        summaries = (each for _, past in context.state.incidents.pasts.items() for each in past.incidents)
        if found := next((each for each in summaries if each.id == typed), None):
            return found
        raise


def _page(context: Context, request: PageRequest, asked: IncidentSummary | None) -> Page:
    config, is_detail = context.config, bool(request.job or request.table)
    period = period_of(request.first_day, request.last_day, context.now)
    selection = select(config, request.job, request.table)
    states = dict(context.state.tables.items())
    everywhere = context.open_incidents()
    watched = select(config).among(everywhere, config)
    incidents = selection.among(everywhere, config) if is_detail else watched
    history = read_history(context, period, request.job, request.table, open_incidents=everywhere)
    runs = digest_runs(context, period if request.first_day or request.last_day else None)
    checked_at, silent = last_check(context, states.values(), watched)
    mutes = context.state.mutes.active(context.now)
    routing = Routing(config, mutes)
    linked = [i for i in everywhere if asked and i.id == asked.id and i not in incidents]
    told = open_stories([*incidents, *linked], routing, runs, asked.id if asked else None)
    jobs = with_charts(
        job_blocks(context, selection, states, incidents, runs, history, mutes, silent=silent), runs
    )
    if checked_at is None and not told:
        status, headline = Status.UNCHECKED, "Nothing has been checked yet."
    elif checked_at and silent:
        status, headline = Status.OVERDUE, f"No check has run for {duration(context.now - checked_at)}."
    else:
        status, headline = verdict(told, jobs, is_detail=is_detail)
    past = past_incidents({each.id: each for each in (*filter(None, [asked]), *history.incidents)}.values())
    past.sort(key=lambda each: not (asked and each.summary.id == asked.id))
    kept: dict[str, Incident] = {i.id: i for i in context.state.incidents.resolved()} if past else {}
    in_full = (kept.get(each.summary.id) for each in past[:_RESOLVED_IN_FULL])
    stories = {i.id: story_of(i, routing, runs) for i in in_full if i}
    shown = {(job.config.name, name) for job in jobs for name in (None, *(t.name for t in job.tables))}
    return Page(
        now=context.now,
        checked_at=checked_at,
        silent=silent,
        status=status,
        headline=headline,
        tally=tally(table for job in jobs for table in job.tables),
        open=told,
        resolved=[(each, stories.get(each.summary.id)) for each in past[:_RESOLVED_LISTED]],
        resolved_left_out=len(past[_RESOLVED_LISTED:]),
        mutes=[mute for mute in mutes if not is_detail or (mute.job, mute.table) in shown],
        jobs=jobs,
        history=history,
        unwatched=[] if is_detail else unwatched_jobs(context),
        reads_runs=bool(config.runs),
        charts_left_out=runs.left_out,
        is_detail=is_detail,
    )
