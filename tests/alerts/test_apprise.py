import logging

import pytest

from checks.findings import Verdict
from checks.incidents import Observation, Scope, Subject
from copywatch.alerts.digest_sending import send_digests
from copywatch.alerts.outbox import deliver
from copywatch.base.trials import Level
from copywatch.doctor.channels import alert_results
from tests.support.alerts import finding
from tests.support.loopback import JsonServer, Reply

pytestmark = pytest.mark.slow


class Receiver(JsonServer):
    def answer(self, request):
        return Reply(200, b"ok")


@pytest.fixture
def receiver(desk, caplog):
    caplog.set_level(1)
    with Receiver() as server:
        desk.sections["alerts"] = [
            {"type": "apprise", "url": f"json://127.0.0.1:{server.server_port}/s3cret"}
        ]
        yield server
    assert "s3cret" not in str([record.getMessage() for record in caplog.get_records("call")])


def one_pass(desk, **fields):
    desk.later(minutes=1)
    with desk.open() as context:
        subject = Subject(Scope.TABLE, "crm_to_lake", "dim_customer")
        context.observe(Observation(subject, Verdict(findings=(finding(**fields),))))
        return deliver(context)[0]


@pytest.mark.parametrize("refusal", [Reply(500), Reply(302, headers={"Location": "/elsewhere"})])
def test_a_refused_message_is_kept_and_holds_no_keys(desk, receiver, refusal, caplog):
    receiver.replies = [refusal]
    refused = one_pass(desk)
    assert refused.has_failed
    assert "s3cret" not in refused.error
    assert one_pass(desk).sent == 1
    message = receiver.requests[-1].body["message"]
    assert "14,000 rows are missing" in message
    assert "key-17" not in message
    logging.getLogger("apprise").warning("Other callers still log.")
    assert "still log" in caplog.text


@pytest.mark.parametrize(
    ("form", "escaped"), [("html", "&lt;b&gt;"), ("markdown", r"\*x\*"), ("text", "<b>*x*")]
)
def test_text_stays_text(desk, receiver, form, escaped):
    desk.sections["alerts"][0]["url"] += f"?format={form}"
    desk.sections["alerts"][0]["include_keys"] = True
    one_pass(desk, summary="<b>*x* @everyone <!channel> [a](b)")
    message = receiver.requests[0].body["message"]
    assert escaped in message
    assert "Keys" in message
    assert not any(active in message for active in ("@everyone", "<!channel", "]("))


def test_the_digest_and_the_test_message_arrive(desk, receiver):
    send_digests(desk.config, desk.now, at_once=True)
    assert [result.level for result in alert_results(desk.config, desk.now, send=True)] == [Level.OK]
    digest, trial = (request.body["message"] for request in receiver.requests)
    assert digest.startswith("DAILY DIGEST")
    assert trial.startswith("TEST")


@pytest.mark.parametrize("url", ["s3cret", "nothing://s3cret", "json://[s3cret"])
def test_a_bad_url_is_an_error_that_does_not_repeat_it(desk, receiver, url):
    desk.sections["alerts"][0]["url"] = url
    (result,) = alert_results(desk.config, desk.now, send=False)
    assert result.level is Level.FAILED
    assert "s3cret" not in str(result)
    assert "cannot use" in one_pass(desk).error


def test_slack_gets_text_that_mentions_nobody(desk, receiver, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
    monkeypatch.setenv("https_proxy", receiver.url)  # Should the library ever ignore the line above.
    desk.sections["alerts"][0]["url"] = "slack://T1JJ3T3L2/A1BRTD4JD/s3cretEVFQOcdxrIazajcoVk"
    assert one_pass(desk, summary="<!channel> <http://a|b> *x*").sent == 1
    body = receiver.requests[0].body
    assert "&lt;http://a|b&gt;" in body["attachments"][0]["text"]
    assert "<!channel" not in str(body)
    assert body["mrkdwn"] is False
