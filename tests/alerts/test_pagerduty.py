import json
import logging

import pytest

from checks.findings import Kind, Verdict
from checks.incidents import Observation, Resolution, Scope, Subject
from copywatch.alerts.digest_sending import send_digests
from copywatch.alerts.outbox import deliver
from copywatch.base.trials import Level
from copywatch.doctor.channels import alert_results
from tests.support.alerts import finding, warning
from tests.support.loopback import JsonServer, Reply
from tests.support.site import Site

KEY = "5ec2e7" * 5 + "ab"


class EventsApi(JsonServer):
    """Keeps alerts by dedup_key, and refuses what the documentation rules out."""

    def __init__(self):
        super().__init__()
        self.alerts, self.actions, self.poison = {}, [], None

    def answer(self, request):
        event = request.body
        action, key, payload = event["event_action"], event["dedup_key"], event.get("payload", {})
        valid = event["routing_key"] == KEY and len(key) <= 255 and len(json.dumps(event)) < 512_000
        if action == "trigger":
            valid &= 0 < len(payload["summary"]) <= 1024 and payload["source"] != self.poison
            valid &= payload["severity"] in ("critical", "error", "warning", "info")
        if not valid:
            return Reply(400, {"status": "invalid event", "errors": [event["routing_key"]]})
        self.actions.append(action)
        if action == "trigger":
            self.alerts[key] = payload
        elif action == "resolve":
            self.alerts.pop(key, None)
        return Reply(202, {"status": "success", "dedup_key": key})


@pytest.fixture
def pager(desk):
    with EventsApi() as api:
        desk.sections["alerts"].insert(0, {"type": "pagerduty", "routing_key": KEY, "url": api.url})
        yield api


def seen(*findings, table="dim_customer"):
    return Observation(Subject(Scope.TABLE, "crm_to_lake", table), Verdict(findings=findings))


def closing(how=Resolution.MENDED):
    subject = Subject(Scope.TABLE, "crm_to_lake", "dim_customer")
    return Observation(
        subject, Verdict(), resolution=how, mends=(finding(), finding(kind=Kind.VALUES_ALTERED))
    )


def one_pass(desk, *observations):
    desk.later(minutes=1)
    with desk.open() as context:
        for observation in observations:
            context.observe(observation)
        return {delivery.channel: delivery for delivery in deliver(context)}.get("pagerduty")


def acknowledge(desk):
    assert desk.command("ack", desk.incidents()[0]["id"]).exit_code == 0


def test_one_alert_follows_the_incident_and_cards_do_not(desk, pager, webhook):
    one_pass(desk, seen(finding()))
    for worse in ([seen(finding(kind=Kind.VALUES_ALTERED))], [closing()]):
        acknowledge(desk)
        one_pass(desk)
        assert one_pass(desk) is None
        one_pass(desk, *worse)
    assert pager.actions == ["trigger", "acknowledge", "trigger", "acknowledge", "resolve"]
    assert len({request.body["dedup_key"] for request in pager.requests}) == 1
    assert [post["alerts"][0]["reason"] for post in webhook.posts] == ["opened", "worse", "recovered"]


@pytest.mark.parametrize("muted", [False, True])
@pytest.mark.parametrize("how", Resolution)
def test_every_closing_resolves(desk, pager, how, muted):
    one_pass(desk, seen(finding()))
    if muted:
        desk.mute()
    acknowledge(desk)
    one_pass(desk)
    one_pass(desk, closing(how))
    assert pager.actions == ["trigger", "acknowledge", "resolve"]


def test_a_mute_holds_a_trigger_back_but_one_that_may_have_arrived_is_resolved(desk, pager):
    pager.replies = [Reply(504)]
    assert one_pass(desk, seen(finding())).has_failed
    desk.mute()
    assert one_pass(desk) is None
    one_pass(desk, closing())
    assert pager.actions == ["resolve"]


@pytest.mark.slow
def test_the_next_tick_carries_an_acknowledgement_though_no_check_is_due(tmp_path):
    with Site(tmp_path) as site:
        site.configure(alerts=[{"type": "pagerduty", "routing_key": KEY, "url": "http://127.0.0.1/pager"}])
        site.lossy.add("t0")
        site.run(15)
        state = site.service.state
        (incident,) = state.incidents.open()
        state.incidents.acknowledge(incident, site.now, "ann")
        checks = len(site.queue.sent)
        site.run()
        assert [post["event_action"] for _, _, post in site.posts] == ["trigger", "acknowledge"]
        assert len(site.queue.sent) == checks


def test_warnings_and_digests_wake_nobody(desk, pager):
    one_pass(desk, seen(warning()))
    assert [delivery.channel for delivery in send_digests(desk.config, desk.now, at_once=True)] == ["webhook"]
    assert not pager.requests


@pytest.mark.parametrize("include_keys", [False, True])
def test_keys_go_only_when_asked_for_and_values_never(desk, pager, include_keys):
    desk.sections["alerts"][0]["include_keys"] = include_keys
    one_pass(desk, seen(finding(summary="\U0001f600" * 5000)))
    assert ("key-17" in str(pager.alerts), "row-value" in str(pager.alerts)) == (include_keys, False)


def test_a_refused_event_holds_back_only_its_incident_and_tells_no_secret(desk, pager, caplog):
    caplog.set_level(logging.DEBUG)
    pager.poison = "crm_to_lake / dim_customer"
    delivery = one_pass(desk, seen(finding()), seen(finding(table="orders", count=1), table="orders"))
    assert (delivery.sent, delivery.pending, delivery.has_failed) == (1, 1, True)
    assert KEY not in delivery.error + caplog.text


def test_retry_after_pauses_and_what_closed_meanwhile_arrives_in_order_as_info(desk, pager):
    pager.replies = [Reply(429, headers={"Retry-After": 600})]
    one_pass(desk, seen(finding()))
    assert one_pass(desk, closing(Resolution.ACCEPTED)).has_failed
    desk.later(minutes=10)
    one_pass(desk)
    assert pager.actions == ["trigger", "resolve"]
    assert pager.requests[1].body["payload"]["severity"] == "info"


def test_a_long_outage_drops_no_resolve(desk, pager):
    with desk.open() as context:
        context.observe(seen(finding()))
    for _ in range(12):
        desk.later(minutes=1)
        with desk.open() as context:
            context.observe(closing())
            context.observe(seen(finding()))
    one_pass(desk, closing())
    assert "trigger" in pager.actions
    assert not pager.alerts


def test_the_test_alert_is_resolved_even_after_a_refusal(desk, pager):
    pager.replies = [None, Reply(500)]
    assert {result.level for result in alert_results(desk.config, desk.now, send=True)} == {Level.OK}
    assert pager.actions == ["trigger", "resolve"]


def test_an_unset_key_stops_only_the_pager(desk, pager, webhook):
    desk.sections["alerts"][0]["routing_key"] = "${UNSET_PD_KEY}"
    assert "UNSET_PD_KEY" in one_pass(desk, seen(finding())).error
    assert (len(pager.requests), len(webhook.posts)) == (0, 1)
