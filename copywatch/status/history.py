"""What was known of each table on each day of a period, for `history`, the page and the digest."""

from ast import literal_eval
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import TypeVar

from checks.incidents import Incident
from copywatch.base.errors import BadRecord, UsageError
from copywatch.base.standing import Contract, Standing
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.state.days import DAY, KEPT, Days, Line, bytes_back_to, day_of, midnight
from copywatch.state.past import IncidentSummary, Past, past_key
from copywatch.state.records import Records
from copywatch.state.run_counts import Counts, RunCounts, run_counts_key
from copywatch.state.tables import AcceptanceNote, table_key

T = TypeVar("T")
WELL_KNOWN = 0.95  # A share of less of a period than this says how much of it was known.
_USUAL_DAYS = 30
_LONGEST_DAYS = 1_100
_FEW = 50  # Up to this many records are read one by one, and more in one scan.
_STANDINGS = {"": Standing.UNKNOWN} | {each.value: each for each in Standing}


@dataclass(frozen=True)
class Period:
    """Days in UTC, with both ends."""

    first: date
    last: date

    @cached_property
    def days(self) -> tuple[date, ...]:
        return tuple(self.first + DAY * n for n in range((self.last - self.first).days + 1))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(day.isoformat() for day in self.days)

    def elapsed(self, now: datetime) -> timedelta:
        return max(min(now, midnight(self.last) + DAY) - midnight(self.first), timedelta())

    def overlaps(self, start: datetime, end: datetime | None) -> bool:
        return day_of(start) <= self.last and (end is None or self.first <= day_of(end))


def period_of(first: str | None, last: str | None, now: datetime) -> Period:
    """From days as they were typed. The default is the 30 days up to the last, and that is today."""
    end = _day(last) if last is not None else day_of(now)
    start = _day(first) if first is not None else end - DAY * (_USUAL_DAYS - 1)
    if start > end:
        ends = f"on {end}" if last else f"today, {end}"
        raise UsageError(f"The period begins on {start} and ends {ends}. Give a first day that is no later.")
    if (end - start).days >= _LONGEST_DAYS:
        raise UsageError(
            f"The period from {start} to {end} is over the limit of {_LONGEST_DAYS:,} days, "
            f"and the record keeps {KEPT.days}. Give a shorter one."
        )
    return Period(start, end)


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{text[:40]!r} is not a day. Write it as 2026-03-02.") from None
    if not 1970 <= day.year < 9999:
        raise UsageError(f"{day} is out of range. Check the year.")
    return day


@dataclass(frozen=True, slots=True)
class Day:
    day: date
    standing: Standing  # The worst, or unknown where no check ran.
    contract: Contract | None  # Met, broken or unknown. None where the table had no contract.
    first_as_of: datetime | None  # The earliest and latest times as of which its checks called it whole.
    last_as_of: datetime | None
    rows: int | None  # Source rows in its largest comparison.
    met_seconds: int
    broken_seconds: int
    unknown_seconds: int
    source_seconds: float  # What its checks cost each side.
    destination_seconds: float


