"""The run checks of one pass: poll, merge into the stored history, judge, record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from checks.acceptance import as_accepted
from checks.findings import Finding, Kind, Severity, Verdict
from checks.history.job_incident import JobNews, expiry, held, judge_job, with_paged
from checks.history.log import History
from checks.history.overruns import mended_by, untold_overruns
from checks.history.table_runs import Measured, count_remarks, measure, unmeasured, untold_skips
from checks.history.tally import tally
from checks.incidents import Incident, Observation, Scope, Subject
from checks.jobs import JobSpec
from checks.performance.judgement import judge_silence
from checks.performance.timeouts import STILL_RUNNING
from checks.runs import Run, RunContext
from checks.wording import counted
from copywatch.base.errors import BadRecord
from copywatch.base.result import Checked, Result
from copywatch.config.jobs import JobConfig
from copywatch.context import Context
from copywatch.runs.intake import runs_by_job
from copywatch.runs.polling import Poll, named_sources, poll_sources
from copywatch.runs.schedules import with_schedule
from copywatch.runs.values import never_ran, shown
from copywatch.state.run_counts import RunCounts, run_counts_key
from copywatch.state.runs import baseline_key
from copywatch.watch.bad_records import failure_of, tell

Reports = Sequence[tuple[str, Sequence[Run]]]  # One job's runs, by the source that gave them.
_POLL_DELAY = timedelta(minutes=10)  # A poll waits for a tick, and takes a while.


@dataclass
class _Said:
    """What one job's pass has found. It outlives a lost race, since each finding is only made once."""

    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unpublished: list[Run] = field(default_factory=list)


def check_runs(context: Context, jobs: Sequence[JobConfig]) -> Result:
    if not context.config.runs:
        return Result(context.now)
    polls = poll_sources(context)
    findings = [finding for poll in polls for finding in _record_source(context, poll)]
    all_read = not findings
    sorted_runs = [(poll.source, runs_by_job(poll.runs, context.config.jobs)) for poll in polls]
    skipped = runs_by_job((run for poll in polls for run in poll.skipped), context.config.jobs)
    checked, failed = [], set[str]()
    for job in jobs:
        reports = [(source, runs.get(job.name, [])) for source, runs in sorted_runs]
        try:
            said = _check_job(context, job, reports, skipped.get(job.name, ()), all_read=all_read)
        except BadRecord as fault:
            failed.add(job.name)
            said = _Said([failure_of(fault, job.name)])
            tell(context, Subject(Scope.TABLE, job.name), said.findings)
        findings += said.findings
        checked.append(Checked(job.name, None, tuple(dict.fromkeys(said.remarks))))
    incidents = context.state.incidents.open()
    _expire_skips(context, jobs, incidents)
    _close_overruns(context, jobs, incidents)
    _close_failures(context, {job.name for job in jobs} - failed, incidents)
    # Or the other jobs' runs would be left behind the cursor.
    if len(jobs) == len(context.config.jobs) and not failed:
        for poll in polls:
            poll.commit()
    return Result(context.now, tuple(findings), checked=tuple(checked))


def run_context(context: Context, job: JobConfig, table: str, lag: timedelta) -> RunContext | None:
    """None without run history. Events alone are none: they need not tell of every run."""
    history = context.state.shared_history(job.name) if context.config.runs else None
    runs = history.context(table, context.now, lag, job.timeout) if history else None
    return runs and replace(runs, answered=_have_answered(context))


def _have_answered(context: Context) -> bool:
    sources = (Subject(Scope.CONNECTION, connection=name) for name, _ in named_sources(context.config.runs))
    if any(map(context.state.incidents.current, sources)):
        return False
    if not context.on_timer:
        return True
    polled_at = context.state.heartbeat().polled_at
    return (
        polled_at is not None and abs(context.now - polled_at) <= context.config.schedule.runs + _POLL_DELAY
    )


def link_runs(context: Context, job: JobConfig, reports: Reports) -> None:
    """Stores the runs, and brings the job's incident up to date. Their tables wait for the next pass."""
    spec = context.config.job_spec(job)

    def linked(stored: History | None) -> History:
        history = _merged(stored, reports, context.now)
        return _counted(context, job, stored, history, _record_job(context, spec, history, polled=False))

    try:
        _update_history(context, job, linked)
    except BadRecord as fault:
        tell(context, Subject(Scope.TABLE, job.name), [failure_of(fault, job.name)])


