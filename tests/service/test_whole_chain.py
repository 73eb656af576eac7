"""The real triggers, under Microsoft's worker library. They read the real clock, so runs lie in the past."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.kql_servers import LogAnalyticsServer
from tests.support.run_history import job_event
from tests.support.worker import Worker

pytestmark = pytest.mark.slow

TIMER = {"IsPastDue": False}


def in_event_grid_schema(event):
    same = {name: event[name] for name in ("id", "subject", "data")}
    return same | {"topic": "t", "eventType": event["type"], "eventTime": event["time"], "dataVersion": "1"}


def test_a_retry_read_by_kql_and_a_failure_event_days_later_are_one_incident(make_project, azurite, tmp_path):
    now = datetime.now(UTC)
    with LogAnalyticsServer(tmp_path / "ca.pem") as logs:
        logs.add_operation("crm", now - timedelta(days=6), retryCount=1, lastErrorMessage="429 Throttled")
        state = {"type": "azure_tables", "connection_string": azurite, "table": "wholechain"}
        project = make_project(tables=(), runs=[logs.source], state=state)
        with Worker(COPYWATCH_CONFIG=project.path, REQUESTS_CA_BUNDLE=tmp_path / "ca.pem") as worker:
            assert "relay_eventstream" not in worker.bindings
            worker.call("tick", TIMER)
            assert project.cards() == [("opened", "warning", ["retried"])]
            [warning] = project.incidents

            failure = job_event("r2", now - timedelta(minutes=9))
            worker.call("job_event", in_event_grid_schema(failure))
            assert project.cards() == [("worse", "failing", ["retried", "run_failed"])]

            worker.call("job_event", failure)
            worker.call("job_event", {"specversion": "1.0", "id": "junk", "data": None})
            logs.add_operation("crm", now - timedelta(minutes=4), "Failed", lastErrorMessage="Login failed")
            worker.call("tick", TIMER)
    [incident] = project.incidents
    assert (incident.id, project.cards()) == (warning.id, [])
    assert [event.kind for event in incident.timeline] == ["retried", "run_failed"]
    assert incident.problems[0].finding.reason == "access"


def test_the_eventstream_relay_exists_with_its_setting_and_cloud_events_are_read(project):
    start = datetime.now(UTC) - timedelta(hours=2)
    with Worker(COPYWATCH_CONFIG=project.path, COPYWATCH_EVENTSTREAM="Endpoint=sb://127.0.0.1/") as worker:
        assert worker.bindings["relay_eventstream"][0]["connection"] == "COPYWATCH_EVENTSTREAM"
        worker.call("relay_eventstream", job_event("r1", start), "string", SystemProperties={})
        worker.call("job_event", job_event("r2", start + timedelta(hours=1), "Succeeded"))
    assert [card[0] for card in project.cards()] == ["opened", "recovered"]