@dataclass(frozen=True)
class TableHistory:
    """`standings` and `contract_met` are cheap enough for every table of a large estate. `days` has all."""

    job: str
    table: str
    is_configured: bool
    has_contract: bool  # In today's config.
    incidents: tuple[IncidentSummary, ...]  # Its own, and its job's that named it. The oldest comes first.
    acceptances: tuple[AcceptanceNote, ...]
    period: Period
    now: datetime
    lines: tuple[str | None, ...]

    @cached_property
    def standings(self) -> tuple[Standing, ...]:
        """One for each day of the period."""
        return tuple([_STANDINGS[line[: line.index(",")] if line else ""] for line in self.lines])

    @cached_property
    def contract_seconds(self) -> tuple[int, int]:
        """Met, and broken."""
        fields = [line.split(",", 4) for line in self.lines if line]
        return sum([int(each[2]) for each in fields]), sum([int(each[3]) for each in fields])

    @property
    def contract_met(self) -> float | None:
        """The share of known time."""
        met, broken = self.contract_seconds
        return met / (met + broken) if met or broken else None

    @property
    def contract_known(self) -> float:
        """The share of the period so far for which the contract is known to be met or broken."""
        elapsed = self.period.elapsed(self.now).total_seconds()
        return min(sum(self.contract_seconds) / elapsed, 1) if elapsed else 1

    @property
    def days_begun(self) -> int:
        return max(min((day_of(self.now) - self.period.first).days + 1, len(self.lines)), 0)

    @cached_property
    def days(self) -> tuple[Day, ...]:
        return tuple(map(self._day, self.period.days, map(Line.parse, self.lines)))

    def _day(self, day: date, line: Line) -> Day:
        elapsed = int(min(max(self.now - midnight(day), timedelta()), DAY).total_seconds())
        unknown = max(elapsed - line.met - line.broken, 0)
        contract: Contract | None = None
        if line.broken or line.contract == Contract.BROKEN:
            contract = Contract.BROKEN
        elif line.contract == Contract.MET or (line.met and not unknown):
            contract = Contract.MET
        elif line.contract or line.met or (self.has_contract and not line.standing):
            contract = Contract.UNKNOWN
        return Day(
            day,
            _STANDINGS[line.standing],
            contract,
            _instant(line.first_as_of),
            _instant(line.last_as_of),
            line.rows,
            line.met,
            line.broken,
            unknown if contract else 0,
            line.source_ms / 1000,
            line.destination_ms / 1000,
        )


@dataclass(frozen=True)
class JobHistory:
    job: str
    runs: int  # That began in the period, and have ended.
    failed: int
    retried: int
    incidents: tuple[IncidentSummary, ...]  # That are about no one table of the answer.
    days: tuple[Counts, ...]


@dataclass(frozen=True)
class PeriodHistory:
    period: Period
    now: datetime
    tables: tuple[TableHistory, ...]  # In the config's order, and then those that have left it.
    jobs: tuple[JobHistory, ...]
    outages: tuple[IncidentSummary, ...]  # Connections' incidents.
    damaged: tuple[BadRecord, ...]  # Records that could not be read, and so count as unknown.

    @property
    def incidents(self) -> list[IncidentSummary]:
        """Each once, the oldest first."""
        owned = [*(t.incidents for t in self.tables), *(job.incidents for job in self.jobs), self.outages]
        return _in_order(incident for incidents in owned for incident in incidents)


def read_history(
    context: Context,
    period: Period,
    job: str | None = None,
    table: str | None = None,
    *,
    open_incidents: Iterable[Incident] | None = None,
) -> PeriodHistory:
    """`job` and `table` are as typed. `open_incidents` spares a read to a caller that has them."""
    state, config = context.state, context.config
    contracts = {(j.name, t.name): t.freshness is not None for j in config.jobs for t in j.tables}
    jobs, tables, days = _chosen(context, period, job, table)
    used = {name for j in config.jobs if j.name in jobs for name in (j.source, j.destination) if name}
    keys = [
        *(past_key(*pair) for pair in tables),
        *map(past_key, jobs),
        *(past_key(None, None, c) for c in used),
    ]
    pasts = _read(state.incidents.pasts, keys if table else None)
    live = state.incidents.open() if open_incidents is None else open_incidents
    if not ((pruning := state.prunings.get("state")) and pruning.has_summaries):
        live = (*live, *state.incidents.resolved())
    summaries = (*map(IncidentSummary.of, live), *(i for past in pasts.values() for i in past.incidents))
    by_owner: dict[tuple[str | None, str | None], list[IncidentSummary]] = defaultdict(list)
    shown = set(tables)
    for each in _in_order(i for i in summaries if period.overlaps(i.opened_at, i.resolved_at)):
        subject = each.subject
        if subject.connection and (job or table) and subject.connection not in used:
            continue
        for name in {subject.table, *each.tables} - {None}:
            by_owner[subject.job, name].append(each)
        if subject.table is None or not (table or (subject.job, subject.table) in shown):
            by_owner[subject.job, None].append(each)

    def of_table(pair: tuple[str, str]) -> TableHistory:
        lines = days.get(table_key(*pair), Days()).lines_at(context.now)
        notes = pasts.get(past_key(*pair), Past()).acceptances
        return TableHistory(
            *pair,
            pair in contracts,
            contracts.get(pair, False),
            tuple(by_owner[pair]),
            tuple(note for note in notes if period.overlaps(note.at, note.at)),
            period,
            context.now,
            tuple(map(lines.get, period.names)),
        )

    counts = _read(state.run_counts, list(map(run_counts_key, jobs)) if job or table else None)
    if not (job or table):
        ran = (key for key, own in counts.items() if not own.days.keys().isdisjoint(period.names))
        jobs = list(dict.fromkeys((*jobs, *(literal_eval(key)[0] for key in ran))))

    def of_job(name: str) -> JobHistory:
        own = counts.get(run_counts_key(name), RunCounts()).days
        daily = tuple(own.get(day, (0, 0, 0)) for day in period.names)
        runs, failed, retried = map(sum, zip(*daily, strict=True))
        return JobHistory(name, runs, failed, retried, tuple(by_owner[name, None]), daily)

    faults = (state.days.passed_over, state.run_counts.passed_over, state.incidents.pasts.passed_over)
    return PeriodHistory(
        period,
        context.now,
        tuple(map(of_table, tables)),
        tuple(map(of_job, jobs)),
        tuple(by_owner[None, None]),
        tuple(fault for own in faults for fault in own.values()),
    )


