from datetime import timedelta

import pytest

from checks.runs import Partition, RunStatus
from tests.support.loopback import Reply

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@pytest.fixture(autouse=True)
def _one_page(monkeypatch):
    """Executing KQL is slow here, so only the tests of paging use pages."""
    monkeypatch.setattr("copywatch.runs.kql.PAGE_SPAN", 30 * DAY)


def test_the_retry_query_gives_retried_clean_and_failed_runs(logs, poll):
    logs.add_operation("crm", poll.now - 3 * HOUR, retryCount=2, lastErrorMessage="503 from the source")
    logs.add_operation("CRM", poll.now - 2 * HOUR, retryCount="0")
    logs.add_operation("crm", poll.now - HOUR, "Failed", lastErrorMessage="Login failed")
    logs.add_operation("another job", poll.now - HOUR, retryCount=1)
    logs.add("FabricItemsOperations", poll.now, OperationName="Item.Edit", Status="Failed", ItemName="crm")

    runs = sorted(poll.runs(logs.source), key=lambda run: run.started_at)

    assert [(run.status, run.retries, run.error, run.started_at) for run in runs] == [
        (RunStatus.SUCCEEDED, 2, "503 from the source", poll.now - 3 * HOUR),
        (RunStatus.SUCCEEDED, 0, None, poll.now - 2 * HOUR),
        (RunStatus.FAILED, None, "Login failed", poll.now - HOUR),
    ]
    assert runs[0].run_id == "crm@2025-03-10T09:00:00.000000Z"
    assert all(run.derived_id and run.rows_read is None and run.ended_at is None for run in runs)


def test_a_row_that_has_ids_and_a_start_keeps_them(logs, poll):
    poll.jobs = [{"name": "crm", "item_id": "ITEM-1"}]
    logs.create("FabricItemsOperations", ItemId="string")
    details = {"runId": "r1", "startTime": "2025-03-10T11:00:00Z"}
    row = {"OperationName": "CopyJob.Run", "Status": "Succeeded", "AdditionalProperties": details}
    logs.add("FabricItemsOperations", poll.now, ItemName="renamed", ItemId="item-1", **row)

    [run] = poll.runs(logs.source)

    assert (run.run_id, run.item_id, run.derived_id) == ("r1", "item-1", False)
    assert (run.started_at, run.ended_at) == (poll.now - HOUR, poll.now)


def test_the_first_poll_reads_thirty_days_and_later_ones_only_what_is_new(logs, poll):
    for age in (31, 29, 1):
        logs.add_operation("crm", poll.now - age * DAY)
    assert len(poll.runs(logs.source)) == 2
    assert poll.runs(logs.source, poll.now + HOUR) == []


def test_a_row_that_is_ingested_days_late_is_found(logs, poll):
    logs.add_operation("crm", poll.now - 3 * DAY, ingested=poll.now + HOUR)
    assert poll.runs(logs.source) == []
    assert len(poll.runs(logs.source, poll.now + 2 * HOUR)) == 1


def test_a_row_that_shows_up_behind_the_cursor_is_found(logs, poll):
    logs.create("FabricItemsOperations")
    poll(logs.source)
    logs.add_operation("crm", poll.now - 20 * MINUTE)
    assert len(poll.runs(logs.source, poll.now + 5 * MINUTE)) == 1


def test_runs_that_were_not_stored_are_read_again(logs, poll):
    logs.add_operation("crm", poll.now - DAY)
    poll(logs.source, commit=False)
    assert len(poll.runs(logs.source)) == 1


def test_a_job_added_to_the_config_gets_the_look_back(logs, poll):
    logs.add_operation("erp", poll.now - 20 * DAY)
    assert poll.runs(logs.source) == []
    poll.jobs.append({"name": "erp"})
    assert [run.job for run in poll.runs(logs.source)] == ["erp"]


def test_a_run_that_starts_after_now_waits_for_a_later_poll(logs, poll):
    logs.add_operation("crm", poll.now + 30 * MINUTE, ingested=poll.now - 5 * HOUR)
    assert poll.runs(logs.source) == []
    assert len(poll.runs(logs.source, poll.now + HOUR)) == 1