def _update_history(
    context: Context, job: JobConfig, change: Callable[[History | None], History | None]
) -> None:
    histories = context.state.histories
    if failing := held(context.state.incidents.current(Subject(Scope.JOB, job.name)), Kind.RUN_FAILED):
        histories.update(job.name, lambda stored: with_paged(stored or History(), failing))
    histories.update(job.name, change)


def _check_job(
    context: Context, job: JobConfig, reports: Reports, skipped: Sequence[Run], *, all_read: bool
) -> _Said:
    spec = context.config.job_spec(job)
    said = _Said(remarks=_unknown_statuses(skipped))

    # Incidents are recorded first and the history last. After a crash or a lost race the same runs are
    # judged again, and repeating an observation changes nothing.
    def judged(stored: History | None) -> History | None:
        history = _merged(stored, reports, context.now)
        if skipped:
            history = history.without_running(skipped)
        news = _record_job(context, spec, history, polled=True, publish=context.config.events is not None)
        said.unpublished = news.unpublished
        verdict = Verdict(tuple(news.findings)) + _record_tables(context, spec, history)
        if all_read:  # A run that could not be read is not a run that did not come, or did not end.
            verdict += _record_silence(context, spec, history, news)
            verdict += _record_by_table(context, spec, untold_overruns(history, spec, context.now))
        earlier = list(said.findings)
        said.findings += (finding for finding in verdict.findings if finding not in earlier)
        said.remarks += (*verdict.remarks, *count_remarks(entry.run for entry in history.entries))
        if not (history.entries or history.paged or (stored and skipped)):
            return None
        return _counted(context, job, stored, history, news)

    _update_history(context, job, judged)
    if said.unpublished and context.config.events:
        from copywatch.runs.event_publishing import publish_failures

        if problem := publish_failures(context.config.events, job, said.unpublished):
            said.remarks.append(f"{problem} The failure was linked without it.")
            link_runs(context, job, ())
    return said


def _unknown_statuses(skipped: Sequence[Run]) -> list[str]:
    unknown = [run for run in skipped if not never_ran(run.skipped_as)]
    if not unknown:
        return []
    latest = max(unknown, key=lambda run: run.started_at)
    return [
        f"Skipped {counted(len({run.run_id for run in unknown}), 'run')} with an unknown status. "
        f"The latest is {latest.run_id}, with {shown(latest.skipped_as)}."
    ]


def _merged(stored: History | None, reports: Reports, now: datetime) -> History:
    history = (stored or History()).copy()
    # Sources that know when a run began and ended go first, so that a log line finds its run.
    for source, runs in sorted(reports, key=lambda report: any(run.derived_id for run in report[1])):
        if runs:
            history = history.with_runs(source, (run.as_of(now) for run in runs if run.started_at <= now))
    return history


def _counted(
    context: Context, job: JobConfig, stored: History | None, history: History, news: JobNews
) -> History:
    """What to store of the history, once its runs are in the daily counts."""
    kept = history.trimmed({outage.ended_by for outage in news.outages if outage.ended_by})
    runs = [entry.run for entry in history.entries]
    if not (stored and stored.is_counted and runs == [entry.run for entry in stored.entries]):
        tallies, ids = tally(history, context.now), {entry.run.run_id for entry in kept.entries}
        context.state.run_counts.update(
            run_counts_key(job.name), lambda counts: (counts or RunCounts()).with_runs(tallies, ids)
        )
    return replace(kept, is_counted=True)


def _record_source(context: Context, poll: Poll) -> tuple[Finding, ...]:
    findings = (replace(poll.error.finding(), connection=poll.source),) if poll.error else ()
    verdict = Verdict(findings, covers=frozenset({Kind.CHECK_FAILED}))
    context.observe(Observation(Subject(Scope.CONNECTION, connection=poll.source), verdict))
    return findings


