"""What the timer does: read runs, send out what is due, deliver alerts, and say whether all is well."""

import logging
from collections import Counter
from typing import Any

from copywatch.service.dispatch import dispatch
from copywatch.service.health import backlog
from copywatch.service.planning import TICK, is_due
from copywatch.service.queue import LocalQueue
from copywatch.service.tasks import resend_tasks
from copywatch.service.telemetry import described, emit
from copywatch.service.wiring import Service
from copywatch.service.worker import send_alerts, work
from copywatch.watch.departures import close_departed
from copywatch.watch.pruning import prune_if_due
from copywatch.watch.runs import check_runs

Facts = dict[str, Any]


def tick(service: Service) -> None:
    """A stage that fails stops no other, since alerts must go out even if the queue is down."""
    began = service.clock()
    last = service.state.heartbeat()
    times = {"ticked_at": began} | ({"ticked_before": last.ticked_at} if last.ticked_at else {})
    if last.ticked_at and last.ticked_before and began < min(last.ticked_at, last.ticked_before) - TICK:
        # Two ticks against one. If the next agrees with this one, it was they that were wrong.
        service.state.beat(**times)
        emit("unwell", level=logging.ERROR, problems=["The clock went back, so this tick did nothing."])
        return
    facts: Facts = {}
    errors: list[Exception] = []
    for stage in (_poll, _resend_tasks, _dispatch, _close_departed, _deliver, _prune):
        try:
            facts |= stage(service)
        except Exception as error:
            errors.append(error)
    if errors:
        emit("unwell", level=logging.ERROR, problems=list(dict.fromkeys(map(described, errors))), **facts)
        raise errors[0]
    service.state.beat(**times, **({"caught_up_at": began} if not facts["unfinished"] else {}))
    waiting, problems = backlog(service)
    report = {"seconds": round((service.clock() - began).total_seconds(), 3), **facts, **waiting}
    if problems:
        emit("unwell", level=logging.ERROR, problems=problems, **report)
    else:
        emit("heartbeat", level=logging.INFO, **report)


def _poll(service: Service) -> Facts:
    context, state = service.context(), service.state
    every = context.config.schedule.runs
    if not context.config.runs or (
        every > TICK and not is_due(state.heartbeat().polled_at, every, context.now)
    ):
        return {}
    result = check_runs(context, context.config.jobs)
    state.beat(polled_at=context.now)
    seconds = round((service.clock() - context.now).total_seconds(), 3)
    emit("runs", seconds=seconds, findings=Counter(finding.kind for finding in result.findings))
    return {}


def _resend_tasks(service: Service) -> Facts:
    resend_tasks(service)
    return {}


def _dispatch(service: Service) -> Facts:
    facts = dispatch(service)
    while isinstance(service.queue, LocalQueue) and service.queue.orders:
        work(service, service.queue.orders.popleft().encoded().encode())
    return facts


def _close_departed(service: Service) -> Facts:
    close_departed(service.context())
    return {}


def _deliver(service: Service) -> Facts:
    return {"alerts_sent": send_alerts(service)}


def _prune(service: Service) -> Facts:
    return {"pruned": prune_if_due(service.context())}
