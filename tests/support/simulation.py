"""Troubles come and go while the real ticks, workers and event handlers meet faults at every call they make.

Overlap needs no threads: between two calls of one invocation, a whole other invocation may run.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from unittest.mock import patch

from copywatch.alerts.outbox import deliver
from copywatch.alerts.transport import Refusal
from copywatch.base.errors import StateError
from copywatch.service.tick import tick
from copywatch.watch.events import link_event
from tests.support.run_history import job_event
from tests.support.site import MINUTE, Site

_PATIENCE = timedelta(hours=12)  # To tell of a trouble, or of its end.
_WRITES = ("put", "delete", "send")


class Crash(BaseException):
    """The process is gone: no handler's call has any effect."""


class Invocation:
    """One function call's view of the store, the queue and the webhook."""

    def __init__(self, simulation):
        self._simulation, self.crashed, self.posted = simulation, False, []
        self.store = _Faulty(self, "store", simulation.site.store.inner)
        self.queue = _Faulty(self, "queue", simulation.site.queue)

    def call(self, service, method, effect):
        simulation = self._simulation
        if self.crashed:
            raise Crash
        simulation.overlap()
        fault = simulation.fault(service, method)
        if fault:
            simulation.may_repeat.update(self.posted)
            self.crashed = fault.startswith("crash")
        if fault in (None, "crash after", "lost reply"):
            answer = effect()
        if fault:
            simulation.may_repeat.update(self.posted)
            raise Crash if self.crashed else StateError("No answer.")
        return answer

    def send(self, url, body):
        site = self._simulation.site

        def post():
            if refusal := site.send(url, body):
                return refusal
            self.posted += [alert["id"] for alert in site.posts[-1][2].get("alerts", ())]
            return None

        try:
            return self.call("webhook", "send", post)
        except StateError:
            return Refusal("The webhook did not answer in time.")


class _Faulty:
    def __init__(self, invocation, service, real):
        self._call, self._real = partial(invocation.call, service), real

    def __getattr__(self, method):
        return lambda *arguments: self._call(method, lambda: getattr(self._real, method)(*arguments))

    def close(self):
        """Every invocation shares the real one."""


@dataclass
class Trouble:
    """One subject's causes. Each lasts until it is told, and the next waits for its recovery card."""

    kind: str
    begin: object
    end: object
    since: object
    active: bool = False
    count: int = 0
    opened: list = field(default_factory=list)  # Incident ids.
    recovered: set = field(default_factory=set)


