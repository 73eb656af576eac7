"""Whether the service is doing its job."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any

from checks.wording import counted, duration
from copywatch.base.errors import StateError, UsageError
from copywatch.engines.registry import ENGINES
from copywatch.reports.plain import instant
from copywatch.service.dispatch import stuck_checks
from copywatch.service.wiring import Service, open_service

_SILENT = timedelta(minutes=20)
_UNDELIVERED = timedelta(minutes=30)

Report = dict[str, Any]


def health_report(opened: Callable[[], AbstractContextManager[Service]] = open_service) -> Report:
    try:
        with opened() as service:
            return examine(service)
    except (UsageError, StateError) as error:
        return {"status": "unwell", "problems": [str(error)]}


def examine(service: Service) -> Report:
    facts: Report = {}
    problems: list[str] = []
    for look in (_variables, _last_tick, backlog, _queue, _drivers):
        try:
            seen, wrong = look(service)
        except StateError as error:
            seen, wrong = {}, [str(error)]
        facts |= seen
        problems += wrong
    return {"status": "unwell" if problems else "ok", "problems": list(dict.fromkeys(problems)), **facts}


def backlog(service: Service) -> tuple[Report, list[str]]:
    """Work and alerts that wait, and what is wrong if they have waited too long."""
    context, problems = service.context(), []
    if stuck := stuck_checks(service):
        problems.append(
            f"{counted(stuck, 'check waits', 'checks wait')} in the queue, and no worker takes any. "
            "Look at the failures of the function check_table."
        )
    routing = context.routing()
    pending = (
        alert for channel in context.config.channels for alert in context.state.incidents.pending(channel)
    )
    alerts = [alert for alert in pending if not routing.mute(alert.incident)]
    if alerts and (waited := context.now - min(alert.at for alert in alerts)) > _UNDELIVERED:
        problems.append(
            f"An alert has been undelivered for {duration(waited)}. The copywatch.alerts log lines say why."
        )
    problems += map(str, context.state.incidents.cases.passed_over.values())  # No card can tell of these.
    problems += (channel.unset for channel in context.config.alerts if channel.unset)
    return {"pending_alerts": len({alert.id for alert in alerts})}, problems


def _variables(service: Service) -> tuple[Report, list[str]]:
    config = service.config
    sections = (*config.connections.values(), *config.runs, *config.alerts, config.events)
    return {}, [section.unset for section in sections if section and section.unset]


def _last_tick(service: Service) -> tuple[Report, list[str]]:
    at = service.state.heartbeat().ticked_at
    facts = {"store": "ok", "last_tick": instant(at) if at else None}
    if at and abs(service.clock() - at) <= _SILENT:
        return facts, []
    when = f"for {duration(service.clock() - at)}" if at and at < service.clock() else "yet"
    return facts, [f"No tick has finished {when}. One is due every 5 minutes: look at the function tick."]


def _queue(service: Service) -> tuple[Report, list[str]]:
    return {"queue_depth": service.queue.depth()}, []


def _drivers(service: Service) -> tuple[Report, list[str]]:
    facts: Report = {}
    problems: list[str] = []
    for kind, engine in ENGINES.items():
        if own := {name: each for name, each in service.config.connections.items() if each.type == kind}:
            seen, wrong = engine.driver_health(own)
            facts |= seen
            problems += wrong
    return facts, problems
