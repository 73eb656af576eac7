"""Freshness contracts: has the destination had a row inserted or updated recently enough?"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.columns import Family
from checks.findings import Finding, Kind, Severity, Unreadable, Verdict
from checks.freshness.backlog import Backlog, Writes, find_backlog
from checks.freshness.calendars import expiry
from checks.freshness.last_write import LastWrite, copied_watermark, find_last_write
from checks.jobs import Freshness, TableSpec
from checks.runs import Run
from checks.tables import Table
from checks.wording import duration, moment

_COVERS = frozenset({Kind.FRESHNESS_BROKEN})
_FURTHEST = timedelta(days=3660)


@dataclass(frozen=True)
class FreshnessMemory:
    write: LastWrite = field(default_factory=LastWrite)
    backlog: Backlog = field(default_factory=Backlog)
    met_until: datetime | None = None  # When it could next break. None while broken or not known.


def judge_freshness(
    spec: TableSpec,
    destination: Table,
    source: Callable[[], Table] | None,
    memory: FreshnessMemory,
    now: datetime,
    run: Run | None = None,
) -> tuple[Verdict, FreshnessMemory]:
    """`run` is the latest successful one that wrote rows to the table.

    Raises `Unreadable` for the destination. A source that fails is a `check_failed` in the verdict.
    """
    contract = spec.freshness
    if contract is None:
        return Verdict(covers=_COVERS), FreshnessMemory()
    write = find_last_write(spec, destination, memory.write, now)
    if run and run.last_seen <= now:
        write = replace(write, at=max(run.last_seen, write.at or run.last_seen))
    if not contract.when_changed or source is None:
        verdict, met_until = _judged(spec, contract, write, None, now)
        if contract.when_changed:
            verdict = replace(verdict, findings=tuple(map(_unproved, verdict.findings)))
        return verdict, FreshnessMemory(write, met_until=met_until)
    backlog = memory.backlog.as_of(now, spec.watermark)
    if _needs_source(spec, contract, destination, write, backlog, now):
        writes = Writes(write.at, write.at != memory.write.at, run)
        try:
            backlog = find_backlog(spec, source(), destination, backlog, writes, now)
        except Unreadable as failure:
            return Verdict((failure.finding(spec.job, spec.name),)), FreshnessMemory(write, backlog)
    verdict, met_until = _judged(spec, contract, write, backlog, now)
    if not spec.watermark:
        verdict += Verdict(remarks=("With no watermark, `when: changed` sees only changes in the count.",))
    return verdict, FreshnessMemory(write, backlog, met_until)


def _needs_source(
    spec: TableSpec,
    contract: Freshness,
    destination: Table,
    write: LastWrite,
    backlog: Backlog,
    now: datetime,
) -> bool:
    """A time watermark says later how long a row has waited, so a source just copied from is left alone.

    Not for the whole contract, though: a row that keeps changing does not say, and others write too.
    """
    watermark = copied_watermark(spec, destination)
    if not (write.at and backlog.looked_at and watermark and watermark.type.family is Family.TIMESTAMP):
        return True
    return now - min(write.at, backlog.since or backlog.looked_at) > contract.within / 4


def _judged(
    spec: TableSpec, contract: Freshness, write: LastWrite, backlog: Backlog | None, now: datetime
) -> tuple[Verdict, datetime | None]:
    """The verdict, and until when the contract is met. With a backlog, only the rows that wait count."""
    start = (backlog.since or backlog.looked_at if backlog else write.at or write.watched_since) or now
    if broke := expiry(contract.calendar, start, contract.within, now):
        return Verdict(
            (_broken(spec, contract, write, backlog.since if backlog else None, broke, now),), _COVERS
        ), None
    if write.at or (backlog and backlog.cleared_at):
        horizon = now + _FURTHEST
        return Verdict(covers=_COVERS), expiry(contract.calendar, start, contract.within, horizon) or horizon
    began = moment(write.watched_since or now)
    return Verdict(
        remarks=(f"Freshness is not known yet: no write seen since watching began at {began}.",)
    ), None


def _broken(
    spec: TableSpec,
    contract: Freshness,
    write: LastWrite,
    waiting: datetime | None,
    broke: datetime,
    now: datetime,
) -> Finding:
    quiet_since = write.at or write.watched_since or now
    allowed = duration(contract.within) + (" of working time" if contract.calendar else "")
    began = "" if write.at else "watching began at "
    advice = "Check that the job is enabled, that its schedule has not expired, and how its last run ended."
    if write.reading and not spec.audit_column:
        cause = f"The count and the watermark have not moved since {began}{moment(quiet_since)}."
        advice += " If the job writes without moving either, set `audit_column`."
    else:
        cause = f"The destination shows no write since {began}{moment(quiet_since)}."
    summary = f"No row has been inserted or updated for {duration(now - quiet_since)}"
    if waiting:
        summary = f"Changes have been waiting to be copied for {duration(now - waiting)}"
        if write.at and write.at > waiting:
            cause = f"The destination was written to at {moment(write.at)}, but that did not bring them."
        cause += f" Changes have been waiting at the source since {moment(waiting)}."
    elif not contract.when_changed:
        advice += " If the source can be quiet for this long, use `when: changed` or a calendar."
    return Finding(
        kind=Kind.FRESHNESS_BROKEN,
        severity=Severity.FAILING,
        job=spec.job,
        table=spec.name,
        summary=f"{summary}; the contract allows {allowed}.",
        cause=cause,
        advice=advice,
        since=broke,
        evidence={
            "last_write": write.at and write.at.isoformat(),
            "waiting_since": waiting and waiting.isoformat(),
        },
    )


def _unproved(stale: Finding) -> Finding:
    return replace(
        stale,
        severity=Severity.NOTE,
        cause=f"{stale.cause} The job has no `source`, so a quiet source cannot be told from a stalled copy.",
        advice="To be alerted, give the job a `source`, or replace `when: changed` with a calendar.",
    )
