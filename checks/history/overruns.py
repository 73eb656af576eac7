"""Runs that are still going near or past the job's timeout."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from checks.findings import Finding
from checks.history.log import History, Mark, lost_before
from checks.history.outages import table_of
from checks.jobs import JobSpec
from checks.performance.judgement import NORMAL_RUNS
from checks.performance.timeouts import overrun_finding
from checks.runs import WHOLE_JOB, Run, RunStatus


def overruns(runs: Sequence[Run], job: JobSpec, now: datetime) -> list[Finding]:
    """One finding for each run, from the part that began first."""
    # A running record that has an end waits only for more of its log.
    going = [run for run in runs if run.status is RunStatus.RUNNING and not (run.ended_at or run.queued)]
    if not going:
        return []
    wholes = (run for run in runs if run.lane == WHOLE_JOB and not run.attempt)
    ended = {run.run_id for run in wholes if run.status is not RunStatus.RUNNING}
    first = {run.run_id: run for run in reversed(going) if run.run_id not in ended}
    return [found for run in first.values() if (found := overrun_finding(run, job, table_of(run, job), now))]


def untold_overruns(history: History, job: JobSpec, now: datetime) -> list[Finding]:
    """Marks the entries that it has dealt with."""
    told = {entry.run.run_id for entry in history.entries if Mark.OVERRAN in entry.marks}
    lost = lost_before(now, job.timeout)
    runs = [entry.run for entry in history.entries if entry.run.started_at > lost]
    findings = {finding.run_id: finding for finding in overruns(runs, job, now)}
    for entry in history.entries:
        if entry.run.run_id in findings:
            entry.mark(Mark.OVERRAN)
    return [finding for run_id, finding in findings.items() if run_id not in told]


def mended_by(overrun: Finding, runs: Iterable[Run]) -> Run | None:
    """The third later success. The run that overran may never reach a baseline, which would close it."""
    later: set[str] = set()
    for run in runs:
        is_own = overrun.table is None or run.table in (overrun.table, None)
        if run.status is RunStatus.SUCCEEDED and is_own and run.run_id != overrun.run_id:
            if overrun.since and run.started_at > overrun.since:
                later.add(run.run_id)
            if len(later) == NORMAL_RUNS:
                return run
    return None
