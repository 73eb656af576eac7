"""Takes what someone asks for on the page. It is stored first, so it is done once and cannot get lost."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta

from checks.findings import Severity
from checks.incidents import Incident, Scope
from checks.wording import counted, moment
from copywatch.actions import on_call
from copywatch.actions.accept import Terms
from copywatch.base.errors import ActionRefused, AlreadyResolved, BadTerms, ReasonMissing, StateError
from copywatch.base.redaction import redact
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.service.tasks import send_task
from copywatch.service.telemetry import emit
from copywatch.service.wiring import Service
from copywatch.state.tasks import Action, Passage, Task

_SAME_TAP = timedelta(minutes=2)
_MOST_UNFINISHED = 20
# The others write their own line.
_ON_THE_TIMELINE = {
    Action.CHECK: "A check was asked for by {}.",
    Action.EXPLAIN: "An explanation was asked for by {}.",
    Action.REPAIR: "A repair plan was asked for by {}.",
}


def ask(service: Service, wish: Task) -> Task:
    """Does it or queues it. Returns the task that answers it, which may be an earlier one."""
    context, tasks = service.context(), service.state.tasks
    incident = context.state.incidents.find(wish.incident) if wish.incident else None
    if incident:
        wish = replace(wish, incident=incident.id, job=None, table=None, title=incident.subject.title)
    elif wish.job and wish.action in (Action.MUTE, Action.LIFT, Action.CHECK):
        wish = replace(wish, title=" / ".join(filter(None, (wish.job, wish.table))))
    else:
        raise BadTerms("The form does not say what it is about. Reload the page.")
    kept = replace(wish, reason=redact(wish.reason))
    earlier = tasks.get(wish.id)
    if earlier and _answers(earlier, kept):
        return earlier
    if wish.action.reads_tables:
        _refuse_early(context, wish, incident)
    stored = tasks.update(wish.id, lambda other: other if other and _answers(other, kept) else kept)
    if stored is not kept:
        return stored or kept
    emit("asked", action=wish.action, by=wish.by, about=wish.title)
    if wish.action.reads_tables:
        _queue(service, kept, incident)
        return kept
    try:
        done = replace(kept, finished_at=context.now, output=(Passage(_do_at_once(context, wish)),))
    except Exception:
        tasks.discard(wish.id, kept)
        raise
    tasks.put(wish.id, done)
    return done


def _answers(earlier: Task, wish: Task) -> bool:
    """It is under way, or it came from the first half of a double tap."""
    is_recent = abs(wish.asked_at - earlier.asked_at) < _SAME_TAP
    if earlier.finished_at is None and earlier.action.reads_tables:
        return True
    first, second = ((each.shown, each.by, each.reason, each.lasting) for each in (earlier, wish))
    return is_recent and first == second


def _refuse_early(context: Context, wish: Task, incident: Incident | None) -> None:
    """What can be told without reading a table is told while the form is still at hand."""
    if incident is None:
        select(context.config, wish.job, wish.table)
    elif wish.action is Action.ACCEPT:
        if incident.resolved_at:
            raise AlreadyResolved(incident.id)
        if incident.subject.scope is Scope.CONNECTION:
            raise BadTerms("An incident about a connection closes once that can be read again.")
        if not wish.reason.strip():
            raise ReasonMissing("An acceptance needs a reason, for the record.")
        if unseen := _unseen(incident, wish):
            raise ActionRefused(f"It has changed since this page was loaded: {unseen} Reload the page.")
        Terms(wish.by, wish.reason, wish.lasting)
    others = (task for key, task in context.state.tasks.items() if key != wish.id)
    if sum(task.finished_at is None for task in others) >= _MOST_UNFINISHED:
        raise ActionRefused(f"{_MOST_UNFINISHED} requests are under way already. Let one of them finish.")


def _unseen(incident: Incident, wish: Task) -> str | None:
    """Whoever accepts 2 rows from an old tab must not write off the 9,000 that were found since."""
    try:
        news = [e for e in incident.timeline if datetime.fromisoformat(wish.shown) < e.at <= wish.asked_at]
    except (ValueError, TypeError):  # The form did not come from a page.
        return None
    return next((event.text for event in reversed(news) if event.severity is not Severity.NOTE), None)


def _queue(service: Service, task: Task, incident: Incident | None) -> None:
    book = service.state.incidents
    if line := _ON_THE_TIMELINE.get(task.action):
        for each in [incident] if incident else book.open():
            if incident or (each.subject.job, each.subject.table) == (task.job, task.table):
                book.note(each, task.asked_at, line.format(task.by))
    try:
        send_task(service, task)
    except StateError as error:
        emit("unsent", level=logging.WARNING, task=task.id, cause=str(error))  # The next tick sends it.


def _do_at_once(context: Context, task: Task) -> str:
    if task.action is Action.ACKNOWLEDGE:
        on_call.acknowledge(context, str(task.incident), task.by)
        return "Acknowledged. It still tells of getting worse and of recovery."
    job, table = on_call.place_of(context, task.incident) if task.incident else (str(task.job), task.table)
    if task.action is Action.LIFT:
        return f"Lifted the mute of {on_call.lift_mute(context, job, table, task.by)[0].title}."
    if task.lasting is None:
        raise BadTerms("A mute needs an end. Choose when.")
    mute, covered = on_call.add_mute(context, job, table, context.now + task.lasting, task.reason, task.by)
    return f"Muted until {moment(mute.until)}. That covers {counted(covered, 'open incident')}. Checks go on."
