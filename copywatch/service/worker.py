"""What the queue's functions do with one message."""

import logging
import random
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from checks.findings import Unreadable, Verdict
from copywatch.base.errors import StateError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.service.deadline import TimedPool
from copywatch.service.outages import ConnectionHealth
from copywatch.service.queue import Order, read_order
from copywatch.service.slots import slots
from copywatch.service.telemetry import emit
from copywatch.service.timed_check import ROWS, TimedCheck
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE, DutyBook, TableSchedule, Ticket
from copywatch.state.tables import table_key
from copywatch.watch.runner import run_steps
from copywatch.watch.steps import Depth, TableCheck, steps_at

# A killed worker's message finds its own lease, and is queued anew, so the host never gives up on it.
_MOST_DEATHS = 3
_SHORTEST_WAIT = 4
_LONGEST_WAIT = 300


def work(service: Service, message: bytes) -> None:
    """Raises only where trying again may help. The host does that, and in the end calls `give_up`."""
    worker = _worker_for(service, message)
    if worker and not worker.attempt():
        worker.wait()


def give_up(service: Service, message: bytes) -> None:
    worker = _worker_for(service, message)
    if worker and not worker.ticket.is_held(service.clock()):
        worker.give_up("The check ended in an error each time it was tried.")


def _worker_for(service: Service, message: bytes) -> "TicketWorker | None":
    order = read_order(message)
    if order is None:
        emit("ignored", reason="The message is not one of copywatch's.")
        return None
    jobs = (job for job in service.config.jobs if job.name == order.job)
    found = next(((job, table) for job in jobs for table in job.tables if table.name == order.table), None)
    if found is None:
        emit("ignored", reason="The message's table is not in the config.")
        return None
    duty = DutyBook(service.store).duties.get(table_key(order.job, order.table))
    if duty is None or duty.ticket is None or duty.ticket.id != order.ticket:
        return None  # A repeat of a check that has been done.
    return TicketWorker(service, order, *found, duty.ticket)


