"""Gets each stored task done once, though its message may be lost or repeated and its worker may die."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

from checks.wording import duration
from copywatch.base.errors import StateError, UsageError
from copywatch.service.queue import LocalQueue, TaskOrder
from copywatch.service.telemetry import described, emit
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE
from copywatch.state.tasks import Passage, Task

_MOST_TRIES = 3
_PRESUMED_LOST = timedelta(minutes=1)
# An acceptance takes the table as it then stands, which must still be what its author saw.
_TOO_LATE = timedelta(hours=2)
_LONGEST_OUTPUT = 200_000
_LEFT_OUT = Passage("The rest is too long for this page. The command line prints all of it.")


def send_task(service: Service, task: Task) -> None:
    if isinstance(service.queue, LocalQueue):
        work_task(service, task.id)
    else:
        service.queue.send(TaskOrder(task.id))


def resend_tasks(service: Service) -> None:
    now = service.clock()
    for _, task in list(service.state.tasks.items()):
        is_idle = task.action.reads_tables and not task.finished_at and not task.is_held(now)
        if is_idle and abs(now - task.asked_at) >= _PRESUMED_LOST:
            send_task(service, task)


def work_task(service: Service, task_id: str) -> None:
    """Raises only where the state cannot be used. Any other failure is the task's outcome."""
    from copywatch.service.performing import perform

    holder, now = uuid4().hex, service.clock()

    def claimed(task: Task | None) -> Task | None:
        if task is None or task.finished_at or task.is_held(now) or not task.action.reads_tables:
            return task
        return replace(task, holder=holder, held_until=now + LEASE, tries=task.tries + 1)

    def change(how: Callable[[Task], Task]) -> None:
        service.state.tasks.update(task_id, lambda own: how(own) if own and own.holder == holder else own)

    task = service.state.tasks.update(task_id, claimed)
    if task is None or task.holder != holder:
        return
    try:
        if why := _why_given_up(task, now - task.asked_at):
            after = replace(task, finished_at=now, failed=True, output=(Passage(why),))
        else:
            after = perform(service, task, lambda moved: change(lambda _: _clipped(moved)))
    except StateError:
        change(lambda own: replace(own, holder=None, held_until=None))
        raise
    except Exception as error:
        if not isinstance(error, UsageError):
            emit("task_failed", level=logging.ERROR, action=task.action, cause=described(error))
        after = replace(task, finished_at=service.clock(), failed=True, output=(Passage(described(error)),))
    change(lambda _: replace(_clipped(after), holder=None, held_until=None, tries=0))
    if not after.finished_at:
        send_task(service, after)


def _why_given_up(task: Task, waited: timedelta) -> str | None:
    if task.tries > _MOST_TRIES:
        return f"Its worker was ended {_MOST_TRIES} times, perhaps for memory. Try the command line."
    if waited > _TOO_LATE and not task.done:
        return f"No worker finished it within {duration(_TOO_LATE)}. Ask again, if it is still wanted."
    return None


def _clipped(task: Task) -> Task:
    """By whole passages, since half a statement could still run."""
    room = _LONGEST_OUTPUT
    for place, passage in enumerate(task.output):
        room -= len(passage.text)
        if room < 0:
            return replace(task, output=(*task.output[:place], _LEFT_OUT))
    return task
