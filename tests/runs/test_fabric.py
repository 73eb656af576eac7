from datetime import UTC, datetime, timedelta

import pytest

from checks.runs import Run, RunStatus
from copywatch.runs.fabric import OLD_RUNS_PER_POLL
from tests.support.fabric_server import WORKSPACE, fabric_error, fabric_time
from tests.support.loopback import Reply

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
START = datetime(2025, 3, 10, 9, tzinfo=UTC)
ORDERS = {
    "source": {"type": "LakehouseTableSource"},
    "sink": {"datasetSettings": {"typeProperties": {"schema": "dbo", "table": "orders"}}},
}


@pytest.fixture
def pipeline(fabric):
    return fabric.add_item("crm", "DataPipeline")


def activity_calls(fabric):
    return sum(request.path.endswith("queryactivityruns") for request in fabric.requests)


def copies(runs):
    return [run for run in runs if run.activity]


def stage(table, status="Succeeded", name="Copy", **output):
    destination = {"destination": {"displayName": table}}
    return {"jobStage": name, "status": status, "properties": destination, "output": output}


def test_a_copy_jobs_runs_of_thirty_days_have_a_status_and_no_counts(fabric, poll):
    fabric.page_size = 2
    item = fabric.add_item("CRM")
    fabric.add_run(fabric.add_item("another job"), START)
    fabric.add_run(item, START - 31 * DAY)
    fabric.add_run(item, START, "Deduped")
    fabric.add_run(item, None, "NotStarted")
    failed = fabric.add_run(item, START, "Failed", error=("2200", "Login failed"))

    same = {"job": "crm", "item_id": item, "started_at": START, "ended_at": START + 4 * MINUTE}
    assert poll.runs(fabric.source) == [
        Run(run_id=failed["id"], status=RunStatus.FAILED, error_code="2200", error="Login failed", **same)
    ]
    assert activity_calls(fabric) == 0


def test_a_run_is_given_until_it_is_final_and_stored(fabric, poll):
    row = fabric.add_run(fabric.add_item("crm"), START, "InProgress")
    assert poll.runs(fabric.source)[0].status is RunStatus.RUNNING
    row |= {"status": "Completed", "endTimeUtc": fabric_time(START + MINUTE)}
    assert len(poll(fabric.source, commit=False).runs) == 1
    assert poll.runs(fabric.source)[0].status is RunStatus.SUCCEEDED
    assert poll.runs(fabric.source) == []


def test_late_runs_future_runs_and_new_jobs_are_found_by_a_later_poll(fabric, poll):
    crm, renamed = fabric.add_item("crm"), fabric.add_item("renamed")
    fabric.add_run(crm, poll.now + MINUTE)
    fabric.add_run(renamed, START - 20 * DAY)
    assert poll.runs(fabric.source) == []
    fabric.add_run(crm, START - 3 * DAY)
    poll.jobs.append({"name": "erp", "item_id": renamed.upper()})
    assert [run.job for run in poll.runs(fabric.source, poll.now + DAY)] == ["crm", "crm", "erp"]


def test_attempts_at_one_activity_are_one_run_with_the_failed_attempts_error(fabric, pipeline, poll):
    fabric.page_size = 1
    row = fabric.add_run(pipeline, START)
    output = {"rowsRead": 11, "rowsCopied": 9, "rowsSkipped": 2, "filesRead": 1, "dataRead": 95}
    output |= {"usedParallelCopies": 4, "dataConsistencyVerification": {"InconsistentData": "Found"}}
    fabric.add_activity(row, "Load", START, "Failed", ("2200", "Timeout expired"), input=ORDERS)
    fabric.add_activity(row, "Load", START + 2 * MINUTE, input=ORDERS, output=output, retryAttempt=1)
    fabric.add_activity(row, "Notify", START, "Failed", activityType="WebActivity")

    [run] = copies(poll.runs(fabric.source))

    assert (run.run_id, run.table, run.status, run.retries) == (row["id"], "dbo.orders", "succeeded", 1)
    assert (run.error_code, run.error, run.started_at) == ("2200", "Timeout expired", START)
    assert (run.rows_read, run.rows_written, run.rows_skipped, run.inconsistent) == (11, 9, 2, True)
    assert (run.files_read, run.bytes_read, run.parallel_copies) == (1, 95, 4)
    assert run.source_type == "LakehouseTableSource"


def test_a_failed_turn_of_a_loop_in_a_green_pipeline_is_a_failed_run(fabric, pipeline, poll):
    row = fabric.add_run(pipeline, START)
    fabric.add_activity(row, "Load", START, "Failed", ("2200", "Overflow"), iterationHash="a")
    fabric.add_activity(row, "Load", START + 2 * MINUTE, iterationHash="b")
    whole, run = poll.runs(fabric.source)
    assert (whole.status, whole.activity) == (RunStatus.SUCCEEDED, None)
    assert (run.status, run.activity, run.error, run.retries) == (RunStatus.FAILED, "Load", "Overflow", None)


