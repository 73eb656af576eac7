"""Failures, the successes that end them, and retries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.findings import Finding, Kind, Severity
from checks.history.attempts import in_order_of_outcome
from checks.history.errors import diagnose
from checks.jobs import JobSpec
from checks.runs import WHOLE_JOB, Lane, Run, RunStatus
from checks.wording import counted, duration, moment

SOON = timedelta(minutes=20)


@dataclass
class Outage:
    """The failures of one table, activity or job, up to its next success."""

    failures: list[Run] = field(default_factory=list)
    ended_by: Run | None = None

    @property
    def is_brief(self) -> bool:
        """The success came so soon that it was a retry."""
        return self.ended_by is not None and follows_soon(self.failures[0], self.ended_by)


def follows_soon(failure: Run, success: Run) -> bool:
    return success.run_id == failure.run_id or success.started_at - failure.last_seen <= SOON


def table_of(run: Run, job: JobSpec) -> str | None:
    """In a job with one table, a run that names none is that table's."""
    return run.table or (job.tables[0].name if len(job.tables) == 1 else None)


def find_outages(runs: Sequence[Run], going_since: datetime | None = None) -> list[Outage]:
    """The runs are one job's, merged and in order of start. Those begun after `going_since` may yet retry."""
    runs = in_order_of_outcome(runs, going_since)
    unwell = _unwell_parts(runs)
    outages: list[Outage] = []
    standing: dict[Lane, Outage] = {}
    for run in runs if unwell else ():
        if run.status is RunStatus.FAILED:
            parts = unwell[run.run_id]
            if run.lane == WHOLE_JOB and any(_is_failed_part(part) for part in parts.values()):
                continue  # The job failed because that part did.
            if run.lane not in standing:
                standing[run.lane] = Outage()
                outages.append(standing[run.lane])
            standing[run.lane].failures.append(_explained(run, parts.get(WHOLE_JOB)))
        elif standing and run.status is RunStatus.SUCCEEDED:
            lanes = list(standing) if run.lane == WHOLE_JOB else {run.lane, (None, run.activity), WHOLE_JOB}
            for lane in lanes:
                if lane in standing and _ends(run, standing[lane].failures[-1], unwell.get(run.run_id, {})):
                    standing.pop(lane).ended_by = run
    return outages


def _unwell_parts(runs: Sequence[Run]) -> dict[str, dict[Lane, Run]]:
    """For each run that was not clean throughout, the parts whose last attempt is no success."""
    unwell: dict[str, dict[Lane, Run]] = defaultdict(dict)
    for run in runs:
        if run.status is not RunStatus.SUCCEEDED:
            unwell[run.run_id][run.lane] = run
        elif run.run_id in unwell:
            unwell[run.run_id].pop(run.lane, None)
    return unwell


def _is_failed_part(run: Run) -> bool:
    return run.status is RunStatus.FAILED and run.lane != WHOLE_JOB


def _explained(run: Run, whole: Run | None) -> Run:
    """Workspace monitoring names the table, and only the job's own record has the error text."""
    if run.error or whole is None or not (whole.error or whole.error_code):
        return run
    return replace(run, error=whole.error, error_code=run.error_code or whole.error_code)


def _ends(success: Run, failure: Run, unwell: dict[Lane, Run]) -> bool:
    if success.lane == failure.lane:
        return success.lane != WHOLE_JOB or not any(map(_is_failed_part, unwell.values()))
    if success.run_id == failure.run_id:
        # A green pipeline does not undo its failed activity. Only that activity's own retry does.
        return bool(success.retries and success.activity) and failure.lane == (None, success.activity)
    if failure.lane == WHOLE_JOB:
        return not unwell
    return failure.lane not in unwell and (
        failure.table is not None or all(part.activity != failure.activity for part in unwell.values())
    )


def run_failed(run: Run, job: JobSpec, in_a_row: int = 1) -> Finding:
    streak = f", {counted(in_a_row, 'time')} in a row" if in_a_row > 1 else ""
    return _finding(Kind.RUN_FAILED, Severity.FAILING, run, job, f"failed{streak}", blame=run)


def retried(success: Run, job: JobSpec, outage: Outage | None = None) -> Finding:
    failures = outage.failures if outage else []
    count = max(success.retries or 0, len(failures))
    what = f"succeeded after {counted(count, 'retry', 'retries')}"
    if failures and not success.retries:
        gap = success.started_at - failures[-1].last_seen
        when = f"{duration(gap)} after" if gap > timedelta() else "after"
        what = f"succeeded {when} {counted(count, 'failed attempt')}"
    blame = failures[-1] if failures and not (success.error or success.error_code) else success
    return _finding(Kind.RETRIED, Severity.WARNING, success, job, what, blame=blame, count=count)


def cancelled(run: Run, job: JobSpec) -> Finding:
    return Finding(
        kind=Kind.RUN_FAILED,
        severity=Severity.NOTE,
        job=job.name,
        table=table_of(run, job),
        run_id=run.run_id,
        since=run.started_at,
        summary=f"{title(run)} was cancelled.",
        advice="Nothing is lost: the next run starts from the same watermark.",
        reason="cancelled",
    )


def title(run: Run) -> str:
    if run.table is None and run.activity:
        return f"Activity {run.activity} in the run of {moment(run.started_at)}"
    return f"The run of {moment(run.started_at)}" + (f" for {run.table}" if run.table else "")


def _finding(
    kind: Kind, severity: Severity, run: Run, job: JobSpec, what: str, blame: Run, count: int | None = None
) -> Finding:
    reason, cause, advice = diagnose(blame.error_code, blame.error)
    return Finding(
        kind=kind,
        severity=severity,
        job=job.name,
        table=table_of(run, job),
        run_id=run.run_id,
        since=run.started_at,
        count=count,
        summary=f"{title(run)} {what}.",
        cause=cause,
        advice=advice,
        reason=reason,
        evidence={"detail": blame.error} if blame.error else {},
    )
