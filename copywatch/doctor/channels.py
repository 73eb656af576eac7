"""Where news goes out: the alert channels and the Event Grid topic."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from checks.findings import Unreadable
from copywatch.alerts.channels.registry import open_channel
from copywatch.alerts.transport import post
from copywatch.azure.calls import access_token
from copywatch.azure.entra import EVENT_GRID_SCOPE
from copywatch.azure.identity import identity
from copywatch.base.deadlines import within
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.model import Config
from copywatch.config.services import EventsConfig


def alert_results(config: Config, now: datetime, send: bool) -> Iterator[TrialResult]:
    if not config.alerts:
        text = "No alert channel is set, so nobody is told of an incident." + (" Nothing was sent." * send)
        advice = 'Add {type: teams, url: "${TEAMS_WEBHOOK_URL}"} under `alerts`.'
        yield TrialResult(Level.WARNING, "alerts", text, advice)
    for name, settings in config.channels.items():
        subject, channel = f"alerts: {name}", open_channel(settings, post)
        faults = list(channel.examine(subject))
        yield from faults
        if any(fault.level is Level.FAILED for fault in faults):
            continue
        if not send:
            yield TrialResult(Level.NOTE, subject, "Not tried. Add --send-test-card to post to it.")
        elif refusal := channel.send_trial(now):
            yield TrialResult(Level.FAILED, subject, refusal.error)
        else:
            yield TrialResult(Level.OK, subject, *channel.trial_accepted)


def events_result(config: EventsConfig) -> TrialResult:
    try:
        status = _publish_nothing(config)
    except Unreadable as failure:
        return failed("events", failure)
    # A 400 objects to the empty batch, and says nothing against the credential.
    if status in (200, 400):
        return TrialResult(Level.OK, "events", "The topic answers, and did not refuse the credential.")
    if status not in (401, 403):
        advice = "Check that `topic` is the topic's endpoint, which ends in /api/events."
    elif config.key:
        advice = "Check `key`, and that the topic allows access keys and this network."
    else:
        advice = f"Give {identity(EVENT_GRID_SCOPE).described} the EventGrid Data Sender role on the topic."
    return TrialResult(Level.FAILED, "events", f"Event Grid answered {status}.", advice)


def _publish_nothing(config: EventsConfig) -> int:
    """An empty batch meets the topic's access check and reaches no subscriber. The SDK cannot send one."""
    import requests

    headers = {"Content-Type": "application/cloudevents-batch+json; charset=utf-8"}
    if config.key:
        headers["aeg-sas-key"] = config.key.get_secret_value()
    else:
        headers["Authorization"] = f"Bearer {access_token(EVENT_GRID_SCOPE)}"
    try:
        send = partial(
            requests.post,
            config.topic,
            params={"api-version": "2018-01-01"},
            data=b"[]",
            headers=headers,
            timeout=10,
            allow_redirects=False,
        )
        return within(15, send).status_code
    except (OSError, ValueError) as error:  # Its text can quote a header.
        cause = f"The topic cannot be reached ({type(error).__name__})."
        raise Unreadable(cause, "Check `topic` and the network.") from None