def test_an_invoked_copy_job_names_its_tables_and_the_one_that_failed(fabric, pipeline, poll):
    stages = [stage("orders", rowsRead=5, rowsCopied=5), stage("lines", "Failed"), stage("x", name="Prepare")]
    invoke = {"activityType": "InvokeCopyJob", "output": {"value": stages}}
    fabric.add_activity(fabric.add_run(pipeline, START), "Run", START, "Failed", ("1", "Overflow"), **invoke)
    assert [
        (run.table, run.status, run.rows_written, run.error) for run in copies(poll.runs(fabric.source))
    ] == [
        ("orders", RunStatus.SUCCEEDED, 5, None),
        ("lines", RunStatus.FAILED, None, "Overflow"),
    ]


def test_an_invoked_copy_job_that_fails_before_any_table_is_a_failed_run(fabric, pipeline, poll):
    invoke = {"activityType": "InvokeCopyJob", "output": None}
    fabric.add_activity(fabric.add_run(pipeline, START), "Run", START, "Failed", ("1", "No access"), **invoke)
    [run] = copies(poll.runs(fabric.source))
    assert (run.status, run.table, run.error) == (RunStatus.FAILED, None, "No access")


def test_activity_runs_may_come_as_a_bare_list(fabric, pipeline, poll):
    row = fabric.add_run(pipeline, START)
    path = f"workspaces/{WORKSPACE}/datapipelines/pipelineruns/{row['id']}/queryactivityruns"
    fabric.routes[path] = [fabric.add_activity(row, "Load", START)]
    assert len(copies(poll.runs(fabric.source))) == 1


def test_a_failed_attempt_is_no_failure_while_the_pipeline_runs(fabric, pipeline, poll):
    fabric.add_activity(fabric.add_run(pipeline, START, "InProgress"), "Load", START, "Failed")
    assert [run.status for run in poll.runs(fabric.source)] == [RunStatus.RUNNING]


def test_activities_are_fetched_until_they_are_final_and_then_never_again(fabric, pipeline, poll):
    row = fabric.add_run(pipeline, START)
    assert poll.runs(fabric.source, START + 5 * MINUTE) == []
    activity = fabric.add_activity(row, "Load", START, "InProgress")
    assert copies(poll.runs(fabric.source, START + 10 * MINUTE))[0].status is RunStatus.RUNNING
    activity["status"] = "Failed"
    assert copies(poll.runs(fabric.source, START + 15 * MINUTE))[0].status is RunStatus.FAILED
    assert poll.runs(fabric.source, START + 20 * MINUTE) == []
    assert activity_calls(fabric) == 3


def test_old_pipeline_runs_are_spread_over_polls_newest_first(fabric, pipeline, poll):
    starts = [START, *(START - DAY - age * MINUTE for age in range(OLD_RUNS_PER_POLL + 1))]
    for start in starts:
        fabric.add_run(pipeline, start)
    polled = [[run.started_at for run in poll.runs(fabric.source)] for _ in range(3)]
    assert polled == [starts[:-1], starts[-1:], []]


def test_a_throttled_poll_keeps_what_it_read_and_the_next_reads_the_rest(fabric, pipeline, poll):
    older, newer = (fabric.add_run(pipeline, START - age * DAY)["id"] for age in (1, 0))
    fabric.replies = [None, None, None, Reply(429, None, {"Retry-After": 3600})]
    result = poll(fabric.source)
    assert "429" in result.error.cause
    assert [run.run_id for run in result.runs] == [newer]
    assert [run.run_id for run in poll.runs(fabric.source)] == [older]


def test_one_unreadable_item_stops_no_other(fabric, poll):
    poll.jobs.append({"name": "erp"})
    crm = fabric.add_item("crm")
    fabric.routes[f"workspaces/{WORKSPACE}/items/{crm}/jobs/instances"] = fabric_error(403, "Forbidden")
    fabric.add_run(fabric.add_item("erp"), START)
    result = poll(fabric.source)
    assert "The runs of crm cannot be read" in result.error.cause
    assert [run.job for run in result.runs] == ["erp"]


def test_a_workspace_with_none_of_the_jobs_is_not_ok(fabric, poll):
    fabric.add_item("crm", "Notebook")
    assert "item_id" in poll(fabric.source).error.advice


def test_a_probe_names_the_jobs_that_it_cannot_find_and_moves_no_cursor(fabric, pipeline, poll):
    poll.jobs.append({"name": "erp"})
    fabric.add_run(pipeline, START)
    assert poll.probe(fabric.source).seen == "The workspace holds 1 of the 2 jobs. Not there: erp."
    assert len(fabric.requests) == 2
    assert len(poll.runs(fabric.source)) == 1
