from datetime import UTC, datetime, timedelta

import pytest

from checks.runs import Run, RunStatus
from tests.support.loopback import Reply

TABLE = "CopyJobActivityRunDetailsLogs"
MINUTE = timedelta(minutes=1)
START = datetime(2025, 3, 10, 9, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _one_page(monkeypatch):
    monkeypatch.setattr("copywatch.runs.kql.PAGE_SPAN", timedelta(days=30))


def log(eventhouse, table, status="Succeeded", **fields):
    row = {"ItemId": "i1", "ItemName": "crm", "CopyJobRunId": "r1", "RunId": table, "DestinationName": table}
    row |= {"Status": status, "StartTime": START, "EndTime": START + MINUTE}
    eventhouse.add(TABLE, START + MINUTE, **row | fields)


@pytest.mark.slow
def test_each_table_of_a_run_is_a_record_however_often_it_was_logged(eventhouse, poll, tokens):
    for _ in range(2):
        log(eventhouse, "orders", RowsRead=10, RowsWritten=9, DataReadKB=2, SourceType="Lakehouse")
    log(eventhouse, "lines", "Failed", ErrorCode="2200", FailureType="UserError")
    log(eventhouse, "other", ItemName="another job", CopyJobRunId="r2")

    runs = set(poll.runs(eventhouse.source))

    same = {"job": "crm", "item_id": "i1", "run_id": "r1", "started_at": START, "ended_at": START + MINUTE}
    counts = {"rows_read": 10, "rows_written": 9, "bytes_read": 2048, "source_type": "Lakehouse"}
    assert runs == {
        Run(table="orders", status=RunStatus.SUCCEEDED, **counts, **same),
        Run(table="lines", status=RunStatus.FAILED, error_code="2200", error="UserError", **same),
    }
    assert tokens == ["https://kusto.kusto.windows.net/.default"]
    assert poll.runs(eventhouse.source) == []


def test_the_schema_and_table_columns_are_used_where_they_exist(eventhouse, poll):
    eventhouse.create(TABLE, DestinationSchemaName="string", DestinationTableName="string")
    log(eventhouse, "Lake", DestinationSchemaName="dbo", DestinationTableName="orders")
    assert poll.runs(eventhouse.source)[0].table == "dbo.orders"


def test_two_sources_of_one_destination_are_added_up_though_one_is_logged_late(eventhouse, poll):
    log(eventhouse, "orders", SourceName="east", RowsRead=3, RowsWritten=3)
    log(eventhouse, "orders", SourceName="west", RowsRead=4, RowsWritten=4, ingested=poll.now + MINUTE)
    poll(eventhouse.source)
    assert [run.rows_written for run in poll.runs(eventhouse.source, poll.now + 5 * MINUTE)] == [7]


def test_an_error_inside_a_200_is_unreadable_and_moves_no_cursor(eventhouse, poll):
    log(eventhouse, "orders")
    eventhouse.partial = "Low memory"
    assert "partial result: Low memory" in poll(eventhouse.source).error.cause
    eventhouse.partial = None
    assert len(poll.runs(eventhouse.source)) == 1


def test_a_result_that_stays_too_large_is_given_up_on(eventhouse, poll):
    eventhouse.create(TABLE)
    error = {"error": {"code": "LimitsExceeded", "@message": "E_QUERY_RESULT_SET_TOO_LARGE"}}
    rows = {"FrameType": "DataTable", "TableName": "T", "Columns": [], "Rows": [{"OneApiErrors": [error]}]}
    completion = {"FrameType": "DataSetCompletion", "HasErrors": True, "OneApiErrors": [error]}
    eventhouse.replies = [Reply(200, [rows, completion])] * 20
    assert "too many bytes for the minute" in poll(eventhouse.source).error.cause
    assert len(eventhouse.requests) == 17


def test_a_missing_table_names_workspace_monitoring(eventhouse, poll):
    error = poll(eventhouse.source).error
    assert f"has no table {TABLE}" in error.cause
    assert "workspace monitoring" in error.advice


def test_throttling_is_waited_out_and_an_expired_token_is_replaced(eventhouse, poll, waits, tokens):
    log(eventhouse, "orders")
    eventhouse.replies = [Reply(429, None, {"Retry-After": 3}), Reply(401)]
    assert len(poll.runs(eventhouse.source)) == 1
    assert waits == [3]
    assert eventhouse.requests[1].token != eventhouse.requests[2].token


@pytest.mark.parametrize("body", [None, b"Forbidden", {"error": {"code": "Forbidden"}}])
def test_a_refused_identity_is_told_the_role(eventhouse, poll, body):
    eventhouse.replies = [Reply(403, body)]
    assert "Contributor" in poll.probe(eventhouse.source).error.advice


def frame(kind, rows, **columns):
    described = [{"ColumnName": name, "ColumnType": type_} for name, type_ in columns.items()]
    return {"FrameType": "DataTable", "TableKind": kind, "Columns": described, "Rows": rows}


def notes(level):
    return frame("QueryCompletionInformation", [[level, "A shard is gone"]], Level="int", Payload="string")


EMPTY = frame("PrimaryResult", [])
WHOLE = {"FrameType": "DataSetCompletion", "HasErrors": False, "Cancelled": False}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ([EMPTY], "did not finish"),
        ([EMPTY, WHOLE | {"Cancelled": True}], "did not finish"),
        ([EMPTY, notes(2), WHOLE], "A shard is gone"),
        ([frame("PrimaryResult", [{"OneApiErrors": [{"error": {"@message": "Cut"}}]}]), WHOLE], "Cut"),
        (b"<html>Sign in</html>", "answered 200"),
        ({"value": []}, "answered 200"),
    ],
)
def test_a_200_that_is_not_a_whole_answer_is_unreadable(eventhouse, poll, body, said):
    eventhouse.replies = [Reply(200, body)]
    assert said in poll.probe(eventhouse.source).error.cause


def test_a_note_of_information_spoils_no_answer(eventhouse, poll):
    eventhouse.replies = [Reply(200, [EMPTY, notes(4), WHOLE])]
    assert poll.probe(eventhouse.source).error is None


@pytest.mark.parametrize(
    "other", [{"RunId": "another"}, {"SourceTableName": "west"}, {"DestinationName": "lines"}], ids=str
)
def test_another_id_or_table_is_no_retry(eventhouse, poll, other):
    eventhouse.create(TABLE, SourceTableName="string")
    log(eventhouse, "orders", "Failed")
    log(eventhouse, "orders", StartTime=START + 2 * MINUTE, EndTime=START + 3 * MINUTE, **other)
    runs = poll.runs(eventhouse.source)
    assert [run.status for run in runs if run.table == "orders"] == [RunStatus.FAILED]
    assert not any(run.retries for run in runs)


def test_an_unknown_status_hides_no_other_table(eventhouse, poll):
    log(eventhouse, "orders", "Parked")
    log(eventhouse, "lines", "Failed")
    result = poll(eventhouse.source)
    assert (result.error, [run.table for run in result.runs]) == (None, ["lines"])
    assert [run.skipped_as for run in result.skipped] == ["Parked"]
