"""The route's actions, on a clock and a queue that the test controls."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from checks.findings import Verdict
from checks.incidents import Observation
from copywatch.page.http import Request
from copywatch.page.route import answer
from copywatch.service.tasks import resend_tasks
from copywatch.service.worker import work

URL = "https://watch.example.com/api/status"


class OnCall:
    def __init__(self, site):
        self.site = site
        site.lossy.add("t0")
        site.run()
        self.id = self.incident.id

    @property
    def incident(self):
        book = self.site.service.state.incidents
        return (book.open() or book.resolved())[0]

    def send(self, method, query="", form=None, headers=None):
        request = Request(method, URL + query, headers or {}, urlencode(form or {}).encode())
        return answer(request, "on-call", lambda: nullcontext(self.site.service))

    def tap(self, action, headers=None, **fields):
        return self.send("POST", "", {"action": action, "incident": self.id} | fields, headers)

    def follow(self, reply):
        return self.send("GET", reply.headers["Location"].removeprefix("/api/status")).body

    def messages(self):
        queue = self.site.service.queue
        taken, queue.messages = queue.messages, []
        return [message.body for message in taken]

    def work(self):
        for message in self.messages():
            work(self.site.service, message)


@pytest.fixture
def on_call(site):
    return OnCall(site)


def test_a_task_outlives_a_lost_message_and_is_done_once_for_a_repeated_one(on_call, site):
    reply = on_call.tap("check")
    assert on_call.tap("check", shown="another tab").headers == reply.headers
    [message] = on_call.messages()
    assert "waiting for a worker" in on_call.follow(reply)
    site.lossy.clear()
    site.run(10)
    outcome = on_call.follow(reply)
    assert f"Incident {on_call.id} is resolved." in outcome
    assert "t0: Whole as of" in outcome
    site.lossy.add("t0")
    work(site.service, message)
    assert (on_call.follow(reply), on_call.incident.state) == (outcome, "resolved")
    assert [event.text for event in on_call.incident.timeline].count("A check was asked for by on-call.") == 1


def test_a_loss_that_grew_after_the_page_was_loaded_is_not_accepted_from_it(on_call, site):
    shown, incident = site.now.isoformat(), on_call.incident
    site.now += timedelta(hours=1)
    grown = replace(incident.problems[0].finding, count=9002, summary="9,002 rows are missing from t0.")
    site.service.context().observe(Observation(incident.subject, Verdict(findings=(grown,))))
    refusal = on_call.tap("accept", reason="Two test rows", shown=shown)
    assert (refusal.status, "9,002 rows" in refusal.body, on_call.messages()) == (400, True, [])
    assert on_call.tap("accept", reason="All of them", shown=site.now.isoformat()).status == 303


def test_a_task_that_kills_its_workers_is_given_up(on_call, site, monkeypatch):
    def killed(*_):
        raise SystemExit

    monkeypatch.setattr("copywatch.service.performing.perform", killed)
    reply = on_call.tap("repair")
    for _ in range(3):
        with pytest.raises(SystemExit):
            on_call.work()
        resend_tasks(site.service)
        assert on_call.messages() == []
        site.now += timedelta(minutes=31)
        resend_tasks(site.service)
    on_call.work()
    assert "Its worker was ended 3 times" in on_call.follow(reply)


def test_an_acceptance_that_waited_for_hours_accepts_nothing(on_call, site):
    reply = on_call.tap("accept", reason="Test orders")
    site.now += timedelta(hours=3)
    on_call.work()
    assert ("Ask again" in on_call.follow(reply), on_call.incident.state) == (True, "open")


def test_explain_gives_each_statement_a_copy_button(on_call):
    reply = on_call.tap("explain")
    on_call.work()
    assert '<div class="statement"><pre>SELECT' in on_call.follow(reply)


def test_a_double_tap_on_lift_is_no_error_and_a_new_mute_is_no_double_tap(on_call):
    terms = {"reason": "Reloading", "for": "4h"}
    on_call.tap("mute", shown="1", **terms)
    assert [on_call.tap("lift", shown="2").status for _ in range(2)] == [303, 303]
    assert on_call.incident.state == "open"
    on_call.tap("mute", shown="3", **terms)
    assert on_call.incident.state == "muted"


def test_a_refusal_says_why_and_changes_nothing(on_call):
    before = on_call.incident
    for action, fields, said in (
        ("accept", {"reason": " "}, "fill in Reason"),
        ("accept", {"reason": "x" * 501}, "limit of 500"),
        ("accept", {"reason": "x" * 40_000}, "limit of 32,000"),
        ("mute", {"for": "4h"}, "fill in Reason"),
        ("mute", {"reason": "Reloading"}, "needs an end"),
        ("mute", {"reason": "Reloading", "for": "<i>"}, "&lt;i&gt;&#39; is not a duration"),
        ("lift", {}, "has no mute of its own"),
        ("drop", {}, "names no action"),
        ("acknowledge", {"incident": "zz"}, "There is no incident"),
        ("check", {"incident": "", "job": "erp"}, "has no job"),
        ("explain", {"incident": "", "job": "crm"}, "does not say what it is about"),
    ):
        reply = on_call.tap(action, **fields)
        assert (reply.status // 100, said in reply.body) == (4, True), said
    assert (on_call.incident, on_call.messages(), dict(on_call.site.service.state.tasks.items())) == (
        before,
        [],
        {},
    )


def test_only_a_post_from_the_page_itself_acts(on_call):
    for headers in (
        {"origin": "https://example.org"},
        {"origin": "https://watch.example.com.example.org"},
        {"origin": "null"},
        {"referer": "https://example.org/watch.example.com"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "origin": "https://watch.example.com"},
    ):
        assert on_call.tap("acknowledge", headers).status == 403, headers
    form = {"action": "acknowledge", "incident": on_call.id}
    assert on_call.send("GET", "?" + urlencode(form), form).status == 200
    assert on_call.send("PUT", "", form).status == 405
    assert on_call.incident.state == "open"
    on_call.tap("acknowledge", {"origin": "https://watch.example.com", "sec-fetch-site": "same-origin"})
    assert on_call.incident.state == "acknowledged"
