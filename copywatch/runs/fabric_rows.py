"""The rows of Fabric's REST API, as runs and attempts."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from checks.runs import Run, RunStatus
from copywatch.runs.activities import Attempt, dig, reported_count, table_name, with_copy_details
from copywatch.runs.values import instant, never_ran, reported, text


def job_instance(row: dict[str, Any], job: str, item_id: str, now: datetime) -> Run | None:
    ended_at = instant(row.get("endTimeUtc"))
    started_at = instant(row.get("startTimeUtc")) or ended_at  # A run can fail before it starts.
    outcome = reported(row.get("status"))
    if never_ran(row.get("status")):
        started_at = started_at or now  # It may have been seen waiting.
    elif outcome["skipped_as"] and not ended_at:
        outcome["queued"] = True  # Whatever the status means, the run may be writing.
    if started_at is None:
        return None
    return Run(
        job=job,
        item_id=item_id,
        run_id=row["id"],
        **outcome,
        started_at=started_at,
        ended_at=ended_at,
        error_code=text(dig(row, "failureReason", "errorCode")),
        error=text(dig(row, "failureReason", "message")),
    )


def activity_attempt(row: dict[str, Any], pipeline: Run) -> Attempt | None:
    if row.get("activityType") not in ("Copy", "InvokeCopyJob") or never_ran(row.get("status")):
        return None
    run = replace(
        pipeline,
        activity=text(row.get("activityName")),
        **reported(row.get("status")),
        started_at=instant(row.get("activityRunStart")) or pipeline.started_at,
        ended_at=instant(row.get("activityRunEnd")),
        retries=reported_count(row.get("retryAttempt")),
        error_code=text(dig(row, "error", "errorCode")),
        error=text(dig(row, "error", "message")),
    )
    work = (run.activity, text(row.get("iterationHash")))
    if row["activityType"] == "Copy":
        return Attempt(with_copy_details(run, row.get("input"), row.get("output")), work)
    stages = dig(row, "output", "value")
    copies = [stage for stage in stages or () if dig(stage, "jobStage") == "Copy"]
    tables = [_table(copy, run) for copy in copies if not never_ran(copy.get("status"))]
    # Only the activity is timed. Its time counts for its largest table, so that a slow run is told once.
    largest = max(tables, key=lambda table: table.rows_read or 0, default=None)
    return Attempt(run, work, tuple(replace(table, borrowed_times=table is not largest) for table in tables))


def _table(stage: dict[str, Any], activity: Run) -> Run:
    run = replace(activity, **reported(stage["status"])) if stage.get("status") else activity
    failed = run.status is RunStatus.FAILED
    run = replace(
        run,
        table=table_name(None, dig(stage, "properties", "destination", "displayName")),
        source_type=text(dig(stage, "properties", "source", "type")),
        retries=None,
        error_code=text(dig(stage, "error", "errorCode")) if failed else None,
        error=text(dig(stage, "error", "message")) if failed else None,
    )
    return with_copy_details(run, None, stage.get("output"))
