"""Which tables are due, and how deeply. All of it follows from stored facts, so a crash forgets nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from uuid import uuid4

from checks.findings import Finding, Kind, Severity
from checks.incidents import Scope
from checks.runs import RunStatus
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig, settings_digest
from copywatch.context import Context
from copywatch.service.news import RunEnds, find_commits
from copywatch.state.schedules import LEASE, Account, TableSchedule, Ticket, lasts
from copywatch.state.tables import table_key
from copywatch.status.budget import Budgets

TICK = timedelta(minutes=5)
RETRY = timedelta(minutes=15)  # After a check that could not be done.
# Stands in for the schedule of a job of whose runs nothing tells. A database can sleep for most of it.
_UNHEARD_RUNS = timedelta(hours=6)
_NEVER = datetime.min.replace(tzinfo=UTC)
_ABOUT_RUNS = (Kind.RUN_FAILED, Kind.RETRIED, Kind.REFRESH_DELAYED, Kind.FRESHNESS_BROKEN)
_SUSPICIOUS = (Kind.ROWS_SKIPPED, Kind.REFRESH_DELAYED)


@dataclass(frozen=True)
class Scheduled:
    job: JobConfig
    table: TableConfig
    schedule: TableSchedule

    @property
    def key(self) -> str:
        return table_key(self.job.name, self.table.name)


def scheduled(context: Context, schedules: dict[str, TableSchedule]) -> list[Scheduled]:
    return [
        Scheduled(job, table, schedules.get(table_key(job.name, table.name)) or TableSchedule())
        for job in context.config.jobs
        for table in job.tables
    ]


def is_due(last: datetime | None, every: timedelta, now: datetime) -> bool:
    """At the nearest tick, or one that came a second early would put the check off by five minutes."""
    return last is None or not -TICK < now - last < every - min(every, TICK) / 2


def terms_of(job: JobConfig, table: TableConfig) -> str:
    """What a full comparison depends on. Defaults are left out, so that an upgrade changes nothing."""
    names = table.model_fields_set - {"freshness"}
    given = [(name, value) for name, value in vars(table).items() if name in names]
    terms = job.source, job.destination, job.grace, job.every, job.deduplicates, given
    return sha256(repr(terms).encode()).hexdigest()[:16]


def contract_terms(job: JobConfig, table: TableConfig) -> str | None:
    return settings_digest(job, table, "freshness") if table.freshness else None


class Planner:
    def __init__(self, context: Context, schedules: dict[str, TableSchedule]) -> None:
        self._context = context
        self._tables = scheduled(context, schedules)
        self.budgets = Budgets(context, schedules)
        connections = context.config.connections.items()
        self._quiet = {name for name, connection in connections if connection.is_quiet(context.now)}
        self._dead: set[str | None] = set()
        self._lost: set[tuple[str | None, str | None]] = set()  # Tables whose loss a job's incident holds.
        self._problems: dict[tuple[str | None, str | None], list[Finding]] = {}
        for incident in context.state.incidents.open():
            subject = incident.subject
            if subject.scope is Scope.CONNECTION:
                self._dead.add(subject.connection)
            elif subject.scope is Scope.TABLE:
                self._problems[subject.job, subject.table] = [p.finding for p in incident.problems]
            else:
                held = (p.finding for p in incident.problems if p.finding.kind not in _ABOUT_RUNS)
                self._lost |= {(subject.job, f.table) for f in held if f.severity is Severity.FAILING}
        self._histories = dict(context.state.histories.items())
        self._run_ends = {
            job.name: RunEnds(history, context.now - self._lag(job))
            for job in context.config.jobs
            if (history := self._histories.get(job.name))
        }
        logs = (
            (name, position)
            for each in self._tables
            for name, position in (
                (each.job.destination, each.schedule.position),
                (each.job.source, each.schedule.listing),
            )
            if position and name and name not in self._out
        )
        self._commits = find_commits(context.config, logs)

    def due(self) -> Iterator[tuple[Scheduled, Ticket]]:
        """What is not admitted stays due. Meanwhile its table gets light checks, as far as they can go."""
        config = self._context.config
        load: dict[str, timedelta] = defaultdict(timedelta)
        tried = set()

        def count(each: Scheduled, ticket: Ticket) -> None:
            tried.add((each.job.source, each.job.destination))
            if ticket.account is not Account.DAILY:
                self.budgets.reserve(ticket.account, each.job, each.schedule, ticket.depth)
            for name in each.job.connections if ticket.account is not Account.LOOKS else ():
                load[name] += min(each.schedule.took, TICK)

        for each in self._tables:
            if each.schedule.ticket:
                count(each, each.schedule.ticket)
        # The longest wait comes first, which also rotates the table that tries a dead connection.
        idle = (each for each in self._tables if each.schedule.ticket is None)
        for each in sorted(idle, key=lambda each: each.schedule.touched_at or _NEVER):
            job, ticket = each.job, self._wanted(each)
            if ticket is None:
                continue
            if job.connections & self._quiet:
                admitted = False
            elif job.connections & self._dead:
                admitted = (job.source, job.destination) not in tried
            else:
                # A table that queues behind hours of reconciliations would get no freshness check meanwhile.
                room = all(load[n] < TICK * config.connections[n].concurrency for n in job.connections)
                admitted = room or ticket.account is Account.LOOKS
            if not admitted:
                ticket = self._ticket(each, Depth.LIGHT, Account.LOOKS) if self._may_glance(each) else None
            if ticket:
                count(each, ticket)
                yield each, ticket

    @cached_property
    def _out(self) -> set[str | None]:
        unset = {name for name, connection in self._context.config.connections.items() if connection.unset}
        return self._dead | self._quiet | unset

    def _wanted(self, each: Scheduled) -> Ticket | None:
        schedule = each.schedule
        is_resting = lasts(schedule.rests_until, self._context.now, max(schedule.took, LEASE))
        if not is_resting and (rows := self._comparison(each)):
            return self._ticket(each, *rows)
        # Something has to try a dead connection, or its incident would stay open.
        if self._needs_light_check(each) or each.job.connections & self._dead:
            return self._ticket(each, Depth.LIGHT, Account.LOOKS)
        return None

    def _comparison(self, each: Scheduled) -> tuple[Depth, Account] | None:
        job, table, schedule = each.job, each.table, each.schedule
        cadence, now = self._context.config.schedule, self._context.now
        last, again = schedule.checked.get(Depth.FULL.name), schedule.look_again_at
        if is_due(last, cadence.reconciliation, now) or schedule.terms not in (None, terms_of(job, table)):
            return Depth.FULL, Account.DAILY
        rechecks = self._is_unwell(job, table) and is_due(last, cadence.recheck, now)
        if (last and again and last < again <= now) or (rechecks and "recheck" in cadence.model_fields_set):
            return Depth.FULL, Account.DOUBTS

        def affords(depth: Depth, account: Account) -> bool:
            return self.budgets.allows(account, job, schedule, depth)

        has_news = self._has_news(each)
        in_doubt = rechecks or schedule.owes_comparison or self._follows_trouble(job, table, schedule)
        if (has_news or in_doubt) and self.budgets.is_cheap(each.key) and affords(Depth.FULL, Account.LOOKS):
            return Depth.FULL, Account.LOOKS
        if in_doubt and affords(Depth.FULL, Account.DOUBTS):
            return Depth.FULL, Account.DOUBTS
        looked_at = schedule.checked.get(Depth.RECENT.name)
        if (cadence.recent and is_due(looked_at, cadence.recent, now)) or (
            has_news
            and affords(Depth.RECENT, Account.LOOKS)
            and is_due(looked_at, self.budgets.least_gap(job, schedule), now)
        ):
            return Depth.RECENT, Account.LOOKS
        return None

    def _needs_light_check(self, each: Scheduled) -> bool:
        every, now, schedule = self._context.config.schedule.freshness, self._context.now, each.schedule
        last = schedule.checked.get(Depth.LIGHT.name)
        return bool(
            is_due(last, every or timedelta.max, now)
            or (schedule.contract_at and schedule.contract_at <= now)
            or (each.table.freshness and schedule.contract_terms != contract_terms(each.job, each.table))
        )

    def _may_glance(self, each: Scheduled) -> bool:
        """At the destination of a table whose check has to wait."""
        if each.job.destination in self._quiet | self._dead or not self._needs_light_check(each):
            return False
        tried, contract_at, now = each.schedule.tried_at, each.schedule.contract_at, self._context.now
        is_new = tried and contract_at and tried < contract_at <= now
        return bool(is_new) or is_due(tried, self._context.config.schedule.freshness or RETRY, now)

    def _ticket(self, each: Scheduled, depth: Depth, account: Account) -> Ticket:
        ticket = Ticket(uuid4().hex, depth, self._context.now, account=account)
        if depth is Depth.LIGHT:
            return ticket
        success = self._last_success(each.job, each.table) if depth is Depth.FULL else None
        return replace(
            ticket, last_success=success, run_end=self._run_end(each), is_news=self._has_news(each)
        )

    def _has_news(self, each: Scheduled) -> bool:
        """Whether a run has ended, or a commit or a file has come, since its rows were looked at."""
        job, schedule, now = each.job, each.schedule, self._context.now
        looked_at, end = schedule.checked.get(Depth.RECENT.name), self._run_end(each)
        commits = self._commits.get(job.destination or "") if schedule.position else None
        if schedule.position in (commits or ()) or schedule.listing in self._commits.get(
            job.source or "", ()
        ):
            return True
        if end and (schedule.run_end is None or not end <= schedule.run_end <= now):
            # Its commit can bring on the look before the run is reported. Only rows that wait need another.
            is_seen = commits is not None and looked_at and end + self._lag(job) <= looked_at <= now
            return not is_seen or schedule.look_again_at is not None
        if commits is None and not self._context.config.runs and end is None:
            return is_due(looked_at, job.every or _UNHEARD_RUNS, now)
        return False

    def _run_end(self, each: Scheduled) -> datetime | None:
        ends = self._run_ends.get(each.job.name)
        return ends.latest(each.table.name) if ends else None

    def _lag(self, job: JobConfig) -> timedelta:
        return (
            self._context.config.connections[job.destination].visible_after
            if job.destination
            else timedelta()
        )

    def _is_unwell(self, job: JobConfig, table: TableConfig) -> bool:
        """In a way that a light check would not see mended."""
        return (job.name, table.name) in self._lost or any(
            finding.severity.rank > Severity.WARNING.rank and finding.kind is not Kind.FRESHNESS_BROKEN
            for finding in self._problems.get((job.name, table.name), ())
        )

    def _follows_trouble(self, job: JobConfig, table: TableConfig, schedule: TableSchedule) -> bool:
        """Whether the destination now shows a suspicious run, or one that may have mended something."""
        lanes = ((job.name, table.name), (job.name, None))
        troubles = [self._failures[lane] for lane in lanes if lane in self._failures]
        for finding in (finding for lane in lanes for finding in self._problems.get(lane, ())):
            if finding.kind in _SUSPICIOUS and finding.run_id and finding.since:
                troubles.append(finding.since)
        unseen = [
            began for began in troubles if schedule.last_success is None or began > schedule.last_success
        ]
        unwell = self._is_unwell(job, table)
        success = self._last_success(job, table) if unseen or unwell else None
        if success is None or (schedule.last_success and success <= schedule.last_success):
            return False
        return unwell or success >= min(unseen)

    @cached_property
    def _failures(self) -> dict[tuple[str, str | None], datetime]:
        """When the latest failed run of each job and table began."""
        return {
            (job, entry.run.table): entry.run.started_at
            for job, history in self._histories.items()
            for entry in history.entries
            if entry.run.status is RunStatus.FAILED
        }

    def _last_success(self, job: JobConfig, table: TableConfig) -> datetime | None:
        history = self._histories.get(job.name)
        if history is None or job.destination is None:
            return None
        context = history.context(table.name, self._context.now, self._lag(job), job.timeout)
        return context.last_success if context else None
