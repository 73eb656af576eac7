"""Runs that wait, runs with an unknown status, and runs that did not come."""

import json
from datetime import timedelta

import pytest

from checks.runs import Run, RunStatus
from copywatch.runs.event_parsing import FAILED, run_of
from copywatch.runs.intake import cleaned
from tests.exports.builders import schedule
from tests.support.fabric_server import WORKSPACE, fabric_error, fabric_time
from tests.support.watched import NOW, numbered, without

HOUR = timedelta(hours=1)


@pytest.fixture
def copy(watch, fabric):
    copy = watch()
    copy.config["runs"] = [fabric.source]
    copy.item = fabric.add_item("job")
    copy.fill(numbered(5), numbered(5))
    fabric.add_run(copy.item, NOW - 5 * HOUR)
    return copy


@pytest.mark.parametrize("status", ["NotStarted", "Warming"])
def test_a_run_that_may_be_writing_proves_no_loss_and_is_not_timed(copy, fabric, status):
    fabric.add_run(copy.item, NOW - 3 * HOUR, "NotStarted")["status"] = status
    copy.fill(numbered(5), without(numbered(5), 2))
    assert copy.check().counts == {}


def test_a_run_is_timed_from_when_it_began(copy, fabric):
    row = fabric.add_run(copy.item, NOW - 3 * HOUR, "NotStarted")
    copy.check()
    row |= {"status": "InProgress", "startTimeUtc": fabric_time(NOW)}
    assert copy.check(hours=1).counts == {}
    assert "timeout_risk" in copy.check(hours=2).counts


@pytest.mark.parametrize("end", [{"status": "Deduped", "startTimeUtc": None}, {"status": "Parked"}], ids=str)
def test_a_waiting_run_that_is_dropped_holds_up_no_proof(copy, fabric, end):
    row = fabric.add_run(copy.item, NOW - HOUR, "NotStarted")
    copy.fill(numbered(5), without(numbered(5), 2))
    assert copy.check().counts == {}
    row |= end | {"endTimeUtc": fabric_time(NOW)}
    other = copy.check(hours=0.5)
    assert ("Parked" in other.remarks) == (end["status"] == "Parked")
    assert "a run is in progress" not in other.remarks
    assert "timeout_risk" not in copy.check(hours=3).counts


def test_an_unknown_status_skips_that_run_alone(copy, fabric):
    odd = fabric.add_run(copy.item, NOW - 2 * HOUR, "Parked")
    fabric.add_run(copy.item, NOW - HOUR, "Failed")
    checked = copy.check()
    assert list(checked.counts) == ["run_failed"]
    assert f"{odd['id']}, with 'Parked'" in checked.remarks


def test_an_event_with_an_unknown_status_is_skipped(caplog):
    data = {"itemName": "job", "jobInstanceId": "r1"}
    assert run_of({"type": FAILED, "data": data | {"jobStatus": "Parked"}}, NOW) is None
    assert "'Parked'" in caplog.text
    assert run_of({"type": FAILED, "data": data | {"jobStatus": "Stuck"}}, NOW).status is RunStatus.FAILED


def test_tables_of_one_name_in_two_schemas_stay_two():
    same = {"job": "job", "run_id": "r1", "status": RunStatus.FAILED, "started_at": NOW}
    runs = [Run(table=table, **same) for table in ("hr.orders", "dbo.orders")]
    assert [run.table for run in cleaned(runs, ["orders"])] == ["hr.orders", "orders"]


@pytest.mark.parametrize(
    ("job_type", "schedules", "said"),
    [
        ("Execute", [schedule(enabled=False)], "The job's schedule is disabled."),
        ("CopyJob", [schedule(ends="2026-03-09T20:00:00")], "The job's schedule expired on"),
        ("CopyJob", [schedule(enabled=False), schedule()], "The last run started"),
        (None, [], "The last run started"),
    ],
)
def test_a_missed_run_tells_of_a_stopped_schedule(copy, fabric, job_type, schedules, said):
    for each in ("Execute", "CopyJob"):
        reply = {"value": schedules} if each == job_type else fabric_error(403, "Forbidden")
        fabric.routes[f"workspaces/{WORKSPACE}/items/{copy.item}/jobs/{each}/schedules"] = reply
    copy.job["every"] = "6h"
    copy.check()
    assert not any(request.path.endswith("schedules") for request in fabric.requests)
    checked = copy.check(hours=5)
    assert list(checked.counts) == ["refresh_delayed"]
    assert checked["refresh_delayed"]["cause"].startswith(said)


def test_a_mistyped_status_in_a_file_is_named_with_its_line(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    copy.ran(-1, "sucseeded")

    assert "Did you mean 'succeeded'?" in json.dumps(copy.check()["check_failed"])