def _chosen(
    context: Context, period: Period, job: str | None, table: str | None
) -> tuple[list[str], list[tuple[str, str]], dict[str, Days]]:
    """Jobs, tables and their daily records. What has left the config is found by its stored name."""
    try:
        selection = select(context.config, job, table)
    except UsageError:
        days = _days_in(context, period)
        left = [
            pair for pair in map(literal_eval, days) if _is_named(job, pair[0]) and _is_named(table, pair[1])
        ]
        ran = (literal_eval(key)[0] for key in (() if table else _read(context.state.run_counts, None)))
        jobs = list(dict.fromkeys((*(pair[0] for pair in left), *(n for n in ran if _is_named(job, n)))))
        if not jobs:
            raise
        return jobs, left, days
    jobs, tables = [each.name for each in selection.jobs], [(j.name, t.name) for j, t in selection.tables]
    keys = [table_key(*pair) for pair in tables]
    days = _read(context.state.days, keys) if table else _days_in(context, period)
    others = (
        key for key in sorted(days.keys() - keys) if not days[key].lines.keys().isdisjoint(period.names)
    )
    left = [pair for pair in map(literal_eval, others) if not table and (job is None or pair[0] in jobs)]
    return list(dict.fromkeys((*jobs, *(pair[0] for pair in left)))), tables + left, days


def _days_in(context: Context, period: Period) -> dict[str, Days]:
    """Older days are not read, and many later ones are let go: a large estate's would take over 100 MB."""
    names = period.names
    records = context.state.days.starts(
        bytes_back_to(period.first, context.now), lambda own: own.reaches_before(names[0])
    )
    return {
        key: own
        if len(own.lines) <= 2 * len(names)
        else replace(own, lines={day: own.lines[day] for day in names if day in own.lines})
        for key, own in records
    }


def _is_named(typed: str | None, name: str) -> bool:
    return typed is None or typed.casefold() in (name.casefold(), name.casefold().rpartition(".")[2])


def _read(records: Records[T], keys: Collection[str] | None) -> dict[str, T]:
    """Without keys, all of them."""
    if keys is None or len(keys) > _FEW:
        return dict(records.items())
    found = {}
    for key in keys:
        try:
            if (record := records.get(key)) is not None:
                found[key] = record
        except BadRecord as fault:
            records.passed_over[key] = fault
    return found


def _in_order(incidents: Iterable[IncidentSummary]) -> list[IncidentSummary]:
    return sorted({each.id: each for each in incidents}.values(), key=lambda each: (each.opened_at, each.id))


def _instant(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
