import logging
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from copywatch.alerts.leases import ChannelLease
from copywatch.alerts.outbox import deliver
from copywatch.alerts.transport import Refusal
from copywatch.base.result import Delivery
from copywatch.state.cases import IncidentRecord
from copywatch.state.sqlite import SqliteStore
from tests.support.alerts import START, at, clean, finding, play, seen, watchdog


@pytest.fixture
def context(tmp_path, webhook):
    with closing(SqliteStore(tmp_path / "state.db")) as store:
        context = watchdog(store, {"type": "teams", "url": webhook.url})
        context.observe(seen(finding()))
        yield context


def test_a_burst_is_one_card_sent_once(context, webhook):
    context.observe(seen(finding(table="other")))
    assert deliver(context) == (Delivery("teams", 2, 0),)
    assert deliver(context) == ()
    assert len(webhook.posts) == 1


@pytest.mark.parametrize("status", [302, 404, 429, 503])
def test_a_refused_card_goes_out_on_the_next_pass_and_the_url_stays_secret(context, webhook, status, caplog):
    caplog.set_level(logging.DEBUG)
    webhook.replies.append(status)
    (refused,) = deliver(context)
    assert (refused.pending, webhook.posts) == (1, [])
    assert str(status) in refused.error
    assert deliver(context)[0].sent == 1
    assert "webhook-secret" not in refused.error + caplog.text


@pytest.mark.parametrize(("seconds", "sent"), [(60, 1), (600, 0)])
def test_only_a_long_retry_after_holds_the_next_pass(context, seconds, sent):
    deliver(context, lambda *_: Refusal("Busy.", timedelta(seconds=seconds)))
    assert deliver(context)[0].sent == sent
    assert sum(d.sent for d in deliver(replace(context, now=at(minutes=10)))) == 1 - sent


def test_an_overlapping_worker_sends_nothing(context, webhook):
    overlapping = []
    assert deliver(context, lambda *_: overlapping.extend(deliver(context)))[0].sent == 1
    assert (overlapping[0].sent, webhook.posts) == (0, [])


def test_an_alert_raised_during_a_send_is_kept(context):
    deliver(context, lambda *_: context.observe(clean()))
    assert [alert.reason for alert in context.state.incidents.pending("teams")] == ["recovered"]


def test_a_crash_frees_the_lease_and_loses_nothing(context):
    with pytest.raises(ZeroDivisionError):
        deliver(context, lambda *_: 1 / 0)
    assert deliver(context)[0].sent == 1


@pytest.mark.parametrize("stamp", [at(minutes=-2), at(days=400)])
def test_a_dead_workers_lease_does_not_block(context, stamp):
    ChannelLease(context.state, "teams", stamp, None).take()
    assert deliver(context)[0].sent == 1


def test_cards_stay_inside_the_rate_limit(context):
    posts = []
    for n in range(30):
        context.observe(seen(finding(table=f"t{n}")))
        deliver(context, lambda _, body: posts.append(body))
    assert len(posts) == 24
    assert deliver(replace(context, now=at(minutes=5))) == (Delivery("teams", 6, 0),)


def test_a_dead_channel_neither_holds_nor_repeats_the_other(context, webhook):
    deliver(context)
    both = watchdog(
        context.state.store, *({"type": kind, "url": webhook.url} for kind in ("teams", "webhook"))
    )
    deliver(both)
    both.observe(clean())
    webhook.replies += [500, 202, 500]
    assert [d.sent for d in deliver(both) + deliver(both)] == [0, 1, 0]
    assert webhook.posts[-1]["alerts"][0]["reason"] == "recovered"
    assert deliver(watchdog(context.state.store, {"type": "webhook", "url": webhook.url})) == ()
    assert list(context.state.incidents.cases.items()) == []


def test_what_nobody_heard_goes_to_the_remaining_channel(context, webhook):
    assert deliver(watchdog(context.state.store)) == ()
    assert deliver(watchdog(context.state.store, {"type": "webhook", "url": webhook.url}))[0].sent == 1


def test_filing_left_by_a_crash_is_finished(context):
    incident = play((START, seen(finding())), (at(hours=1), clean()))[-1].incident
    context.state.incidents.cases.put(incident.subject.key, IncidentRecord(unfiled=(incident,)))
    deliver(context)
    assert context.state.incidents.history.get(incident.id) == incident
    assert list(context.state.incidents.cases.items()) == []
