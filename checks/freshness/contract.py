"""Freshness contracts: has the destination had a row inserted or updated recently enough?"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.columns import Family
from checks.findings import Finding, Kind, Severity, Unreadable, Verdict
from checks.freshness.backlog import Backlog, find_backlog
from checks.freshness.calendars import expiry
from checks.freshness.last_write import LastWrite, copied_watermark, find_last_write
from checks.jobs import Freshness, TableSpec
from checks.tables import Table
from checks.wording import duration, moment

_COVERS = frozenset({Kind.FRESHNESS_BROKEN})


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
) -> tuple[Verdict, FreshnessMemory]:
    """Raises `Unreadable` for the destination. A source that fails is a `check_failed` in the verdict."""
    contract = spec.freshness
    if contract is None:
        return Verdict(covers=_COVERS), FreshnessMemory()
    write = find_last_write(spec, destination, memory.write, now)
    memory = FreshnessMemory(write, memory.backlog if write.at == memory.write.at else Backlog())
    verdict = _judged(spec, contract, write, None, now)
    if not contract.when_changed:
        return verdict, memory
    if source is None:
        return replace(verdict, findings=tuple(map(_unproved, verdict.findings))), memory
    if not _needs_source(spec, contract, destination, write, now):
        return verdict, memory
    try:
        backlog = find_backlog(spec, source(), destination, memory.backlog, now)
    except Unreadable as failure:
        failed = Verdict((failure.finding(spec.job, spec.name),))
        return (failed if verdict.findings else verdict + failed), memory
    remarks = (
        () if spec.watermark else ("With no watermark, `when: changed` sees only changes in the count.",)
    )
    verdict = _judged(spec, contract, write, backlog.since, now) if backlog.since else Verdict(covers=_COVERS)
    return verdict + Verdict(remarks=remarks), replace(memory, backlog=backlog)


def _needs_source(
    spec: TableSpec, contract: Freshness, destination: Table, write: LastWrite, now: datetime
) -> bool:
    """A time watermark says later how long a row has waited, so a source just copied from is left alone.

    Not for the whole contract, though: a row that keeps changing does not say.
    """
    watermark = copied_watermark(spec, destination)
    if write.at is None or watermark is None or watermark.type.family is not Family.TIMESTAMP:
        return True
    return now - write.at > contract.within / 4


def _judged(
    spec: TableSpec, contract: Freshness, write: LastWrite, waiting: datetime | None, now: datetime
) -> Verdict:
    quiet_since = write.at or write.watched_since or now
    broke = expiry(contract.calendar, max(quiet_since, waiting or quiet_since), contract.within, now)
    if broke:
        return Verdict((_broken(spec, contract, write, waiting, broke, now),), _COVERS)
    if write.at:
        return Verdict(covers=_COVERS)
    return Verdict(
        remarks=(f"Freshness is not known yet: no write seen since watching began at {moment(quiet_since)}.",)
    )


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
    if waiting:
        cause += f" Changes have been waiting at the source since {moment(waiting)}."
    elif not contract.when_changed:
        advice += " If the source can be quiet for this long, use `when: changed` or a calendar."
    return Finding(
        kind=Kind.FRESHNESS_BROKEN,
        severity=Severity.FAILING,
        job=spec.job,
        table=spec.name,
        summary=f"No row has been inserted or updated for {duration(now - quiet_since)}; "
        f"the contract allows {allowed}.",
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