class Simulation:
    def __init__(self, folder, seed, rate=0.01):
        self.site = site = Site(folder, tables=3)
        self.chance, self.rate = random.Random(seed), rate
        random.seed(seed)
        self.faults, self.told, self.may_repeat = Counter(), Counter(), set()
        self._events, self._depth, self._runs, self._teams = [], 0, 0, []
        hooks = [{"type": kind, "url": f"http://127.0.0.1/{kind}"} for kind in ("webhook", "teams")]
        # The job never runs again, so only its deadline proves a loss that a first look has doubted.
        site.settings["jobs"][0]["grace"] = "4h"
        site.settings["jobs"].append({"name": "erp"})
        site.configure(alerts=hooks, schedule={"reconciliation": "30m", "recheck": "15m"})
        for hours in (2, 1):
            site.ran(f"first{hours}", ago=hours * 60 * MINUTE)
        self.troubles = {
            (None, None): self._trouble("check_failed", site.dead.add, site.dead.discard, "from"),
            ("crm", "t0"): self._trouble("rows_missing", site.lossy.add, site.lossy.discard, "t0"),
            ("crm", "t1"): self._trouble("rows_missing", site.lossy.add, site.lossy.discard, "t1"),
            ("erp", None): Trouble("run_failed", lambda: self._ran("failed"), self._ran, site.now),
        }

    def run(self, faults):
        """Raises AssertionError if anything is lost, late, doubled or repeated without cause."""
        with self.site:
            while self.faults.total() < faults:
                self._five_minutes(new_troubles=True)
            self.rate, self.site.refusal = 0, None
            while self.site.incidents or any(t.count > len(t.recovered) for t in self.troubles.values()):
                self._five_minutes(new_troubles=False)
            self._five_minutes(new_troubles=False)
            self._judge()
        return self

    @property
    def repeats(self):
        return self.told.total() - len(self.told)

    def fault(self, service, method):
        # Sends are rare, and matter most.
        if self.chance.random() >= self.rate * (
            10 if service == "webhook" else 2 if method in _WRITES else 0.5
        ):
            return None
        landed = ["crash after", "lost reply"] if method in _WRITES else []
        fault = self.chance.choice(["crash before", "refused", *landed])
        self.faults[f"{service} {method}: {fault}"] += 1
        return fault

    def overlap(self):
        if self._depth < 3 and self._happens("overlapping invocation", self.rate):
            self.chance.choice([self._tick, self._work, self._work, self._event])()

    def _happens(self, fault, odds):
        happens = self.rate > 0 and self.chance.random() < odds
        self.faults.update([fault] if happens else [])
        return happens

    def _trouble(self, kind, begin, end, name):
        return Trouble(kind, partial(begin, name), partial(end, name), self.site.now)

    def _ran(self, status="succeeded"):
        """A run is reported by its event, by the run history, or by both."""
        self._runs += 1
        site, run_id, by = self.site, f"r{self._runs}", self.chance.choice(["event", "history", "both"])
        if by != "event":
            site.ran(run_id, status, ago=4 * MINUTE, job="erp", ended_at=site.now.isoformat())
        if by != "history":
            self._events.append(job_event(run_id, site.now - 4 * MINUTE, status.title(), itemName="erp"))

    def _five_minutes(self, new_troubles):
        site = self.site
        for subject, trouble in self.troubles.items():
            told = len(trouble.opened if trouble.active else trouble.recovered) >= trouble.count
            assert told or site.now - trouble.since < _PATIENCE, f"{subject} was never told."
            # A dead connection hides the tables' troubles, so it is rarer.
            odds = 0.03 if subject == (None, None) and not trouble.active else 0.3
            if told and (trouble.active or new_troubles) and self.chance.random() < odds:
                (trouble.end if trouble.active else trouble.begin)()
                trouble.count += not trouble.active
                trouble.active, trouble.since = not trouble.active, site.now
        if site.refusal:
            site.refusal = site.refusal if self.chance.random() < 0.7 else None
        elif self._happens("Teams outage", 0.03):
            site.refusal = "The webhook answered HTTP 503."
        self._tick()
        for _ in range(5):
            site.now += MINUTE
            self._event()
            while site.queue.visible():
                self._work()
        self._read_cards()

    def _invoke(self, function):
        """Whether it returned."""
        invocation = Invocation(self)
        service = replace(
            self.site.service, store=invocation.store, queue=invocation.queue, send=invocation.send
        )
        self._depth += 1
        try:
            with suppress(Crash, StateError):
                function(service)
                return True
            return False
        finally:
            self._depth -= 1

    def _tick(self):
        self._invoke(tick)

    def _work(self):
        queue = self.site.queue
        if visible := queue.visible():
            message = self.chance.choice(visible)
            if self._happens("message lost", 0.02):
                queue.messages.remove(message)
                return
            if self._happens("message repeated", 0.05):
                queue.messages.append(replace(message))
            self._invoke(partial(self.site.handle, message))

    def _event(self):
        def link(service):
            with (
                patch("copywatch.context.open_store", lambda _: service.store),
                patch("copywatch.watch.events.deliver", partial(deliver, send=service.send)),
            ):
                link_event(service.config, event, self.site.now)

        if self._events and self.chance.random() < 0.3:
            event = self._events.pop(self.chance.randrange(len(self._events)))
            if not self._invoke(link) or self._happens("event repeated, out of order", 0.7):
                self._events.append(event)

    def _read_cards(self):
        posts, self.site.posts = self.site.posts, []
        for url, at, body in posts:
            if url.endswith("teams"):
                self._teams.append(at)
            for alert in body.get("alerts", ()):
                self.told[alert["id"]] += 1
                self._heard(alert["incident"], alert["reason"])

    def _heard(self, incident, reason):
        subject = (incident["job"], incident["table"])
        trouble = self.troubles.get(subject)
        if trouble is None or trouble.kind not in incident["kinds"]:
            # A check that faults have poisoned is a trouble of its own.
            assert subject[1], incident
            assert incident["kinds"] == ["check_failed"], incident
            return
        if incident["id"] not in trouble.opened:
            trouble.opened.append(incident["id"])
        assert len(trouble.opened) <= trouble.count, f"One cause has two incidents: {incident}"
        if reason == "recovered" and incident["id"] not in trouble.recovered:
            assert not trouble.active, f"A false recovery: {incident}"
            trouble.recovered.add(incident["id"])

    def _judge(self):
        for subject, trouble in self.troubles.items():
            assert trouble.count == len(trouble.opened) == len(trouble.recovered), subject
        repeated = {alert for alert, times in self.told.items() if times > 1}
        assert repeated <= self.may_repeat, (
            "A card was repeated with no failure between its send and its record."
        )
        assert not any(
            self.site.service.context().state.incidents.pending(name) for name in self.site.config.channels
        )
        assert all(later - at >= 5 * MINUTE for at, later in zip(self._teams, self._teams[25:], strict=False))
