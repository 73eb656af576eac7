"""PagerDuty's Events API v2: one alert for each incident."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from checks.findings import Severity
from checks.incidents import Reason
from copywatch.alerts.cards import TRIAL_TITLE, WORDS
from copywatch.alerts.channels.protocol import Channel, IsMuted, Message
from copywatch.alerts.digest import DailyDigest
from copywatch.alerts.elements import encoded
from copywatch.alerts.news import News, Pointers, gather
from copywatch.alerts.transport import Refusal, Sender
from copywatch.alerts.webhook import alert_fields
from copywatch.base.trials import Level, TrialResult
from copywatch.config.services import PagerDutyConfig
from copywatch.reports.plain import advice_for, clipped, instant, printable
from copywatch.state.cases import Alert

_SEVERITIES = {Severity.FAILING: "critical", Severity.UNKNOWN: "error", Severity.WARNING: "warning"}
_TRIGGERS = (Reason.OPENED, Reason.WORSE)
_KEY_LENGTH = 32
_LONGEST_SUMMARY = 1024
_FINDINGS = 5  # Keeps an event under 512 KB, whatever they hold.
_TRIAL_KEY = "copywatch-test"  # Always the same, so that the next test resolves what this one could not.
_RESOLVE_TRIES = 3
_KEY_ADVICE = "Check that `routing_key` is the key of an Events API v2 integration in the region of `url`."


class PagerDuty(Channel):
    trial_accepted = (
        "A test alert was triggered and resolved.",
        "PagerDuty accepts before it routes. Look for the alert among the service's resolved ones.",
    )

    def __init__(self, settings: PagerDutyConfig, send: Sender) -> None:
        self._settings = settings
        self._send = send

    def despite_mute(self, alerts: list[Alert]) -> list[Alert]:
        """What stops the ringing. An acknowledgement waits for the trigger that opens its alert."""
        if alerts[-1].reason.closes:
            return alerts
        unopened = any(alert.reason is Reason.OPENED for alert in alerts)
        return [] if unopened else [alert for alert in alerts if alert.reason is Reason.ACKNOWLEDGED]

    def threads(self, pending: list[Alert], pointers: Pointers, is_muted: IsMuted) -> list[list[Message]]:
        return [self._thread(news, pointers, is_muted(news.incident)) for news in gather(pending)]

    def send_digest(self, digest: DailyDigest) -> Refusal | None:
        return Refusal("A pager takes no digest.")

    def send_trial(self, now: datetime) -> Refusal | None:
        payload = {"summary": TRIAL_TITLE, "source": "copywatch doctor", "severity": "info"}
        refusal = self._post("trigger", _TRIAL_KEY, payload=payload | {"timestamp": instant(now)})
        if refusal:
            if refusal.status is None or refusal.status >= 500:  # It may have arrived even so.
                self._post("resolve", _TRIAL_KEY)
            return refusal
        for _ in range(_RESOLVE_TRIES):
            if not (refusal := self._post("resolve", _TRIAL_KEY)):
                return None
        return Refusal(f"The test alert is still open: resolve it in PagerDuty. {refusal and refusal.error}")

    def examine(self, subject: str) -> Iterator[TrialResult]:
        if len(self._settings.routing_key.get_secret_value()) != _KEY_LENGTH:
            text = f"Its routing key does not have the {_KEY_LENGTH} characters of an integration key."
            yield TrialResult(Level.WARNING, subject, text, _KEY_ADVICE)

    def _thread(self, news: News, pointers: Pointers, muted: bool) -> list[Message]:
        """At most a trigger, and then the incident's latest state."""
        key, alerts, thread = f"copywatch-{news.incident.id}", news.alerts, []
        triggered = max((n for n, alert in enumerate(alerts, 1) if alert.reason in _TRIGGERS), default=0)
        if triggered and not muted:
            fields = self._trigger(News(alerts[:triggered]), pointers, is_over=news.reason.closes)
            thread.append(Message(partial(self._post, "trigger", key, **fields), alerts[:triggered]))
            alerts = alerts[triggered:]
        if alerts:
            action = "resolve" if news.reason.closes else "acknowledge"
            thread.append(Message(partial(self._post, action, key), alerts))
        return thread

    def _trigger(self, news: News, pointers: Pointers, *, is_over: bool) -> dict[str, Any]:
        incident, finding = news.incident, news.findings[0]
        title = clipped(printable(incident.subject.title), 255)
        word = "ALREADY CLOSED" if is_over else WORDS[incident.severity]
        told = alert_fields(news, pointers, self._settings.include_keys)
        payload = {
            "summary": clipped(printable(f"{word}: {title}: {finding.summary}"), _LONGEST_SUMMARY),
            "source": title,
            "severity": "info" if is_over else _SEVERITIES[incident.severity],
            "timestamp": told["at"],
            "class": finding.kind,
            "custom_details": {
                "next_step": clipped(advice_for(finding, incident.id), 900),
                "details": f"copywatch explain {incident.id}",
                "since": instant(news.since),
                "owners": told["owners"],
                "findings": told["findings"][:_FINDINGS],
                "timeline": told["timeline"],
            },
        }
        links = [{"href": link, "text": "Open the status page"}] if (link := told["url"]) else []
        return {"payload": payload, "client": "copywatch", "links": links}

    def _post(self, action: str, key: str, **fields: object) -> Refusal | None:
        routing_key = self._settings.routing_key.get_secret_value()
        event = {"routing_key": routing_key, "event_action": action, "dedup_key": key, **fields}
        refusal = self._send(self._settings.url.get_secret_value(), encoded(event))
        if refusal is None:
            return None
        if refusal.status in (400, 401, 403, 404):
            return replace(refusal, error=f"PagerDuty answered HTTP {refusal.status}. {_KEY_ADVICE}")
        return replace(refusal, error=refusal.error.replace("The webhook", "PagerDuty"))