def test_pages_cover_the_look_back_and_a_full_one_is_split(logs, poll, monkeypatch):
    monkeypatch.setattr("copywatch.runs.kql.PAGE_SPAN", 12 * DAY)
    monkeypatch.setattr("copywatch.runs.kql.PAGE_ROWS", 2)
    times = {poll.now - age * DAY for age in (29, 26, 20, 18, 10, 0)}
    for at in times:
        logs.add_operation("crm", at)
    assert {run.started_at for run in poll.runs(logs.source)} == times
    assert len(logs.queries) == 5


def test_a_partial_result_is_an_error_and_moves_no_cursor(logs, poll):
    logs.add_operation("crm", poll.now - DAY, "Failed")
    logs.partial = "A shard timed out"

    result = poll(logs.source)

    assert "partial result" in result.error.cause
    assert "A shard timed out" in result.error.cause
    assert result.error.connection == result.source == "runs: log_analytics"
    assert len(result.runs) == 1
    logs.partial = None
    assert len(poll.runs(logs.source)) == 1


def test_a_missing_table_is_said_and_the_other_sources_are_named(logs, poll):
    error = poll(logs.source).error
    assert "has no table FabricItemsOperations" in error.cause
    assert all(name in error.advice for name in ("`fabric`", "`eventhouse`", "`query`"))


def test_throttling_is_waited_out_and_an_expired_token_is_replaced(logs, poll, waits, tokens):
    logs.add_operation("crm", poll.now)
    logs.replies = [Reply(429, {}, {"Retry-After": 7}), Reply(401, {"error": {"code": "ExpiredToken"}})]
    assert len(poll.runs(logs.source)) == 1
    assert waits == [7]
    assert tokens == [f"{logs.url}/.default"] * 2
    assert logs.requests[1].token != logs.requests[2].token


def test_a_refused_identity_is_told_the_role(logs, poll):
    logs.replies = [Reply(403, {"error": {"code": "InsufficientAccessError", "message": "No access"}})]
    assert "Log Analytics Reader" in poll(logs.source).error.advice


def test_an_untrusted_certificate_is_unreadable(logs, poll, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "cannot be reached" in poll(logs.source).error.cause


def test_a_probe_asks_once_and_moves_no_cursor(logs, poll):
    logs.add_operation("crm", poll.now - 5 * HOUR)
    assert poll.probe(logs.source).seen == "FabricItemsOperations answers, with runs in the last day."
    assert len(logs.requests) == 1
    assert len(poll.runs(logs.source)) == 1


@pytest.mark.parametrize("name", ['a") or true //', "it's \\ [Größe] | take 0", "two\nlines"])
def test_a_job_name_stays_text(logs, poll, name):
    poll.jobs = [{"name": name}]
    logs.add_operation(name, poll.now)
    logs.add_operation("another job", poll.now)
    assert [run.job for run in poll.runs(logs.source)] == [name]


@pytest.fixture
def own(logs):
    logs.create("Loads_CL", TimeGenerated="datetime", Id="long", State="string", Parts="dynamic")
    query = "Loads_CL\n| project Job = 'crm', RunId = Id, status = State, StartedAt = TimeGenerated, "
    return logs.source | {"query": query + "partitions = Parts;\n"}


def test_your_own_query_names_its_columns_as_the_fields_of_a_run(logs, own, poll):
    logs.add("Loads_CL", poll.now - 9 * DAY, Id=7, State="Completed", Parts=[{"rows": 6, "seconds": 4}])
    [run] = poll.runs(own)
    assert (run.job, run.run_id, run.status) == ("crm", "7", RunStatus.SUCCEEDED)
    assert run.partitions == (Partition(6, 4),)

    logs.add("Loads_CL", poll.now - 20 * HOUR, Id=8, State="Failed")
    assert [run.run_id for run in poll.runs(own, poll.now + HOUR)] == ["8"]


def test_a_bad_row_of_your_own_query_is_reported_and_the_others_count(logs, own, poll):
    logs.add("Loads_CL", poll.now, Id=1)
    logs.add("Loads_CL", poll.now, Id=3, State="Splendid")
    logs.add("Loads_CL", poll.now, Id=2, State="Failed")
    result = poll(own)
    assert "No value for `status`" in result.error.cause
    assert [run.skipped_as for run in result.skipped] == ["Splendid"]
    assert [run.run_id for run in result.runs] == ["2"]
