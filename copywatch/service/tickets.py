"""One table's check by a worker, from claiming its ticket to what its schedule then remembers."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NoReturn
from uuid import uuid4

from checks.findings import Unreadable
from checks.freshness.next_look import next_look
from checks.rows.reconciliation import RowMemory
from copywatch.base.depth import Depth
from copywatch.base.errors import StateError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.service.deadline import TimedPool
from copywatch.service.outages import ConnectionHealth
from copywatch.service.planning import RETRY, TICK, contract_terms, terms_of
from copywatch.service.telemetry import emit
from copywatch.service.timed_check import TimedCheck
from copywatch.service.wiring import Service
from copywatch.state.schedules import LEASE, Account, Seconds, TableSchedule, Ticket
from copywatch.state.tables import TableState, table_key
from copywatch.watch.bad_records import BAD_RECORD
from copywatch.watch.containment import record_contained
from copywatch.watch.inputs import Inputs, prepare
from copywatch.watch.recording import TableOutcome
from copywatch.watch.runner import Examination, run_steps
from copywatch.watch.steps import ROWS, Step, steps_at

ALWAYS_AN_ERROR = "The check ended in an error each time it was tried."
# The host counts a message's tries, and a ticket can outlive any number of messages.
_MOST_DEATHS = 3
_MOST_ERRORS = 5


@dataclass(frozen=True)
class Done:
    outcome: TableOutcome
    account: Account
    cost: Seconds
    ends_session: bool  # What it learnt of a connection must not be held against the next table.


class TicketWorker:
    def __init__(self, service: Service, job: JobConfig, table: TableConfig, ticket: Ticket) -> None:
        self.ticket = ticket
        self._service = service
        self._job = job
        self._table = table
        self._holder = uuid4().hex

    def attempt(self, pool: TimedPool, connections: ConnectionHealth, *, may_escalate: bool) -> Done | None:
        """None if another worker has it, or it was given up."""
        now = self._service.clock()
        schedule = self._change(lambda schedule, ticket: self._claimed(schedule, ticket, now))
        if not (schedule and schedule.ticket and schedule.ticket.holder == self._holder):
            return None
        self.ticket = schedule.ticket
        if self.ticket.deaths >= _MOST_DEATHS:
            self.give_up(f"The worker was ended {_MOST_DEATHS} times during this check, perhaps for memory.")
        elif self.ticket.errors >= _MOST_ERRORS:
            self.give_up(ALWAYS_AN_ERROR)
        else:
            return self._check(schedule, pool, connections, may_escalate)
        return None

    def release_after_error(self) -> bool:
        """False if the store does not answer. The lease will run out instead."""
        try:
            self._change_own(
                lambda schedule, ticket: replace(
                    schedule, ticket=replace(ticket.released(), errors=ticket.errors + 1)
                )
            )
        except StateError:
            return False
        return True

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
        rest = context.now + RETRY
        self._change(lambda schedule, _: replace(schedule, ticket=None, rests_until=rest))

    def _claimed(self, schedule: TableSchedule, ticket: Ticket, now: datetime) -> TableSchedule:
        if ticket.is_held(now):
            return schedule
        deaths = ticket.deaths + 1 if ticket.holder else ticket.deaths
        held = replace(ticket, holder=self._holder, held_until=now + LEASE, deaths=deaths)
        return replace(schedule, ticket=held, touched_at=now)

    def _check(
        self, schedule: TableSchedule, pool: TimedPool, connections: ConnectionHealth, may_escalate: bool
    ) -> Done:
        service, ticket = self._service, self.ticket
        context, began = replace(service.context(), readers=pool), pool.spent
        check = TimedCheck(pool, ticket, connections.alive if schedule.called_outage else frozenset())
        steps: list[Step[Any]] = []

        def examine() -> Examination:
            inputs, memory = prepare(context, self._job, self._table, ticket.depth)
            if ticket.account is Account.LOOKS and schedule.position:
                inputs = _recalling(inputs, memory.state)
            steps.extend(check.steps(memory))
            may_wait = ticket.account is not Account.DAILY
            return run_steps(replace(inputs, may_escalate=may_escalate, may_wait=may_wait), memory, steps)

        outcome = record_contained(context, self._job.name, self._table.name, examine)
        state = service.state.tables.peek(table_key(self._job.name, self._table.name)) or TableState()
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
            source_seconds=round(outcome.checked.source_seconds, 3),
            destination_seconds=round(outcome.checked.destination_seconds, 3),
            queries=outcome.checked.queries,
            rows=outcome.checked.rows,
            findings=Counter(finding.kind for finding in outcome.findings),
        )
        now, spent, cost = service.clock(), pool.spent - began, self._cost(outcome)
        # Where a table cannot be compared in part, the whole comparison is simply what a look costs.
        escalated = may_escalate and ticket.depth is Depth.RECENT and state.rows.compared_at == context.now
        account = Account.DOUBTS if escalated else ticket.account
        doubted_at = now if account is Account.DOUBTS else schedule.doubted_at
        contract = (
            self._contract(context, state, outcome) if spoilt or "freshness" in outcome.steps_done else {}
        )

        def after(schedule: TableSchedule, ticket: Ticket) -> TableSchedule:
            total = {name: seconds + ticket.cost.get(name, 0.0) for name, seconds in cost.items()}
            ticket = replace(ticket.released(), done=done, worked=ticket.worked + spent, cost=total, deaths=0)
            may_owe = not may_escalate or (schedule.owes_comparison and ticket.depth is not Depth.FULL)
            schedule = _with_next_comparison(
                replace(schedule, touched_at=now, doubted_at=doubted_at, **contract), state.rows, may_owe
            )
            if goes_on:
                return replace(schedule, ticket=replace(ticket, severed=ticket.severed or severed))
            called = check.blamed or bool(lost & connections.alive) or (schedule.called_outage and not whole)
            schedule = replace(schedule, ticket=None, tried_at=ticket.issued_at, called_outage=called)
            if not whole:
                return schedule
            if ticket.depth > Depth.LIGHT:
                schedule = replace(
                    _with_news_seen(schedule, ticket), position=outcome.position, listing=outcome.listing
                )
            if not escalated:
                schedule = replace(schedule, costs=schedule.costs | {ticket.depth.name: total})
            if ticket.depth is Depth.FULL and state.rows.tally:
                # A look that once met a lock or a bulk load may be too dear ever to be measured again.
                costs = {depth: each for depth, each in schedule.costs.items() if depth != Depth.RECENT.name}
                schedule = replace(schedule, costs=costs)
            return _completed(schedule, ticket, now, terms)

        self._change_own(after)
        return Done(outcome, account, cost, check.blamed or connections.is_outdated_by(outcome))

    def _cost(self, outcome: TableOutcome) -> Seconds:
        cost: Seconds = defaultdict(float)
        for name, seconds in (
            (self._job.source, outcome.checked.source_seconds),
            (self._job.destination, outcome.checked.destination_seconds),
        ):
            if name:
                cost[name] += seconds
        return cost

    def _contract(self, context: Context, state: TableState, outcome: TableOutcome) -> dict[str, Any]:
        config, snapshot = context.config, state.schema.snapshot
        at = self._table.freshness and next_look(
            config.table_spec(self._job, self._table),
            state.freshness,
            snapshot.columns if snapshot else (),
            context.now,
            hears_of_writes=bool(config.runs or outcome.position),
            recheck=config.schedule.recheck,
        )
        # A look that is counted from this one must not miss its tick by the time that this one waited.
        if at and at != state.freshness.met_until:
            at -= min(context.now - self.ticket.issued_at + TICK / 10, TICK / 2)
        return {"contract_at": at, "contract_terms": contract_terms(self._job, self._table)}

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


def _recalling(inputs: Inputs, state: TableState) -> Inputs:
    """With the last comparison's seed, the statements are the same. The daily one reads all anew."""
    if any(report.failure for report in state.steps.values()):
        return inputs
    inputs.sides.recalls_answers = True
    sketch = state.rows.ledger.sketch
    if sketch is None or not sketch.checksums:
        return inputs
    return replace(inputs, options=replace(inputs.options, seed=sketch.buckets.seed))


def _with_next_comparison(schedule: TableSchedule, rows: RowMemory, may_owe: bool) -> TableSchedule:
    """One that the budget has put off waits for the budget. A deadline does not."""
    again, now = rows.look_again_at, schedule.touched_at
    owes = bool(may_owe and again and now and again != rows.deadline and again <= now + TICK)
    return replace(schedule, owes_comparison=owes, look_again_at=rows.deadline if owes else again)


def _with_news_seen(schedule: TableSchedule, ticket: Ticket) -> TableSchedule:
    schedule = replace(schedule, run_end=ticket.run_end)
    if not ticket.is_news:
        return schedule
    gap = ticket.issued_at - schedule.news_at if schedule.news_at else schedule.news_gap
    return replace(schedule, news_at=ticket.issued_at, news_gap=min(max(gap, TICK), timedelta(days=1)))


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
