"""Sends the daily digest: once a day for each channel, however often it is called."""

import logging
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from copywatch.alerts.channels.registry import open_channel
from copywatch.alerts.digest import DailyDigest, digests
from copywatch.alerts.outbox import channel_lease
from copywatch.alerts.transport import Sender, post
from copywatch.base.result import Delivery
from copywatch.config.model import Config
from copywatch.config.schedule import DigestConfig
from copywatch.context import Context, open_context
from copywatch.state.channels import DigestSent

_log = logging.getLogger(__name__)

# A digest that is due late in the evening still gets a few tries after midnight.
_STILL_TRIED = timedelta(hours=6)


def send_digests(
    config: Config, now: datetime | None = None, send: Sender = post, *, at_once: bool = False
) -> tuple[Delivery, ...]:
    """One delivery for each channel, or none while no digest is due."""
    now = now or datetime.now(UTC)
    day = _due_day(config.digest, now, at_once=at_once) if config.digest else None
    if day is None or not config.digest_channels:
        return ()
    with open_context(config, now) as context:
        owed = [name for name in config.digest_channels if not _has_had(context, name, day)]
        drawn = digests(context, day) if owed else {}
        return tuple(
            _serve(context, name, drawn[name], send) if name in owed else Delivery(name, 0, 0)
            for name in config.digest_channels
        )


def _due_day(digest: DigestConfig, now: datetime, *, at_once: bool) -> date | None:
    local = now.astimezone(ZoneInfo(digest.timezone))
    if at_once or local.time() >= digest.at:
        return local.date()
    yesterday = local.date() - timedelta(days=1)
    was_due = datetime.combine(yesterday, digest.at, local.tzinfo).astimezone(UTC)
    return yesterday if now - was_due < _STILL_TRIED else None


def _has_had(context: Context, channel: str, day: date) -> bool:
    """A day that lies ahead was stamped under another --now, and must not stop the real ones."""
    sent = context.state.digests.get(channel)
    zone = ZoneInfo(context.config.digest.timezone) if context.config.digest else UTC
    return sent is not None and day <= sent.day <= context.now.astimezone(zone).date()


def _serve(context: Context, name: str, digest: DailyDigest, send: Sender) -> Delivery:
    settings = context.config.channels[name]
    channel = open_channel(settings, send)
    lease = channel_lease(context, name, channel)
    try:
        if obstacle := settings.unset or lease.take():
            return _postponed(name, obstacle)
        if _has_had(context, name, digest.day):  # The lease's last holder sent it.
            return Delivery(name, 0, 0)
        refusal = channel.send_digest(digest)
        lease.record(refusal)
        if refusal:
            return _postponed(name, refusal.error)
        context.state.digests.put(name, DigestSent(digest.day))
        return Delivery(name, 1, 0)
    finally:
        lease.release()


def _postponed(channel: str, why: str) -> Delivery:
    _log.warning("The digest for %s waits for the next try. %s", channel, why)
    return Delivery(channel, 0, 1, why)
