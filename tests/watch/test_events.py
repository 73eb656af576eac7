import json

import pytest

from copywatch.runs.event_parsing import LARGEST_MESSAGE
from copywatch.watch.events import relay_events
from tests.support.run_history import at, job_event, run, said
from tests.support.webhook import Webhook

EVENT = job_event("r1", at())
PAGED = ("opened", "failing", ["run_failed"])


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


@pytest.mark.parametrize(
    "event",
    [
        EVENT,
        EVENT | {"type": "Microsoft.Fabric.ItemJobFailed"},
        without(EVENT, "specversion", "type", "time")
        | {"eventType": EVENT["type"], "eventTime": EVENT["time"]},
        EVENT | {"data": json.dumps(EVENT["data"])},
        without(EVENT, "data"),
        job_event("r1", at(), itemName="renamed", itemId=EVENT["data"]["itemId"].upper()),
        without(job_event("r1", at(), itemName="CRM", itemId=None), "subject"),
        job_event("r1", at(), jobStartTime="2026-03-02T06:00:00.1234567", jobEndTime="0001-01-01T00:00:00"),
        job_event("r1", at(), jobStartTime=["soon"], jobStatus="Stuck"),
        job_event("r1", at(9_999)),
    ],
)
def test_a_failure_pages_in_any_spelling_and_a_later_success_closes_it(project, event):
    project.event(at(minutes=5), event)
    project.event(at(minutes=6), event)
    assert project.cards() == [PAGED]
    assert project.incidents[0].problems[0].finding.run_id == "r1"
    project.poll(at(0, 2), run("r2", at(0, 1)))
    assert project.incidents == []


@pytest.mark.parametrize(
    "event",
    [
        {},
        {"type": 7, "data": [1]},
        {"type": EVENT["type"], "data": "[" * 100_000},
        EVENT | {"type": "Microsoft.Fabric.JobEvents.ItemJobCreated"},
        job_event("r1", at(), jobStatus="Cancelled"),
        job_event("r1", at(), jobStatus="Deduped"),
        job_event("r1", at(), itemName="stranger", itemId="another-item"),
        job_event("r1", at(), itemId="the-same-name-in-another-workspace"),
        {"type": EVENT["type"], "id": "\ud800", "data": {"itemName": "crm", "jobInstanceId": "x" * 900_000}},
    ],
)
def test_other_events_and_junk_are_harmless(project, event):
    project.event(at(minutes=5), event)
    assert (project.incidents, project.cards()) == ([], [])


def test_an_error_that_is_not_valid_text_does_not_lose_the_failure(project):
    project.event(at(minutes=5), job_event("r1", at(), failureReason={"message": "bad \ud800" * 100_000}))
    assert project.cards() == [PAGED]


def test_with_no_run_source_a_success_event_closes_the_incident(make_project):
    project = make_project(runs=[])
    project.event(at(minutes=5), EVENT)
    assert project.poll(at(0, 1)).checked == ()
    project.event(at(0, 2), job_event("r2", at(0, 1), "Succeeded"))
    assert [card[0] for card in project.cards()] == ["opened", "recovered"]


def test_an_event_is_stored_though_the_channel_is_down(project, webhook):
    webhook.replies += [500] * 9
    project.event(at(minutes=5), EVENT)
    assert (len(project.incidents), project.cards()) == (1, [])


@pytest.fixture
def topic():
    with Webhook() as server:
        server.replies += [200] * 9
        yield server


@pytest.fixture
def publisher(make_project, topic):
    url = f"http://127.0.0.1:{topic.server_port}/api/events"
    return make_project(events={"topic": url, "key": "topic-secret"})


def test_the_timer_publishes_a_failure_and_its_event_links_it(publisher, topic):
    result = publisher.poll(at(minutes=5), run("r1", at(), "failed", table="orders", error="bad 'Zed'"))
    assert (result.status, publisher.cards()) == ("failing", [])
    [[event]] = topic.posts
    assert "Zed" not in json.dumps(event)
    publisher.event(at(minutes=6), event)
    assert publisher.cards() == [PAGED]
    assert said(publisher.poll(at(minutes=10))) == []
    assert (len(topic.posts), len(publisher.incidents[0].timeline), publisher.cards()) == (1, 1, [])


def test_a_failure_still_unlinked_at_the_next_poll_is_linked_by_the_timer(publisher, topic):
    publisher.poll(at(minutes=5), run("r1", at(), "failed"))
    publisher.poll(at(minutes=10))
    assert (len(topic.posts), publisher.cards()) == (1, [PAGED])


def test_a_failure_that_cannot_be_published_is_linked_at_once(publisher, topic):
    topic.replies[:] = [401]
    result = publisher.poll(at(minutes=5), run("r1", at(), "failed"))
    assert publisher.cards() == [PAGED]
    assert "Publishing to Event Grid failed" in " ".join(result.checked[0].remarks)
    assert "topic-secret" not in repr(result)


@pytest.mark.parametrize("shape", ["{}", "[{}, 7]", "junk\n{}\n"])
def test_the_relay_passes_an_eventstreams_failures_to_the_topic(publisher, topic, shape):
    relay_events(publisher.config, shape.format(json.dumps(EVENT)).encode(), at(minutes=5))
    [[event]] = topic.posts
    assert (event["type"], event["data"]["jobInstanceId"], publisher.cards()) == (EVENT["type"], "r1", [])


def test_the_relay_links_what_it_cannot_publish(publisher, topic):
    topic.replies[:] = [403]
    relay_events(publisher.config, json.dumps(EVENT).encode(), at(minutes=5))
    assert publisher.cards() == [PAGED]


@pytest.mark.parametrize("message", [b"", b"\xff\xfe\x00", b"null", b" " * LARGEST_MESSAGE + b"{}"], ids=len)
def test_the_relay_drops_junk(publisher, topic, message):
    relay_events(publisher.config, message, at())
    assert (topic.posts, publisher.incidents) == ([], [])


def test_an_event_expires_a_retry_by_the_time_of_the_runs_and_not_of_its_arrival(project):
    project.poll(at(0, 1), run("r1", at(), retries=1))
    project.event(at(200), job_event("r2", at(3), "Succeeded"))
    project.event(at(200), job_event("r0", at(-90)))
    project.event(at(200), job_event("r3", at(6)))
    assert [incident.kinds for incident in project.incidents] == [("retried", "run_failed")]


def test_with_no_run_source_a_later_event_expires_a_retry(make_project):
    project = make_project(runs=[])
    project.event(at(0, 1), job_event("r2", at(minutes=6), "Succeeded"))
    project.event(at(0, 1), EVENT)
    assert [incident.kinds for incident in project.incidents] == [("retried",)]
    project.event(at(15, 1), job_event("r3", at(15), "Succeeded"))
    assert project.incidents == []
