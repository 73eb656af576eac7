"""Lease the channel, send a message, then record it. A crash repeats a message, and never loses it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from time import monotonic

from checks.incidents import Subject
from copywatch.alerts.channels.protocol import Channel, Message
from copywatch.alerts.leases import ChannelLease
from copywatch.alerts.news import Pointers
from copywatch.alerts.transport import Refusal, Sender, post
from copywatch.base.result import Delivery
from copywatch.config.selection import select
from copywatch.config.services import ChannelConfig
from copywatch.context import Context
from copywatch.state.cases import Alert
from copywatch.state.routing import Routing

# For one channel in one pass. With the last message's own deadline, this ends well within the lease.
_SENDING_SECONDS = 45
_MOST_MESSAGES = 100  # PagerDuty takes about 120 a minute.
_MOST_REFUSALS = 5


def deliver(context: Context, send: Sender = post) -> tuple[Delivery, ...]:
    """Try each channel that has pending alerts, once. What is not sent is kept for the next pass."""
    channels = _opened(context.config.channels, send)
    routing, watched = context.routing(), select(context.config).concerns(context.config)
    pending = context.state.incidents.settle(tuple(channels), routing.audience, watched, context.now)
    waiting = {
        name: len(_due([alert for alert in pending if name in alert.channels], channel, routing))
        for name, channel in channels.items()
    }
    return tuple(_serve(context, name, channels[name], count) for name, count in waiting.items() if count)


def _opened(channels: dict[str, ChannelConfig], send: Sender) -> dict[str, Channel]:
    if not channels:  # The cards and the digest take a while to import.
        return {}
    from copywatch.alerts.channels.registry import open_channel

    return {name: open_channel(settings, send) for name, settings in channels.items()}


def channel_lease(context: Context, name: str, channel: Channel) -> ChannelLease:
    kind = context.config.channels[name].type
    sharing = sum(other.type == kind for other in context.config.alerts)
    most_posts = channel.shared_posts and max(channel.shared_posts // sharing, 1)
    return ChannelLease(context.state, name, context.now, most_posts)


def _due(alerts: list[Alert], channel: Channel, routing: Routing) -> list[Alert]:
    """The rest stay in the outbox. An incident's alerts are muted or not as its latest is."""
    by_incident: dict[str, list[Alert]] = defaultdict(list)
    for alert in alerts:
        by_incident[alert.incident.id].append(alert)
    return [
        alert
        for own in by_incident.values()
        for alert in (channel.despite_mute(own) if routing.mute(own[-1].incident) else own)
    ]


def _serve(context: Context, name: str, channel: Channel, waiting: int) -> Delivery:
    lease = channel_lease(context, name, channel)
    try:
        if obstacle := context.config.channels[name].unset or lease.take():
            return Delivery(name, 0, waiting, obstacle)
        # Read again under the lease: the last holder may have sent what we saw.
        routing = context.routing()
        pending = _due(context.state.incidents.pending(name), channel, routing)
        if not pending:
            return Delivery(name, 0, 0)
        pointers = Pointers(context.config.status_url, routing.owners)
        threads = channel.threads(pending, pointers, lambda incident: bool(routing.mute(incident)))
        sent, refusal = _send(context, name, threads)
        lease.record(refusal)
        return Delivery(name, sent, len(pending) - sent, refusal.error if refusal else None)
    finally:
        lease.release()


def _send(context: Context, name: str, threads: list[list[Message]]) -> tuple[int, Refusal | None]:
    """How many alerts were told, and the last refusal. A refusal holds back the rest of its own thread."""
    deadline, sent = monotonic() + _SENDING_SECONDS, 0
    refusals: list[Refusal] = []
    for _ in range(_MOST_MESSAGES):
        if not threads or len(refusals) == _MOST_REFUSALS or monotonic() > deadline:
            break
        message, *rest = threads.pop(0)
        if refusal := message.send():
            refusals.append(refusal)
            if refusal.retry_after or refusal.status == 429:
                break
            random.shuffle(threads)  # Or the same few could use up the tries of every pass.
            continue
        _mark(context, name, message.tells)
        sent += len(message.tells)
        if rest:
            threads.insert(0, rest)
    return sent, refusals[-1] if refusals else None


def _mark(context: Context, channel: str, told: Sequence[Alert]) -> None:
    by_subject: dict[Subject, set[str]] = defaultdict(set)
    for alert in told:
        by_subject[alert.incident.subject].add(alert.id)
    for subject, ids in by_subject.items():
        context.state.incidents.mark_delivered(subject, ids, channel)
