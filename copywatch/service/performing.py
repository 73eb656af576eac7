"""The page's slow actions. Each reads as its command does, and stops in time for the host."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from checks.findings import Finding, Severity
from checks.incidents import Incident
from copywatch.actions.accept import Terms, accept_incident
from copywatch.actions.wording import acceptance_lines
from copywatch.alerts.outbox import deliver
from copywatch.base.depth import Depth
from copywatch.config.model import Config
from copywatch.config.selection import Selection, select
from copywatch.context import Context
from copywatch.explain.story import story
from copywatch.repair.plan import as_text
from copywatch.repair.planning import plan_repair
from copywatch.reports.lines import Verbatim, unwrapped
from copywatch.reports.plain import printable
from copywatch.service.deadline import TimedPool
from copywatch.service.wiring import Service
from copywatch.state.tasks import Action, Passage, Task
from copywatch.status.standing import Standings
from copywatch.watch.check import check_table
from copywatch.watch.recording import record_alive, record_dead
from copywatch.watch.runs import check_runs


def perform(service: Service, task: Task, report: Callable[[Task], None]) -> Task:
    """Returns the task finished, or else with the progress from which another invocation goes on."""
    incident = service.state.incidents.find(task.incident) if task.incident else None
    with closing(TimedPool(service.config.connections, service.clock)) as pool, unwrapped():
        context = replace(service.context(), readers=pool)
        if incident is None or task.action is Action.CHECK:
            return _check(service, pool, task, incident, report)
        if task.action is Action.ACCEPT:
            taken = list(accept_incident(context, incident.id, Terms(task.by, task.reason, task.lasting)))
            lines = [printable(line) for each in taken for line in acceptance_lines(each)]
            failed = any(each.refusal for each in taken)
        elif task.action is Action.EXPLAIN:
            lines, failed = list(story(context, incident, service.config_file)), False
        else:
            plan = plan_repair(context, incident, None, service.config_file)
            lines, failed = list(as_text(plan)), plan.unknown
    return replace(task, finished_at=service.clock(), failed=failed, output=_passages(lines))


def _check(
    service: Service, pool: TimedPool, task: Task, incident: Incident | None, report: Callable[[Task], None]
) -> Task:
    config = service.config
    selection = _behind(config, incident) if incident else select(config, task.job, task.table)
    task = replace(task, total=len(selection.tables))
    report(task)
    if config.runs and selection.jobs and not task.done:
        found = check_runs(service.context(), selection.jobs).findings
        task = replace(task, output=_passages(["The runs were read.", *_summaries(found)]))
    for job, table in selection.tables[task.done :]:
        context = replace(service.context(), readers=pool)
        outcome = check_table(context, job, table, Depth.FULL)
        record_alive(context, outcome.reached - outcome.lost)
        record_dead(service.context(), outcome, outcome.lost)
        standing = Standings(context, context.open_incidents(), outcome.findings).of(job, table)
        lines = [f"{table.name}: {standing.claim}", *_summaries(outcome.findings), *outcome.checked.remarks]
        task = replace(task, done=task.done + 1, output=(*task.output, *_passages(map(printable, lines))))
        report(task)
        if task.done < task.total and pool.spent > pool.budget / 8:  # The next table may need all the time.
            return task
    deliver(service.context(), service.send)
    ending = _passages([_fate(service.context(), incident)] if incident else [])
    return replace(task, finished_at=service.clock(), output=(*ending, *task.output))


def _behind(config: Config, incident: Incident) -> Selection:
    """What must be read to know whether an incident still holds."""
    subject = incident.subject
    everything = select(config, subject.job)
    if subject.connection:
        users = [(job, table) for job, table in everything.tables if subject.connection in job.connections]
        return Selection(() if users else everything.jobs, tuple(users[:1]))
    named = {subject.table, *(problem.finding.table for problem in incident.problems)}
    return Selection(everything.jobs, tuple(each for each in everything.tables if each[1].name in named))


def _fate(context: Context, incident: Incident) -> str:
    current = context.state.incidents.current(incident.subject)
    return (
        f"Incident {incident.id} is {'still open' if current and current.id == incident.id else 'resolved'}."
    )


def _summaries(findings: Iterable[Finding]) -> list[str]:
    return [printable(finding.summary) for finding in findings if finding.severity is not Severity.NOTE]


def _passages(lines: Iterable[str]) -> tuple[Passage, ...]:
    runs = groupby(lines, lambda line: isinstance(line, Verbatim))
    texts = (("\n".join(run).strip("\n"), is_code) for is_code, run in runs)
    return tuple(Passage(text, is_code) for text, is_code in texts if text)
