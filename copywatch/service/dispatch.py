"""Turns what is due into tickets, and sends a message for each slot that has tickets to work on."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from math import ceil
from typing import Any

from copywatch.base.depth import Depth
from copywatch.service.outages import ConnectionHealth
from copywatch.service.planning import TICK, Planner, Scheduled, is_due, scheduled
from copywatch.service.queue import Order
from copywatch.service.slots import live_slots, promise_slots, withdraw
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE, Promise, TableSchedule, Ticket

# Longer than a killed worker's lease and the wait for the next message together.
_STUCK = LEASE + timedelta(minutes=15)
_WORTH_A_WORKER = timedelta(minutes=1)
_UNMEASURED = timedelta(seconds=30)
_QUICK = timedelta(seconds=1)


def dispatch(service: Service) -> dict[str, Any]:
    """Returns facts for the heartbeat."""
    context, schedules = service.context(), dict(service.state.schedules.items())
    unfinished = sum(bool(each.schedule.ticket) for each in scheduled(context, schedules))
    planner, issued = Planner(context, schedules), 0
    for each, ticket in planner.due():
        schedules[each.key] = schedule = _issue(service, each, ticket)
        issued += schedule.ticket == ticket
    sent = 0
    if unfinished or issued:
        _forget_lost_messages(service)
        sent = hand_out(service, scheduled(context, schedules))
    overruns = list(planner.budgets.overruns())
    facts = {"queued": issued, "unfinished": unfinished, "messages": sent}
    return facts | ({"over_budget": overruns} if overruns else {})


def hand_out(service: Service, tables: list[Scheduled]) -> int:
    """Sends as many messages as the waiting tickets are worth, and have slots for. Returns how many."""
    now = service.clock()
    waiting: dict[tuple[str | None, str | None], list[Scheduled]] = defaultdict(list)
    tickets = ((ticket, each) for each in tables if (ticket := each.schedule.ticket))
    for ticket, each in sorted(tickets, key=lambda pair: pair[0].issued_at):
        if not ticket.is_held(now):
            waiting[each.job.source, each.job.destination].append(each)
    if not waiting:
        return 0
    kept = (live_slots(stored, now).promised for _, stored in service.state.slots.items())
    promises = {name: promise for promised in kept for name, promise in promised.items()}
    on_the_way = Counter((promise.source, promise.destination) for promise in promises.values())
    limits = {pair: ConnectionHealth(service, own[0].job).limits for pair, own in waiting.items()}
    # Every pair's first worker comes before any pair's second.
    turns = (
        (turn, pair)
        for pair, own in waiting.items()
        for turn in range(on_the_way[pair], min([_workers_worth(own), *(limits[pair].values() or [1])]))
    )
    sent = 0
    for _, pair in sorted(turns, key=lambda each: each[0]):
        if promise := promise_slots(service.state, limits[pair], Promise(now, *pair)):
            service.queue.send(Order(waiting[pair][0].job.name, promise, now))
            sent += 1
    return sent


def stuck_checks(service: Service) -> int:
    """How many checks have waited long, while no worker did anything. A backlog that moves is not stuck."""
    schedules = dict(service.state.schedules.items())
    long_ago = service.clock() - _STUCK
    if any(
        not is_due(schedule.touched_at, _STUCK + TICK / 2, service.clock()) for schedule in schedules.values()
    ):
        return 0
    tickets = (each.schedule.ticket for each in scheduled(service.context(), schedules))
    return sum(ticket.issued_at < long_ago for ticket in tickets if ticket)


def _workers_worth(tables: list[Scheduled]) -> int:
    def expected(schedule: TableSchedule) -> timedelta:
        if not schedule.ticket or schedule.ticket.depth is not Depth.FULL:
            return _QUICK
        return max(schedule.took, _QUICK) if Depth.FULL.name in schedule.checked else _UNMEASURED

    work = sum((expected(each.schedule) for each in tables), timedelta())
    return min(ceil(work / _WORTH_A_WORKER), len(tables))


def _forget_lost_messages(service: Service) -> None:
    """An empty queue proves a message lost. Otherwise it may only be waiting, and keeps its slots a while."""
    now = service.clock()
    old = {
        connection: names
        for connection, stored in service.state.slots.items()
        if (names := {name for name, promise in stored.promised.items() if is_due(promise.at, TICK, now)})
    }
    if old and not service.queue.depth():
        for connection, names in old.items():
            withdraw(service.state, [connection], names, now)


def _issue(service: Service, each: Scheduled, ticket: Ticket) -> TableSchedule:
    """Only if the schedule is as it was seen: another tick or a worker may have come between."""

    def issued(stored: TableSchedule | None) -> TableSchedule | None:
        is_as_seen = (stored or TableSchedule()) == each.schedule
        return replace(each.schedule, ticket=ticket) if is_as_seen else stored

    return service.state.schedules.update(each.key, issued) or TableSchedule()
