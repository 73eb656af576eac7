"""The page's verdict, in one sentence."""

from collections import Counter
from collections.abc import Sequence

from checks.incidents import Subject
from checks.wording import counted
from copywatch.page.incidents import Story
from copywatch.page.jobs import JobBlock
from copywatch.page.runs import Place
from copywatch.page.status import Status, gravest
from copywatch.reports.plain import clipped, first_few

_PREDICATES = {
    Status.FAILING: ("is failing", "are failing"),
    Status.UNKNOWN: ("cannot be checked", "cannot be checked"),
    Status.WARNING: ("has a warning", "have warnings"),
    Status.OVERDUE: ("has not been checked lately", "have not been checked lately"),
    Status.UNCHECKED: ("is not checked yet", "are not checked yet"),
    Status.UNPROVED: ("is not proved yet", "are not proved yet"),
    Status.UNWATCHED: ("is not watched", "are not watched"),
}


def verdict(stories: Sequence[Story], jobs: Sequence[JobBlock], *, is_detail: bool) -> tuple[Status, str]:
    if not jobs and not stories:
        return Status.UNWATCHED, "The config names no job."
    status = gravest([story.status for story in stories] + [job.status for job in jobs])
    tables: list[Place] = [(t.job, t.name) for job in jobs for t in job.tables if t.status is status]
    if status is Status.OK:
        if is_detail:
            return status, f"All is well with {tables[0][1] if len(tables) == 1 else jobs[0].config.name}."
        watched = (tables and counted(len(tables), "table"), counted(len(jobs), "job"))
        return status, f"All is well with {' in '.join(part for part in watched if part)}."
    places = [_place(story.incident.subject) for story in stories if story.status is status] or tables
    places = list(dict.fromkeys(places or [(job.config.name, None) for job in jobs if job.status is status]))
    uses = Counter(table.name for job in jobs for table in job.tables)
    uses.update(job.config.name for job in jobs)
    names = [_name(job, table, is_shared=uses[table or ""] > 1) for job, table in places]
    who = " and ".join(names) if len(names) < 3 else first_few(names, 1)
    one, many = _PREDICATES[status]
    lead = "" if stories else "No incident is open, but "
    return status, f"{lead}{who} {one if len(names) == 1 else many}."


def _place(subject: Subject) -> Place:
    return subject.job or f"Connection {subject.connection}", subject.table


def _name(job: str, table: str | None, *, is_shared: bool) -> str:
    parts = (job, table) if table and is_shared else (table or job,)
    return " / ".join(clipped(part, 40) for part in parts)
