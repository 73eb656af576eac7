"""The job's incident follows from its history: new records open and worsen it, and evidence closes it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.findings import Event, Finding, Kind, Severity, Verdict
from checks.history.log import Entry, History, Mark
from checks.history.outages import (
    Outage,
    cancelled,
    find_outages,
    follows_soon,
    retried,
    run_failed,
    table_of,
    title,
)
from checks.incidents import Incident, Observation, Resolution, Scope, Subject
from checks.jobs import JobSpec
from checks.runs import WHOLE_JOB, Lane, Run, RunStatus

EXPIRY = timedelta(days=14)
_FAILURES_SHOWN = 10  # Of one outage, in one pass.


@dataclass
class JobNews:
    findings: list[Finding] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)  # To be recorded in this order.
    unpublished: list[Run] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    standing: list[Outage] = field(default_factory=list)


def held(incident: Incident | None, *kinds: Kind) -> tuple[Finding, ...]:
    return tuple(p.finding for p in incident.problems if p.finding.kind in kinds) if incident else ()


def expiry(incident: Incident | None, kind: Kind, now: datetime) -> Observation | None:
    """Closes the findings of a kind, without a card, 14 days after the last of them."""
    findings = held(incident, kind)
    if incident is None or not findings or any(is_recent(finding, now) for finding in findings):
        return None
    return Observation(incident.subject, Verdict(), mends=findings, resolution=Resolution.EXPIRED)


def is_recent(finding: Finding, now: datetime) -> bool:
    return now - (finding.since or now) <= EXPIRY


def as_past(findings: Iterable[Finding], now: datetime) -> list[Finding]:
    """What was over when it was first seen is a note, and after 14 days nothing."""
    return [
        replace(finding, severity=Severity.NOTE, advice="Later runs have mended this.")
        for finding in findings
        if is_recent(finding, now)
    ]


def _success_event(run: Run) -> Event:
    return Event(run.started_at, f"{title(run)} succeeded.", run_id=run.run_id)


def find_retries(
    runs: Sequence[Run], outages: Sequence[Outage], job: JobSpec, was_paged: Callable[[Outage], bool]
) -> list[Finding]:
    """One finding for each run and table that needed a retry, in order of start."""
    ended = {id(outage.ended_by): outage for outage in outages}
    found: dict[tuple[str, str | None], Finding] = {}
    by_part = {run.run_id for run in runs if run.retries and run.lane != WHOLE_JOB}
    for run in runs:
        outage = ended.get(id(run))
        if run.status is not RunStatus.SUCCEEDED or not (outage or run.retries):
            continue
        if outage and was_paged(outage) and follows_soon(outage.failures[-1], run):
            continue  # Its recovery card says it all.
        if outage and outage.is_brief:
            found[run.run_id, table_of(run, job)] = retried(run, job, outage)
        elif run.retries and (run.lane != WHOLE_JOB or run.run_id not in by_part):
            found[run.run_id, table_of(run, job)] = retried(run, job)
    return list(found.values())


def judge_job(
    history: History,
    job: JobSpec,
    incident: Incident | None,
    now: datetime,
    *,
    polled: bool,
    publish: bool = False,
    reached: datetime | None = None,
) -> JobNews:
    """Marks the entries that it has dealt with. With `publish`, a new failure is left to its event, once.

    Nothing expires later than `reached`, where `now` may be wrong.
    """
    runs = [entry.run for entry in history.entries]
    news = JobNews(outages=find_outages(runs, now - job.timeout))
    failing = held(incident, Kind.RUN_FAILED)
    news.standing = standing = _standing(history, news.outages, is_failing=bool(failing))
    paged = _marked(history, Mark.PAGED) | {finding.run_id for finding in failing} | set(history.paged)

    def was_paged(outage: Outage) -> bool:
        return any(run.run_id in paged for run in outage.failures)

    # A failure escalates the retries of the 14 days before it, however late it is reported.
    clock = min((outage.failures[0].started_at for outage in standing), default=now)
    # An event shows nothing of the time after its run: that failure's event may still be on its way.
    seen_until = clock if polled or not runs else min(clock, runs[-1].last_seen)
    if not failing and (expired := expiry(incident, Kind.RETRIED, min(seen_until, reached or now))):
        news.observations.append(expired)
    recoveries = (o.ended_by for o in news.outages if o.ended_by and (was_paged(o) or not o.is_brief))
    recovered = max((run.started_at for run in recoveries if run.started_at <= clock), default=None)
    retries = _untold_retries(history, job, find_retries(runs, news.outages, job, was_paged))
    live = [r for r in retries if is_recent(r, clock) and not (recovered and _began(r) < recovered)]

    _tell_the_past(history, job, [o for o in news.outages if o.ended_by and not o.is_brief], now, news)
    news.findings += as_past((retry for retry in retries if retry not in live), now) + live
    untold = _tell_failures(history, job, standing, news, publish=publish, at_once=bool(failing))
    latest = [run_failed(o.failures[-1], job, len(o.failures)) for o in standing if untold or failing]
    mends = _mended(history, job, incident, standing)
    subject = Subject(Scope.JOB, job.name)
    if mends or untold or any(finding not in failing for finding in latest):
        mended_runs = {finding.run_id for finding in mends}
        ends = (o.ended_by for o in news.outages if any(run.run_id in mended_runs for run in o.failures))
        events = (*map(_event, untold), *(_success_event(run) for run in ends if run))
        news.observations.append(Observation(subject, Verdict(tuple(latest)), events=events, mends=mends))
    if live:
        _add_retries(news, subject, live, [f for f in held(incident, Kind.RETRIED) if f not in mends])
    return news


def with_paged(history: History, failing: Iterable[Finding]) -> History:
    """To be stored before the incident can close, or a failure that was told would come back as a retry."""
    known = _marked(history, Mark.PAGED).union(history.paged)
    unmarked = dict.fromkeys(f.run_id for f in failing if f.run_id and f.run_id not in known)
    return replace(history, paged=(*history.paged, *unmarked))


def _standing(history: History, outages: list[Outage], *, is_failing: bool) -> list[Outage]:
    """A table that was taken out of the job never succeeds again. Once accepted, it holds nothing open."""
    failed = _failed_entries(history)
    standing = []
    for outage in outages:
        if outage.ended_by is None:
            last = failed[outage.failures[-1].run_id, outage.failures[-1].lane]
            if Mark.PAGED in last.marks and not is_failing:
                last.mark(Mark.ACCEPTED)
            if Mark.ACCEPTED not in last.marks:
                standing.append(outage)
    return standing


def _failed_entries(history: History) -> dict[tuple[str, Lane], Entry]:
    return {(e.run.run_id, e.run.lane): e for e in history.entries if e.run.status is RunStatus.FAILED}


def _add_retries(news: JobNews, subject: Subject, retries: list[Finding], known: list[Finding]) -> None:
    """A retry that is reported late joins the timeline, but does not take the place of a newer one."""
    newest = tuple(r for r in retries if not any(k.table == r.table and _began(k) > _began(r) for k in known))
    seen = Observation(subject, Verdict(newest), events=tuple(map(_event, retries)))
    if news.observations and news.observations[-1].verdict.findings:  # One card shows both.
        failure = news.observations.pop()
        seen = replace(failure, verdict=failure.verdict + seen.verdict, events=failure.events + seen.events)
    news.observations.append(seen)


def _untold_retries(history: History, job: JobSpec, retries: list[Finding]) -> list[Finding]:
    told = {(e.run.run_id, table_of(e.run, job)) for e in history.entries if Mark.RETRIED in e.marks}
    found = {(retry.run_id, retry.table) for retry in retries}
    for entry in history.entries:
        if (entry.run.run_id, table_of(entry.run, job)) in found:
            entry.mark(Mark.RETRIED)
    return [retry for retry in retries if (retry.run_id, retry.table) not in told]


def _tell_the_past(history: History, job: JobSpec, over: list[Outage], now: datetime, news: JobNews) -> None:
    told = _marked(history, Mark.TOLD, Mark.PAGED, Mark.PUBLISHED)
    failures = (run for outage in over for run in outage.failures[-_FAILURES_SHOWN:])
    news.findings += as_past((run_failed(run, job) for run in failures if run.run_id not in told), now)
    stopped = {e.run.run_id: e.run for e in history.entries if e.run.status is RunStatus.CANCELLED}
    notes = (cancelled(run, job) for run in stopped.values() if run.run_id not in told)
    news.findings += [note for note in notes if is_recent(note, now)]
    done = stopped.keys() | {run.run_id for outage in over for run in outage.failures}
    for entry in history.entries:
        if entry.run.run_id in done and entry.run.status in (RunStatus.FAILED, RunStatus.CANCELLED):
            entry.mark(Mark.TOLD)


def _tell_failures(
    history: History, job: JobSpec, standing: list[Outage], news: JobNews, *, publish: bool, at_once: bool
) -> list[Finding]:
    """Reports the standing failures that are new, and returns those that go into the incident now."""
    failed = _failed_entries(history)
    entries: list[Entry] = []
    findings = []
    for outage in standing:
        for number, run in enumerate(outage.failures, 1):
            if Mark.PAGED not in (entry := failed[run.run_id, run.lane]).marks:
                entries.append(entry)
                if number > len(outage.failures) - _FAILURES_SHOWN:
                    findings.append(run_failed(run, job, number))
    news.findings += findings
    known = _marked(history, Mark.PUBLISHED, Mark.PAGED)
    if publish:
        fresh = {entry.run.run_id: entry.run for entry in entries if entry.run.run_id not in known}
        news.unpublished = list(fresh.values())[-_FAILURES_SHOWN:]
    waits = publish and not at_once and not any(entry.run.run_id in known for entry in entries)
    for entry in entries:
        entry.mark(Mark.PUBLISHED if waits else Mark.PAGED)
    return [] if waits else findings


def _mended(
    history: History, job: JobSpec, incident: Incident | None, standing: list[Outage]
) -> tuple[Finding, ...]:
    if incident is None or not history.entries:
        return ()
    broken = {table_of(outage.failures[-1], job) for outage in standing}
    failing = held(incident, Kind.RUN_FAILED)
    # A failure that is newer than this history was recorded by another writer just now.
    newest = history.entries[-1].run.last_seen
    mends = [finding for finding in failing if finding.table not in broken and _began(finding) <= newest]
    if not standing and len(mends) == len(failing):
        mends += held(incident, Kind.REFRESH_DELAYED, *([Kind.RETRIED] if failing else []))
    broken |= {finding.table for finding in failing if finding not in mends}
    mends += (stale for stale in held(incident, Kind.FRESHNESS_BROKEN) if not broken & {stale.table, None})
    return tuple(mends)


def _marked(history: History, *marks: Mark) -> set[str | None]:
    return {entry.run.run_id for entry in history.entries if entry.marks.intersection(marks)}


def _began(finding: Finding) -> datetime:
    assert finding.since  # Every finding about a run has its start.
    return finding.since


def _event(finding: Finding) -> Event:
    return Event(_began(finding), finding.summary, finding.kind, finding.severity, finding.run_id)
