"""Lease the channel, send one message, then record it. A crash repeats a message, and never loses it."""

from collections import defaultdict

from checks.incidents import Subject
from copywatch.alerts.cards import teams_message
from copywatch.alerts.elements import encoded
from copywatch.alerts.leases import ChannelLease
from copywatch.alerts.news import Pointers, gather
from copywatch.alerts.transport import Sender, post
from copywatch.alerts.webhook import webhook_message
from copywatch.base.result import Delivery
from copywatch.config.selection import select
from copywatch.config.services import ChannelConfig
from copywatch.context import Context
from copywatch.state.cases import Alert
from copywatch.state.routing import Routing

# Teams takes 25 in 5 minutes from one connection, which several workflows may share.
_TEAMS_POSTS = 24


def deliver(context: Context, send: Sender = post) -> tuple[Delivery, ...]:
    """Try each channel that has pending alerts, once. What is not sent is kept for the next pass."""
    channels = tuple(context.config.channels)
    routing, watched = context.routing(), select(context.config).concerns(context.config)
    pending = _unmuted(
        context.state.incidents.settle(channels, routing.audience, watched, context.now), routing
    )
    waiting = {name: sum(name in alert.channels for alert in pending) for name in channels}
    return tuple(_serve(context, name, count, send) for name, count in waiting.items() if count)


def channel_lease(context: Context, name: str) -> ChannelLease:
    if context.config.channels[name].type != "teams":
        return ChannelLease(context.state, name, context.now, None)
    sharing = sum(channel.type == "teams" for channel in context.config.alerts)
    return ChannelLease(context.state, name, context.now, max(_TEAMS_POSTS // sharing, 1))


def _unmuted(alerts: list[Alert], routing: Routing) -> list[Alert]:
    """The rest stay in the outbox. An incident's alerts wait or go together, as its latest does."""
    latest = {alert.incident.id: alert.incident for alert in alerts}
    return [alert for alert in alerts if not routing.mute(latest[alert.incident.id])]


def _serve(context: Context, name: str, waiting: int, send: Sender) -> Delivery:
    channel = context.config.channels[name]
    lease = channel_lease(context, name)
    try:
        if obstacle := channel.unset or lease.take():
            return Delivery(name, 0, waiting, obstacle)
        # Read again under the lease: the last holder may have sent what we saw.
        routing = context.routing()
        pending = _unmuted(context.state.incidents.pending(name), routing)
        if not pending:
            return Delivery(name, 0, 0)
        body, told = _message(channel, pending, Pointers(context.config.status_url, routing.owners))
        refusal = send(channel.url.get_secret_value(), body)
        lease.record(refusal)
        if refusal:
            return Delivery(name, 0, len(pending), refusal.error)
        _mark(context, name, told)
        return Delivery(name, len(told), len(pending) - len(told))
    finally:
        lease.release()


def _message(channel: ChannelConfig, pending: list[Alert], pointers: Pointers) -> tuple[bytes, list[Alert]]:
    """The body, and the alerts that it tells of."""
    if channel.type == "teams":
        return encoded(teams_message(pending, pointers, include_keys=channel.include_keys)), pending
    news = gather(pending)
    message = webhook_message(news, pointers, include_keys=channel.include_keys)
    return encoded(message), [alert for item in news[: len(message["alerts"])] for alert in item.alerts]


def _mark(context: Context, channel: str, told: list[Alert]) -> None:
    by_subject: dict[Subject, set[str]] = defaultdict(set)
    for alert in told:
        by_subject[alert.incident.subject].add(alert.id)
    for subject, ids in by_subject.items():
        context.state.incidents.mark_delivered(subject, ids, channel)
