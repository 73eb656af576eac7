"""Tasks as the page tells them."""

from collections import defaultdict
from datetime import datetime
from urllib.parse import quote

from checks.wording import counted
from copywatch.context import Context
from copywatch.page.request import PageRequest
from copywatch.state.tasks import Action, Task

Target = tuple[str | None, str | None, str | None]  # An incident, or a job and a table.

NOUNS = {
    Action.ACKNOWLEDGE: "Acknowledgement",
    Action.MUTE: "Mute",
    Action.LIFT: "End of the mute",
    Action.ACCEPT: "Acceptance",
    Action.CHECK: "Check",
    Action.EXPLAIN: "Explanation",
    Action.REPAIR: "Repair plan",
}


def slow_tasks(context: Context) -> dict[Target, list[Task]]:
    """The latest first."""
    found = defaultdict(list)
    tasks = (task for _, task in context.state.tasks.items() if task.action.reads_tables)
    for task in sorted(tasks, key=lambda task: task.asked_at, reverse=True):
        found[task.incident, task.job, task.table].append(task)
    return dict(found)


def progress(task: Task, now: datetime) -> str:
    if task.finished_at:
        return "not done" if task.failed else "done"
    if task.total > 1:
        return f"{task.done:,} of {counted(task.total, 'table')} read"
    return "under way" if task.is_held(now) or not task.action.reads_tables else "waiting for a worker"


def way_back(request: PageRequest, task: Task) -> str:
    if task.incident:
        detail = request.link(job=request.job, table=request.table, incident=request.incident)
        return f"{detail}#incident-{quote(task.incident)}"
    return request.link(job=task.job, table=task.table) if task.table else request.link()
