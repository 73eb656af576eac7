"""Turns what is due into tickets and messages. The ticket is stored first, so a message can be sent again."""

from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from copywatch.service.planning import TICK, Due, Planner, is_due
from copywatch.service.queue import Order
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE, TableSchedule, Ticket
from copywatch.state.tables import table_key

# Longer than a killed worker's lease and the longest wait for a slot together.
_STUCK = LEASE + timedelta(minutes=15)


def dispatch(service: Service) -> int:
    """Returns how many messages were sent."""
    context, schedules = service.context(), dict(service.state.schedules.items())
    # An empty queue proves a message lost. Otherwise it may only be waiting its turn.
    patience = LEASE if service.queue.depth() else TICK
    sent = 0
    for job, table, schedule in _outstanding(service, schedules):
        if (
            schedule.ticket
            and not schedule.ticket.is_held(context.now)
            and is_due(schedule.ticket.sent_at, patience, context.now)
        ):
            again = replace(schedule.ticket, sent_at=context.now, copies=schedule.ticket.copies + 1)
            sent += _send(service, job, table, schedule, again)
    for due in Planner(context, schedules).due():
        sent += _send(service, due.job.name, due.table.name, due.schedule, _ticket(due, context.now))
    return sent


def stuck_checks(service: Service) -> int:
    """How many checks have waited long, while no worker did anything. A backlog that moves is not stuck."""
    schedules = dict(service.state.schedules.items())
    long_ago = service.clock() - _STUCK
    if any(
        not is_due(schedule.touched_at, _STUCK + TICK / 2, service.clock()) for schedule in schedules.values()
    ):
        return 0
    tickets = (schedule.ticket for _, _, schedule in _outstanding(service, schedules))
    return sum(ticket.issued_at < long_ago for ticket in tickets if ticket)


def _outstanding(
    service: Service, schedules: dict[str, TableSchedule]
) -> list[tuple[str, str, TableSchedule]]:
    names = ((job.name, table.name) for job in service.config.jobs for table in job.tables)
    known = ((job, table, schedules.get(table_key(job, table))) for job, table in names)
    return [(job, table, schedule) for job, table, schedule in known if schedule and schedule.ticket]


def _ticket(due: Due, now: datetime) -> Ticket:
    return Ticket(uuid4().hex, due.depth, issued_at=now, sent_at=now, last_success=due.last_success)


def _send(service: Service, job: str, table: str, seen: TableSchedule, ticket: Ticket) -> bool:
    """Only if the schedule is as it was seen: another tick or a worker may have come between."""
    written = replace(seen, ticket=ticket)

    def issued(stored: TableSchedule | None) -> TableSchedule | None:
        return written if (stored or TableSchedule()) == seen else stored

    if service.state.schedules.update(table_key(job, table), issued) is not written:
        return False
    service.queue.send(Order(job, table, ticket.id, ticket.copies))
    return True
