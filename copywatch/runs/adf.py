"""Data Factory's ADFActivityRun table, which has no column for retries."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from checks.runs import LOG_LAG, Run, RunStatus
from copywatch.config.jobs import JobConfig
from copywatch.runs.activities import Attempt, added_up, after_retries, dig, table_name, with_copy_details
from copywatch.runs.kql import Query, Row, Window, names_a_job
from copywatch.runs.values import instant, never_ran, reported, text

# A retry waits 30 s or more. What starts sooner after a failure is the next turn of a loop.
_SHORTEST_PAUSE = timedelta(seconds=29)


def _text(window: Window, jobs: tuple[JobConfig, ...]) -> str:
    """Every row of each pipeline run that has a new row, since its attempts can arrive in different polls."""
    copies = f"""ADFActivityRun
| where {window.within_span("TimeGenerated")}
| where ActivityType == "Copy"
| where {names_a_job(jobs, "PipelineName")}"""
    return f"""let changed = {copies}
| where {window.ingested("TimeGenerated")}
| distinct PipelineRunId;
{copies}
| where PipelineRunId in (changed)
| project TimeGenerated, PipelineName, PipelineRunId, ActivityName, ActivityRunId, Status, Start, End,
    Input, Output, Error, ErrorCode, ErrorMessage, UserProperties"""


def _runs(rows: list[Row], now: datetime) -> list[Run]:
    runs = after_retries(_attempts([row for row in rows if not never_ran(row["Status"])]), _SHORTEST_PAUSE)
    totals = added_up(_held(run, now) if run.status is RunStatus.FAILED else run for run in runs)
    return [_held(run, now) if run.turns > 1 and run.status is RunStatus.SUCCEEDED else run for run in totals]


def _attempts(rows: list[Row]) -> Iterator[Attempt]:
    """An attempt is logged when it is queued, when it starts and when it ends."""
    logged: dict[str, list[Attempt]] = {}
    for row in rows:
        attempt = _attempt(row)
        if attempt.run.skipped_as:
            yield attempt
        else:
            logged.setdefault(row["ActivityRunId"], []).append(attempt)
    for attempts in logged.values():
        ended = {each.run.ended_at: each for each in attempts if each.run.status is not RunStatus.RUNNING}
        yield from ended.values()
        newest = max(attempts, key=lambda each: (each.run.started_at, not each.run.queued))
        if all(end and end < newest.run.started_at for end in ended) and newest not in ended.values():
            yield newest


def _attempt(row: Row) -> Attempt:
    outcome = reported(row["Status"])
    destination = dig(row["UserProperties"], "Destination")  # Studio's generated property: [dbo].[orders].
    run = Run(
        job=row["PipelineName"],
        run_id=row["PipelineRunId"],
        activity=text(row["ActivityName"]),
        table=table_name(None, destination) and destination.replace("].[", ".").strip("[]"),
        **outcome,
        started_at=instant(row["Start"]) or row["TimeGenerated"],
        ended_at=None
        if outcome["status"] is RunStatus.RUNNING
        else instant(row["End"]) or row["TimeGenerated"],
        error_code=text(row["ErrorCode"]) or text(dig(row["Error"], "errorCode")),
        error=text(row["ErrorMessage"]) or text(dig(row["Error"], "message")),
    )
    run = with_copy_details(run, row["Input"], row["Output"])
    # The turns of a loop share a name, and differ at most in their table and query.
    return Attempt(run, (run.activity, run.table, repr(dig(row["Input"], "source"))))


def _held(run: Run, now: datetime) -> Run:
    """Running, while a retry or a next turn may be on its way. The cursor's overlap reads it again."""
    return replace(run, status=RunStatus.RUNNING) if now - run.last_seen < LOG_LAG else run


ADF_ACTIVITY_RUNS = Query("ADFActivityRun", _text, _runs, group_by="PipelineRunId")
