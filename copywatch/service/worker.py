"""What the queue's functions do with one message: the checks that wait on one pair of connections."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from datetime import datetime

from checks.findings import Severity
from copywatch.alerts.outbox import deliver
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig
from copywatch.service.deadline import TimedPool
from copywatch.service.dispatch import hand_out
from copywatch.service.outages import ConnectionHealth
from copywatch.service.planning import Scheduled, scheduled
from copywatch.service.queue import LocalQueue, Order, TaskOrder, read_order
from copywatch.service.slots import slots, withdraw
from copywatch.service.tasks import work_task
from copywatch.service.telemetry import emit
from copywatch.service.tickets import ALWAYS_AN_ERROR, Done, TicketWorker
from copywatch.service.wiring import Service
from copywatch.state.schedules import Account, Seconds, Usage
from copywatch.status.budget import Budgets

# Of a worker's time, the part in which it begins tables. So each table has nearly all of it to itself, and
# other pairs of connections soon get their turn.
_OPENING = 1 / 8


def work(service: Service, message: bytes) -> None:
    """Raises only where trying again may help. The host does that, and in the end calls `give_up`."""
    if isinstance(order := read_order(message), TaskOrder):
        work_task(service, order.task)
    elif batch := _batch_for(service, message):
        batch.work()


def give_up(service: Service, message: bytes) -> None:
    if batch := _batch_for(service, message):
        batch.give_up()


def send_alerts(service: Service) -> int:
    deliveries = deliver(service.context(), service.send)
    for delivery in deliveries:
        emit("alerts", level=logging.WARNING if delivery.error else logging.INFO, **asdict(delivery))
    return sum(delivery.sent for delivery in deliveries)


def _batch_for(service: Service, message: bytes) -> "Batch | None":
    order = read_order(message)
    if isinstance(order, TaskOrder):
        return None  # Its task counts its own tries, and the tick sends it again.
    if order is None:
        emit("ignored", reason="The message is not one of copywatch's.")
        return None
    job = next((job for job in service.config.jobs if job.name == order.job and job.tables), None)
    if job is None:
        emit("ignored", reason="The message's job is not in the config.")
        return None
    return Batch(service, order, job)


class Batch:
    """A worker holds one table at a time, so its death or delay leaves the rest to the others."""

    def __init__(self, service: Service, order: Order, job: JobConfig) -> None:
        self._service = service
        self._order = order
        self._job = job
        self._schedules = dict(service.state.schedules.items())
        pair, now = (job.source, job.destination), service.clock()
        tickets = (
            (ticket, each)
            for each in scheduled(service.context(), self._schedules)
            if (ticket := each.schedule.ticket) and (each.job.source, each.job.destination) == pair
        )
        ordered = sorted(tickets, key=lambda own: (own[0].issued_at, own[0].depth, own[1].schedule.took))
        self._waiting = [(ticket, each) for ticket, each in ordered if not ticket.is_held(now)]
        self._unpaid: dict[Account, Seconds] = defaultdict(lambda: defaultdict(float))
        self._budgets: Budgets | None = None
        self._has_found = False

    def work(self) -> None:
        """With no slot free it just ends: whoever has the slots sends a message for what is left."""
        service, promise = self._service, self._order.promise
        connections = ConnectionHealth(service, self._job)
        limits = connections.limits if self._waiting else {}
        withdraw(service.state, self._job.connections - limits.keys(), {promise}, service.clock())
        with slots(service.state, limits, promise, service.clock) as free:
            if not free:
                withdraw(service.state, limits, {promise}, service.clock())
                return
            with closing(TimedPool(connections.configured, service.clock)) as pool:
                connections.spare_the_dead(pool)
                pool.expect([(each.job, each.table) for _, each in self._waiting])
                self._check_tables(pool, connections)
        tables = scheduled(service.context(), dict(service.state.schedules.items()))
        hand_out(service, tables)
        # Only the last worker tells, so that a burst shares a card. What it leaves, the next tick sends.
        is_last = not any(each.schedule.ticket for each in tables)
        if self._has_found and is_last and not isinstance(service.queue, LocalQueue):
            send_alerts(service)

    def give_up(self) -> None:
        """Blames the checks that met errors. If the worker never got so far, all that it was sent for."""
        service, sent_at = self._service, self._order.sent_at
        withdraw(service.state, self._job.connections, {self._order.promise}, service.clock())
        own = [(t, each) for t, each in self._waiting if sent_at is None or t.issued_at <= sent_at]
        for ticket, each in [(ticket, each) for ticket, each in own if ticket.errors] or own:
            TicketWorker(service, each.job, each.table, ticket).give_up(ALWAYS_AN_ERROR)

    def _check_tables(self, pool: TimedPool, connections: ConnectionHealth) -> None:
        errors: list[Exception] = []
        for ticket, each in self._waiting:
            worker = TicketWorker(self._service, each.job, each.table, ticket)
            try:
                may_escalate = ticket.depth is not Depth.RECENT or self._may_escalate(each)
                done = worker.attempt(pool, connections, may_escalate=may_escalate)
            except Exception as error:
                errors.append(error)
                if worker.release_after_error():
                    continue
                break  # The store is down, so the next table would fare no better.
            if done:
                self._note(done)
            if (done and done.ends_session) or pool.spent > pool.budget * _OPENING:
                break
        self._pay()
        if errors:
            raise errors[0]

    def _may_escalate(self, each: Scheduled) -> bool:
        self._budgets = self._budgets or Budgets(self._service.context(), self._schedules)
        return self._budgets.allows(Account.DOUBTS, each.job, each.schedule, Depth.FULL)

    def _note(self, done: Done) -> None:
        self._has_found |= any(finding.severity is not Severity.NOTE for finding in done.outcome.findings)
        for name, seconds in done.cost.items():
            self._unpaid[done.account][name] += seconds
        if done.account is Account.DOUBTS:  # At once, so that other workers do not spend it again.
            self._pay()
            self._budgets = None

    def _pay(self) -> None:
        now = self._service.clock()
        while self._unpaid:
            account, cost = self._unpaid.popitem()
            for name in (name for name, seconds in cost.items() if seconds):
                self._service.state.usage.update(name, _charge(account, cost[name], now))


def _charge(account: Account, seconds: float, now: datetime) -> Callable[[Usage | None], Usage]:
    return lambda usage: (usage or Usage()).plus(account, seconds, now)
