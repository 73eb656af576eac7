from datetime import UTC, datetime, timedelta

import pytest

from checks.runs import RunStatus

MINUTE = timedelta(minutes=1)
START = datetime(2025, 3, 10, 9, tzinfo=UTC)


@pytest.fixture
def source(logs, monkeypatch):
    monkeypatch.setattr("copywatch.runs.kql.PAGE_SPAN", timedelta(days=30))
    return logs.source | {"table": "adfactivityrun"}


def attempt(logs, minute, status, minutes=1, **fields):
    """The row that is logged at the start, and the one at the end."""
    start, end = START + minute * MINUTE, START + (minute + minutes) * MINUTE
    row = {"PipelineName": "crm", "PipelineRunId": "p1", "ActivityName": "Copy orders", "Start": start}
    row |= {"ActivityType": "Copy", "ActivityRunId": f"a{minute}-{status}"}
    not_yet = datetime(1601, 1, 1, tzinfo=UTC)
    logs.add("ADFActivityRun", start, Status="InProgress", End=not_yet, **row)
    logs.add("ADFActivityRun", end, Status=status, End=end, **row | fields)


@pytest.mark.slow
def test_a_copy_reports_its_counts_and_table(logs, source, poll):
    output = {"rowsRead": 11, "rowsCopied": 9, "rowsSkipped": 2, "dataRead": 95, "usedParallelCopies": 4}
    output["dataConsistencyVerification"] = {"VerificationResult": "Verified", "InconsistentData": "Skipped"}
    settings = {"source": {"type": "AzureSqlSource"}}
    attempt(
        logs, 0, "Succeeded", Output=output, Input=settings, UserProperties={"Destination": "[dbo].[orders]"}
    )

    [run] = poll.runs(source)

    assert (run.job, run.run_id, run.table, run.activity) == ("crm", "p1", "dbo.orders", "Copy orders")
    assert (run.rows_read, run.rows_written, run.rows_skipped, run.inconsistent) == (11, 9, 2, True)
    assert (run.bytes_read, run.parallel_copies, run.source_type) == (95, 4, "AzureSqlSource")
    assert (run.started_at, run.ended_at) == (START, START + MINUTE)


@pytest.mark.slow
def test_output_that_the_log_cut_short_leaves_the_counts_unknown(logs, source, poll):
    attempt(logs, 0, "Succeeded", Output='{"rowsRead": 11, "executionDet')
    [run] = poll.runs(source)
    assert (run.status, run.rows_read) == (RunStatus.SUCCEEDED, None)


@pytest.mark.slow
def test_attempts_that_arrive_hours_apart_are_one_retried_run(logs, source, poll):
    attempt(logs, 0, "Failed", ErrorCode="2200", ErrorMessage="Timeout expired")
    [waiting] = poll.runs(source, START + 2 * MINUTE)
    attempt(logs, 2, "Succeeded", minutes=200, Output={"rowsRead": 5, "rowsCopied": 5})
    assert [run.status for run in poll.runs(source, START + 30 * MINUTE)] == [RunStatus.RUNNING]

    [run] = poll.runs(source, START + 210 * MINUTE)

    assert waiting.status is RunStatus.RUNNING
    assert (run.status, run.retries, run.rows_written) == (RunStatus.SUCCEEDED, 1, 5)
    assert (run.error_code, run.error, run.started_at) == ("2200", "Timeout expired", START)


@pytest.mark.slow
def test_a_failure_that_no_retry_follows_is_failed_at_a_later_poll(logs, source, poll):
    attempt(logs, 0, "Failed", Error={"errorCode": "2200", "message": "Login failed"})
    assert poll.runs(source, START + 10 * MINUTE)[0].status is RunStatus.RUNNING
    [run] = poll.runs(source, START + 20 * MINUTE)
    assert (run.status, run.error, run.retries) == (RunStatus.FAILED, "Login failed", None)


@pytest.mark.parametrize(
    ("minute", "query"),
    [(1, "same"), (0.5, "same"), (5, "other")],
    ids=["at once", "alongside", "other query"],
)
@pytest.mark.slow
def test_the_next_turn_of_a_loop_does_not_pass_for_a_retry(logs, source, poll, minute, query):
    attempt(logs, 0, "Failed", Input={"source": {"sqlReaderQuery": "same"}})
    attempt(logs, minute, "Succeeded", Input={"source": {"sqlReaderQuery": query}})
    [run] = poll.runs(source)
    assert (run.status, run.retries) == (RunStatus.FAILED, None)


@pytest.mark.slow
def test_a_partial_result_gives_no_run_since_a_success_may_be_missing(logs, source, poll):
    attempt(logs, 0, "Failed")
    logs.partial = "A shard timed out"
    result = poll(source)
    assert result.runs == ()
    assert "partial" in result.error.cause


def test_a_missing_table_names_the_diagnostic_setting(source, poll):
    assert "diagnostic setting" in poll(source).error.advice