def _record_job(
    context: Context, job: JobSpec, history: History, *, polled: bool, publish: bool = False
) -> JobNews:
    incident = context.state.incidents.current(Subject(Scope.JOB, job.name))
    news = judge_job(
        history, job, incident, context.now, polled=polled, publish=publish, reached=context.surely_reached
    )
    for seen in news.observations:
        context.observe(seen)
    return news


def _record_tables(context: Context, job: JobSpec, history: History) -> Verdict:
    total = _record_by_table(context, job, untold_skips(history, job, context.now))
    baselines = context.state.baselines
    for lane, entries in unmeasured(history, job, context.now).items():
        key = baseline_key(job.name, lane)
        measured, verdict = measure(baselines.get(key) or Measured(), entries, job, context.now)
        _observe_table(context, job, lane[0], verdict)
        baselines.put(key, measured)
        total += verdict
    return total


def _record_by_table(context: Context, job: JobSpec, findings: Sequence[Finding]) -> Verdict:
    for table in dict.fromkeys(finding.table for finding in findings):
        _observe_table(context, job, table, Verdict(tuple(f for f in findings if f.table == table)))
    return Verdict(tuple(findings))


def _observe_table(context: Context, job: JobSpec, table: str | None, verdict: Verdict) -> None:
    if verdict.covers or any(finding.severity is not Severity.NOTE for finding in verdict.findings):
        context.observe(Observation(Subject(Scope.TABLE, job.name, table), verdict))


def _record_silence(context: Context, job: JobSpec, history: History, news: JobNews) -> Verdict:
    starts = [datetime.fromtimestamp(at, UTC) for at in history.starts if at <= context.now.timestamp()]
    starts = sorted([*starts, *(at for at in history.queued.values() if at <= context.now)])
    verdict = judge_silence(job, starts, context.now)
    if verdict.findings:
        verdict = replace(verdict, findings=(with_schedule(context, verdict.findings[0]),))
    stop = context.state.stops.get(job.name) if verdict.findings else None
    in_force = stop and (stop.until is None or context.now < stop.until)
    if stop and in_force and stop.last_start == verdict.findings[0].evidence["last_start"]:
        return replace(verdict, findings=tuple(map(as_accepted, verdict.findings)))
    alone = Subject(Scope.TABLE, job.name)
    silences = [
        f for f in held(context.state.incidents.current(alone), Kind.REFRESH_DELAYED) if f.run_id is None
    ]
    last_run = history.entries[-1].run.run_id if history.entries else None
    failures = (outage.failures[-1] for outage in news.standing)
    if verdict.findings and not silences and any(run.run_id == last_run for run in failures):
        context.observe(Observation(Subject(Scope.JOB, job.name), Verdict(verdict.findings)))
    elif verdict.findings or silences:
        ended = (f for f in silences if starts and f.since and starts[-1] >= f.since)
        context.observe(Observation(alone, verdict, mends=tuple(ended)))
    return verdict


def _close_failures(context: Context, jobs: set[str], incidents: Sequence[Incident]) -> None:
    for incident in incidents:
        subject, failures = incident.subject, held(incident, Kind.CHECK_FAILED)
        if failures and subject.job in jobs and subject.table is None:
            context.observe(Observation(subject, Verdict(), mends=failures))


def _close_overruns(context: Context, jobs: Sequence[JobConfig], incidents: Sequence[Incident]) -> None:
    names = {job.name for job in jobs}
    for incident in incidents:
        for finding in held(incident, Kind.TIMEOUT_RISK):
            if finding.reason == STILL_RUNNING and finding.job in names:
                history = context.state.shared_history(finding.job) or History()
                if mended_by(finding, (entry.run for entry in history.entries)):
                    context.observe(Observation(incident.subject, Verdict(), mends=(finding,)))


def _expire_skips(context: Context, jobs: Sequence[JobConfig], incidents: Sequence[Incident]) -> None:
    """No reconciliation will ever close the skipped rows of a table that cannot be compared."""
    comparable = {
        job.name: {table.name for table in job.tables if job.source and job.destination and table.source}
        for job in jobs
    }
    for incident in incidents:
        job, table = incident.subject.job, incident.subject.table
        expired = expiry(incident, Kind.ROWS_SKIPPED, context.surely_reached)
        if expired and job in comparable and table not in comparable[job]:
            context.observe(expired)
