"""Which tables are due, and how deeply. All of it follows from stored facts, so a crash forgets nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256

from checks.findings import Finding, Kind, Severity
from checks.incidents import Scope
from checks.runs import RunStatus
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.state.schedules import LEASE, TableSchedule, lasts
from copywatch.state.tables import table_key

TICK = timedelta(minutes=5)
_ABOUT_RUNS = (Kind.RUN_FAILED, Kind.RETRIED, Kind.REFRESH_DELAYED, Kind.FRESHNESS_BROKEN)
_SUSPICIOUS = (Kind.ROWS_SKIPPED, Kind.REFRESH_DELAYED)


@dataclass(frozen=True)
class Due:
    job: JobConfig
    table: TableConfig
    schedule: TableSchedule
    depth: Depth
    last_success: datetime | None = None


def is_due(last: datetime | None, every: timedelta, now: datetime) -> bool:
    """At the nearest tick, or one that came a second early would put the check off by five minutes."""
    return last is None or not -TICK < now - last < every - min(every, TICK) / 2


def connections_of(job: JobConfig) -> set[str]:
    return {name for name in (job.source, job.destination) if name}


def terms_of(job: JobConfig, table: TableConfig) -> str:
    """What a full comparison depends on. Defaults are left out, so that an upgrade changes nothing."""
    given = [(name, value) for name, value in table if name in table.model_fields_set - {"freshness"}]
    terms = job.source, job.destination, job.grace, job.every, job.deduplicates, given
    return sha256(repr(terms).encode()).hexdigest()[:16]


class Planner:
    def __init__(self, context: Context, schedules: dict[str, TableSchedule]) -> None:
        self._context = context
        self._tables = [
            (job, table, schedules.get(table_key(job.name, table.name), TableSchedule()))
            for job in context.config.jobs
            for table in job.tables
        ]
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

    def due(self) -> Iterator[Due]:
        """Light checks first, since they are quick."""
        wanted = [
            Due(job, table, schedule, depth)
            for job, table, schedule in self._tables
            if schedule.ticket is None and (depth := self._depth(job, table, schedule))
        ]
        # The longest wait comes first, which also rotates the table that tries a dead connection.
        wanted.sort(key=lambda due: due.schedule.touched_at.timestamp() if due.schedule.touched_at else 0)
        for due in sorted(self._admitted(wanted), key=lambda due: due.depth):
            is_full = due.depth is Depth.FULL
            yield replace(due, last_success=self._last_success(due.job, due.table)) if is_full else due

    def _depth(self, job: JobConfig, table: TableConfig, schedule: TableSchedule) -> Depth | None:
        cadence, now = self._context.config.schedule, self._context.now
        if not lasts(schedule.rests_until, now, max(schedule.took, LEASE)):
            every = cadence.reconciliation
            if self._is_unwell(job, table):
                every = min(every, cadence.recheck)
            last, again = schedule.checked.get(Depth.FULL.name), schedule.look_again_at
            if (
                is_due(last, every, now)
                or (last and again and last < again <= now)
                or schedule.terms not in (None, terms_of(job, table))
                or self._has_news(job, table, schedule)
            ):
                return Depth.FULL
            if cadence.recent and is_due(schedule.checked.get(Depth.RECENT.name), cadence.recent, now):
                return Depth.RECENT
        return Depth.LIGHT if is_due(schedule.checked.get(Depth.LIGHT.name), cadence.freshness, now) else None

    def _admitted(self, wanted: list[Due]) -> Iterator[Due]:
        """What is not admitted stays due. Meanwhile its table gets light checks, as far as they can go."""
        config, now = self._context.config, self._context.now
        load = self._load()
        tried = {(job.source, job.destination) for job, _, schedule in self._tables if schedule.ticket}
        for due in wanted:
            job, names = due.job, connections_of(due.job)
            if names & self._quiet:
                admitted = False
            elif names & self._dead:
                admitted = (job.source, job.destination) not in tried
                tried.add((job.source, job.destination))
            else:
                # A table that queues behind hours of reconciliations would get no freshness check meanwhile.
                room = all(load[name] < TICK * config.connections[name].concurrency for name in names)
                admitted = room or due.depth is Depth.LIGHT
            if admitted:
                for name in names if due.depth is Depth.FULL else ():
                    load[name] += min(due.schedule.took, TICK)
                yield due
            elif job.destination not in self._quiet | self._dead and is_due(
                due.schedule.tried_at, config.schedule.freshness, now
            ):
                yield replace(due, depth=Depth.LIGHT)

    def _load(self) -> dict[str, timedelta]:
        """How long each connection's outstanding full checks are expected to take."""
        load: dict[str, timedelta] = defaultdict(timedelta)
        for job, _, schedule in self._tables:
            if schedule.ticket and schedule.ticket.depth is Depth.FULL:
                for name in connections_of(job):
                    load[name] += min(schedule.took, TICK)
        return load

    def _is_unwell(self, job: JobConfig, table: TableConfig) -> bool:
        """In a way that a light check would not see mended."""
        return (job.name, table.name) in self._lost or any(
            finding.severity.rank > Severity.WARNING.rank and finding.kind is not Kind.FRESHNESS_BROKEN
            for finding in self._problems.get((job.name, table.name), ())
        )

    def _has_news(self, job: JobConfig, table: TableConfig, schedule: TableSchedule) -> bool:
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
        lag = self._context.config.connections[job.destination].visible_after
        context = history.context(table.name, self._context.now, lag, job.timeout)
        return context.last_success if context else None
