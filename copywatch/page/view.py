"""From the stored state to all that the page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from checks.incidents import Incident, Subject
from checks.wording import counted, duration
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.page.incidents import Story, in_brief, in_full
from copywatch.page.jobs import JobBlock, job_blocks, tally
from copywatch.page.runs import digest_runs
from copywatch.page.status import Status, gravest
from copywatch.reports.plain import clipped, first_few
from copywatch.state.mutes import Mute
from copywatch.status.liveness import last_check
from copywatch.status.unwatched import unwatched_jobs

RECENTLY = timedelta(days=14)
_OPEN_IN_FULL = 25
_RESOLVED_IN_FULL = 15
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
    resolved: Sequence[Story]
    resolved_left_out: int
    mutes: Sequence[Mute]
    jobs: Sequence[JobBlock]
    unwatched: Sequence[str]
    reads_runs: bool
    charts_left_out: bool


def build_page(context: Context) -> Page:
    states = dict(context.state.tables.items())
    incidents = select(context.config).among(context.open_incidents(), context.config)
    resolved = [
        i
        for i in context.state.incidents.resolved()
        if i.resolved_at and context.now - i.resolved_at <= RECENTLY
    ]
    runs, routing = digest_runs(context), context.routing()
    checked_at, silent = last_check(context, states.values(), incidents)

    def stories(some: Sequence[Incident], full: int) -> list[Story]:
        brief = [in_brief(incident, routing) for incident in some]
        # Of equal severity, what nobody has taken in hand comes first.
        brief.sort(key=lambda s: (s.status.place, s.incident.state != "open"))
        return [in_full(story, runs) for story in brief[:full]] + brief[full:]

    told = stories(incidents, _OPEN_IN_FULL)  # Before the jobs, so that incidents get their charts first.
    jobs = job_blocks(context, states, incidents, runs, silent=silent)
    if checked_at is None and not told:
        status, headline = Status.UNCHECKED, "Nothing has been checked yet."
    elif checked_at and silent:
        status, headline = Status.OVERDUE, f"No check has run for {duration(context.now - checked_at)}."
    else:
        status, headline = _verdict(told, jobs)
    return Page(
        now=context.now,
        checked_at=checked_at,
        silent=silent,
        status=status,
        headline=headline,
        tally=tally(table for job in jobs for table in job.tables),
        open=told,
        resolved=stories(resolved[:_RESOLVED_LISTED], _RESOLVED_IN_FULL),
        resolved_left_out=len(resolved[_RESOLVED_LISTED:]),
        mutes=context.state.mutes.active(context.now),
        jobs=jobs,
        unwatched=unwatched_jobs(context),
        reads_runs=bool(context.config.runs),
        charts_left_out=runs.left_out,
    )


def _verdict(stories: Sequence[Story], jobs: Sequence[JobBlock]) -> tuple[Status, str]:
    if not jobs:
        return Status.UNWATCHED, "The config names no job."
    status = gravest([story.status for story in stories] + [job.status for job in jobs])
    tables = [table.name for job in jobs for table in job.tables if table.status is status]
    subjects = (story.incident.subject for story in stories if story.status is status)
    names = [_name(subject) for subject in subjects] or tables
    names = names or [job.config.name for job in jobs if job.status is status]
    if status is Status.OK:
        watched = (tables and counted(len(tables), "table"), counted(len(jobs), "job"))
        return status, f"All is well with {' in '.join(part for part in watched if part)}."
    one, many = _PREDICATES[status]
    names = [clipped(name, 40) for name in dict.fromkeys(names)]
    who = " and ".join(names) if len(names) < 3 else first_few(names, 1)
    lead = "" if stories else "No incident is open, but "
    return status, f"{lead}{who} {one if len(names) == 1 else many}."


def _name(subject: Subject) -> str:
    return subject.table or subject.job or f"Connection {subject.connection}"


_PREDICATES = {
    Status.FAILING: ("is failing", "are failing"),
    Status.UNKNOWN: ("cannot be checked", "cannot be checked"),
    Status.WARNING: ("has a warning", "have warnings"),
    Status.OVERDUE: ("has not been checked lately", "have not been checked lately"),
    Status.UNCHECKED: ("is not checked yet", "are not checked yet"),
    Status.UNPROVED: ("is not proved yet", "are not proved yet"),
    Status.UNWATCHED: ("is not watched", "are not watched"),
}
