"""What the queue's functions do with one message."""

import logging
import random
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NoReturn
from uuid import uuid4

from checks.findings import Unreadable
from copywatch.base.depth import Depth
from copywatch.base.errors import StateError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.service.deadline import TimedPool
from copywatch.service.outages import ConnectionHealth
from copywatch.service.planning import terms_of
from copywatch.service.queue import Order, read_order
from copywatch.service.slots import slots
from copywatch.service.telemetry import emit
from copywatch.service.timed_check import TimedCheck
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE, TableSchedule, Ticket
from copywatch.state.tables import table_key
from copywatch.watch.bad_records import BAD_RECORD
from copywatch.watch.containment import record_contained
from copywatch.watch.inputs import prepare
from copywatch.watch.runner import Examination, run_steps
from copywatch.watch.steps import ROWS, Step, steps_at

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
    schedule = service.state.schedules.get(table_key(order.job, order.table))
    if schedule is None or schedule.ticket is None or schedule.ticket.id != order.ticket:
        return None  # A repeat of a check that has been done.
    return TicketWorker(service, order, *found, schedule.ticket)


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
        with slots(service.state, connections.limits, self._holder, now) as free:
            if not free:
                return False
            try:
                schedule = self._change(lambda schedule, ticket: self._claimed(schedule, ticket, now))
                if not (schedule and schedule.ticket and schedule.ticket.holder == self._holder):
                    return False
                self.ticket = schedule.ticket
                schedule = self._check(schedule, connections)
            except Exception:
                with suppress(StateError):  # The lease will run out instead.
                    self._change_own(lambda schedule, ticket: replace(schedule, ticket=ticket.released()))
                raise
        if schedule and schedule.ticket and schedule.ticket.id == self.ticket.id:
            service.queue.send(replace(self._order, copy=schedule.ticket.copies, waits=0))
        return True

    def wait(self) -> None:
        """As a new message, which spends none of the host's tries. Only the newest copy goes round."""
        if self._order.copy >= self.ticket.copies:
            longest = min(_SHORTEST_WAIT * 2 ** min(max(self._order.waits, 0), 10), _LONGEST_WAIT)
            delay = timedelta(seconds=random.uniform(longest / 2, longest))
            self._service.queue.send(replace(self._order, waits=self._order.waits + 1), delay)

    def give_up(self, cause: str) -> None:
        """The heaviest step takes the blame, so that a lighter check does not pass for recovery."""

        def fail(*_: object) -> NoReturn:
            raise Unreadable(
                cause, "Look at the failures of the function check_table. It is tried again soon."
            )

        context, ticket = self._service.context(), self.ticket
        left = [step for step in steps_at(ticket.depth) if step.name not in ticket.done]
        emit("poisoned", level=logging.ERROR, job=self._job.name, table=self._table.name, cause=cause)
        step = ROWS if ROWS in left else (left or [ROWS])[0]
        record_contained(
            context,
            self._job.name,
            self._table.name,
            lambda: run_steps(
                *prepare(context, self._job, self._table, ticket.depth), [replace(step, run=fail)]
            ),
        )
        # The check stays due. The rest lets a light one through first.
        rest = context.now + context.config.schedule.freshness
        self._change(
            lambda schedule, _: replace(schedule, ticket=None, rests_until=min(rest, context.now + LEASE))
        )

    def _claimed(self, schedule: TableSchedule, ticket: Ticket, now: datetime) -> TableSchedule:
        if ticket.is_held(now):
            return schedule
        deaths = ticket.deaths + 1 if ticket.holder else ticket.deaths
        held = replace(ticket, holder=self._holder, held_until=now + LEASE, deaths=deaths)
        return replace(schedule, ticket=held, touched_at=now)

    def _check(self, schedule: TableSchedule, connections: ConnectionHealth) -> TableSchedule | None:
        service, ticket = self._service, self.ticket
        with closing(TimedPool(connections.configured, service.clock)) as pool:
            connections.spare_the_dead(pool)
            context = replace(service.context(), readers=pool)
            check = TimedCheck(pool, ticket, connections.alive if schedule.called_outage else frozenset())
            steps: list[Step[Any]] = []

            def examine() -> Examination:
                inputs, memory = prepare(context, self._job, self._table, ticket.depth)
                steps.extend(check.steps(memory))
                return run_steps(inputs, memory, steps)

            outcome = record_contained(context, self._job.name, self._table.name, examine)
        state = service.state.tables.peek(table_key(self._job.name, self._table.name))
        terms = terms_of(self._job, self._table)
        severed, lost = connections.record(context, outcome, may_retry=not ticket.severed)
        done = (*ticket.done, *outcome.steps_done)
        # Trying a bad record again at once would not help.
        spoilt = any(finding.reason == BAD_RECORD for finding in outcome.findings)
        whole = spoilt or all(step.name in done for step in steps)
        goes_on = not spoilt and (severed or (check.paused and not lost))
        emit(
            "check",
            job=self._job.name,
            table=self._table.name,
            depth=ticket.depth.name.lower(),
            outcome="done" if whole else "continued" if goes_on else "postponed",
            waited=round((context.now - ticket.issued_at).total_seconds(), 3),
            seconds=round(outcome.checked.seconds, 3),
            queries=outcome.checked.queries,
            rows=outcome.checked.rows,
            findings=Counter(finding.kind for finding in outcome.findings),
        )
        now, spent = service.clock(), pool.spent

        def after(schedule: TableSchedule, ticket: Ticket) -> TableSchedule:
            ticket = replace(
                ticket.released(), done=done, worked=ticket.worked + spent, deaths=0, sent_at=now
            )
            schedule = replace(
                schedule, touched_at=now, look_again_at=state.rows.look_again_at if state else None
            )
            if goes_on:
                return replace(schedule, ticket=replace(ticket, severed=ticket.severed or severed))
            called = check.blamed or bool(lost & connections.alive) or (schedule.called_outage and not whole)
            schedule = replace(schedule, ticket=None, tried_at=ticket.issued_at, called_outage=called)
            return _completed(schedule, ticket, now, terms) if whole else schedule

        return self._change_own(after)

    def _change_own(self, change: Callable[[TableSchedule, Ticket], TableSchedule]) -> TableSchedule | None:
        return self._change(
            lambda schedule, ticket: change(schedule, ticket) if ticket.holder == self._holder else schedule
        )

    def _change(self, change: Callable[[TableSchedule, Ticket], TableSchedule]) -> TableSchedule | None:
        def changed(schedule: TableSchedule | None) -> TableSchedule | None:
            current = schedule and schedule.ticket
            return (
                change(schedule, current)
                if schedule and current and current.id == self.ticket.id
                else schedule
            )

        return self._service.state.schedules.update(table_key(self._job.name, self._table.name), changed)


def _completed(schedule: TableSchedule, ticket: Ticket, now: datetime, terms: str) -> TableSchedule:
    checked = schedule.checked | {depth.name: ticket.issued_at for depth in Depth if depth <= ticket.depth}
    schedule = replace(schedule, checked=checked, terms=schedule.terms or terms)
    if ticket.depth is not Depth.FULL:
        return schedule
    # Resting for as long as it worked, a table that keeps failing is read half of the time at most.
    return replace(
        schedule,
        terms=terms,
        last_success=ticket.last_success,
        took=ticket.worked,
        rests_until=now + ticket.worked,
    )