class TicketWorker:
    def __init__(
        self, service: Service, order: Order, job: JobConfig, table: TableConfig, ticket: Ticket
    ) -> None:
        self.ticket = ticket
        self._service = service
        self._order = order
        self._job = job
        self._table = table
        self._holder = uuid4().hex

    def attempt(self) -> bool:
        """False if the table or one of its connections is busy."""
        service, now = self._service, self._service.clock()
        if self.ticket.is_held(now):
            return False
        if self.ticket.holder and self.ticket.deaths + 1 >= _MOST_DEATHS:
            self.give_up(f"The worker was ended {_MOST_DEATHS} times during this check, perhaps for memory.")
            return True
        connections = ConnectionHealth(service, self._job)
        with slots(service.store, connections.limits, self._holder, now) as free:
            if not free:
                return False
            try:
                duty = self._change(lambda duty, ticket: self._claimed(duty, ticket, now))
                if not (duty and duty.ticket and duty.ticket.holder == self._holder):
                    return False
                self.ticket = duty.ticket
                duty = self._check(duty, connections)
            except Exception:
                with suppress(StateError):  # The lease will run out instead.
                    self._change_own(lambda duty, ticket: replace(duty, ticket=ticket.released()))
                raise
        if duty and duty.ticket and duty.ticket.id == self.ticket.id:
            service.queue.send(replace(self._order, copy=duty.ticket.copies, waits=0))
        return True

    def wait(self) -> None:
        """As a new message, which spends none of the host's tries. Only the newest copy goes round."""
        if self._order.copy >= self.ticket.copies:
            longest = min(_SHORTEST_WAIT * 2 ** min(max(self._order.waits, 0), 10), _LONGEST_WAIT)
            delay = timedelta(seconds=random.uniform(longest / 2, longest))
            self._service.queue.send(replace(self._order, waits=self._order.waits + 1), delay)

    def give_up(self, cause: str) -> None:
        """The heaviest step takes the blame, so that a lighter check does not pass for recovery."""

        def fail(_: TableCheck) -> Verdict:
            raise Unreadable(
                cause, "Look at the failures of the function check_table. It is tried again soon."
            )

        context, ticket = self._service.context(), self.ticket
        left = [name for name in steps_at(ticket.depth) if name not in ticket.done]
        emit("poisoned", level=logging.ERROR, job=self._job.name, table=self._table.name, cause=cause)
        step = ROWS if ROWS in left else (left or [ROWS])[0]
        run_steps(TableCheck(context, self._job, self._table, ticket.depth), {step: fail})
        # The check stays due. The rest lets a light one through first.
        rest = context.now + context.config.schedule.freshness
        self._change(lambda duty, _: replace(duty, ticket=None, rests_until=min(rest, context.now + LEASE)))

    def _claimed(self, duty: TableSchedule, ticket: Ticket, now: datetime) -> TableSchedule:
        if ticket.is_held(now):
            return duty
        deaths = ticket.deaths + 1 if ticket.holder else ticket.deaths
        held = replace(ticket, holder=self._holder, held_until=now + LEASE, deaths=deaths)
        return replace(duty, ticket=held, touched_at=now)

    def _check(self, duty: TableSchedule, connections: ConnectionHealth) -> TableSchedule | None:
        service, ticket = self._service, self.ticket
        with closing(TimedPool(connections.configured, service.clock)) as pool:
            connections.spare_the_dead(pool)
            check = TableCheck(replace(service.context(), readers=pool), self._job, self._table, ticket.depth)
            shift = TimedCheck(check, pool, ticket, connections.alive if duty.called_outage else frozenset())
            outcome = shift.run()
        severed, lost = connections.record(check.context, outcome, may_retry=not ticket.severed)
        done = (*ticket.done, *outcome.steps_done)
        whole = shift.steps.keys() <= set(done)
        goes_on = severed or (shift.paused and not lost)
        emit(
            "check",
            job=self._job.name,
            table=self._table.name,
            depth=ticket.depth.name.lower(),
            outcome="done" if whole else "continued" if goes_on else "postponed",
            waited=round((check.context.now - ticket.issued_at).total_seconds(), 3),
            seconds=round(outcome.checked.seconds, 3),
            queries=outcome.checked.queries,
            rows=outcome.checked.rows,
            findings=Counter(finding.kind for finding in outcome.findings),
        )
        now, spent = service.clock(), pool.spent

        def after(duty: TableSchedule, ticket: Ticket) -> TableSchedule:
            ticket = replace(
                ticket.released(), done=done, worked=ticket.worked + spent, deaths=0, sent_at=now
            )
            duty = replace(duty, touched_at=now)
            if goes_on:
                return replace(duty, ticket=replace(ticket, severed=ticket.severed or severed))
            called = shift.blamed or bool(lost & connections.alive) or (duty.called_outage and not whole)
            duty = replace(duty, ticket=None, tried_at=ticket.issued_at, called_outage=called)
            return _completed(duty, ticket, now) if whole else duty

        return self._change_own(after)

    def _change_own(self, change: Callable[[TableSchedule, Ticket], TableSchedule]) -> TableSchedule | None:
        return self._change(
            lambda duty, ticket: change(duty, ticket) if ticket.holder == self._holder else duty
        )

    def _change(self, change: Callable[[TableSchedule, Ticket], TableSchedule]) -> TableSchedule | None:
        def changed(duty: TableSchedule | None) -> TableSchedule | None:
            current = duty and duty.ticket
            return change(duty, current) if duty and current and current.id == self.ticket.id else duty

        return DutyBook(self._service.store).duties.update(
            table_key(self._job.name, self._table.name), changed
        )


def _completed(duty: TableSchedule, ticket: Ticket, now: datetime) -> TableSchedule:
    checked = duty.checked | {depth.name: ticket.issued_at for depth in Depth if depth <= ticket.depth}
    duty = replace(duty, checked=checked)
    if ticket.depth is not Depth.FULL:
        return duty
    # Resting for as long as it worked, a table that keeps failing is read half of the time at most.
    return replace(
        duty, last_success=ticket.last_success, took=ticket.worked, rests_until=now + ticket.worked
    )
