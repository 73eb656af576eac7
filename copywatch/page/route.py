"""`/api/status` for a caller who has been admitted: GET shows, and POST acts."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime

from copywatch.base import errors
from copywatch.base.redaction import redact
from copywatch.config.values import parse_duration
from copywatch.page.http import LARGEST_BODY, Reply, Request
from copywatch.page.rendering import render_page, render_refusal, render_task
from copywatch.page.request import PageRequest
from copywatch.page.tasks import way_back
from copywatch.reports.plain import printable
from copywatch.service.asking import ask
from copywatch.service.wiring import Service
from copywatch.state.tasks import TASKS_KEPT, Action, Task

_log = logging.getLogger(__name__)
_HINTS: dict[type[Exception], str] = {
    errors.AboutConnection: " Mute the tables that use it instead.",
    errors.AlreadyResolved: " It closed after this page was loaded.",
    errors.ReasonMissing: " Go back, and fill in Reason.",
}


def answer(request: Request, user: str, open_service: Callable[[], AbstractContextManager[Service]]) -> Reply:
    if request.method not in ("GET", "POST"):
        return Reply(405, "Only GET and POST are taken.", own_headers={"Allow": "GET, POST"})
    if request.method == "POST" and request.is_from_another_site:
        return Reply(403, "Nothing was done: the request came from another site.")
    if len(request.body) > LARGEST_BODY:
        return Reply(413, f"Nothing was done: the form is over the limit of {LARGEST_BODY:,} bytes.")
    try:
        with open_service() as service:
            return _answer(request, user, service)
    except (errors.StateError, errors.UsageError) as error:
        message = f"The status is not known. {redact(error)}"
        _log.error("%s", message)
        return Reply(503, message)


def _answer(request: Request, user: str, service: Service) -> Reply:
    back = "?"
    try:
        asked = PageRequest.from_query(request.query, service.config_file)
        if request.method == "GET":
            return _show(service, asked, request.query.get("task"))
        wish = _wish(request.form, user, service.clock())
        back = way_back(asked, wish)
        task = ask(service, wish)
    except errors.UsageError as error:
        status = 409 if isinstance(error, errors.AlreadyResolved) else 400
        headline = "Nothing was done." if request.method == "POST" else "That cannot be shown."
        return Reply(
            status, render_refusal(headline, f"{error}{_HINTS.get(type(error), '')}", back), "text/html"
        )
    # So that a reload asks for nothing again.
    onward = back if task.finished_at and not task.action.reads_tables else asked.link(task=task.id)
    return Reply(303, "", own_headers={"Location": request.path + onward})


def _show(service: Service, asked: PageRequest, task_id: str | None) -> Reply:
    if task_id is None:
        return Reply(200, render_page(service.context(), asked), "text/html")
    if task := service.state.tasks.get(task_id[:32]):
        return Reply(200, render_task(task, asked, service.clock()), "text/html")
    why = f"What came of a request is kept for {TASKS_KEPT.days} days."
    return Reply(404, render_refusal("That request is not known.", why, asked.link()), "text/html")


def _wish(form: Mapping[str, str], user: str, now: datetime) -> Task:
    if form.get("action") not in tuple(Action):
        raise errors.BadTerms("The form names no action that this page has. Reload the page.")
    try:
        lasting = parse_duration(form["for"]) if "for" in form else None
    except ValueError as error:
        raise errors.BadTerms(str(error)) from None
    return Task(
        action=Action(form["action"]),
        incident=form.get("incident"),
        job=form.get("job"),
        table=form.get("table"),
        by=printable(user),
        reason=form.get("reason", ""),
        lasting=lasting,
        shown=form.get("shown", "")[:64],
        asked_at=now,
    )
