"""The channel for each `type` in the config."""

from collections.abc import Callable
from typing import Any

from copywatch.alerts.channels.apprise import Apprise
from copywatch.alerts.channels.pagerduty import PagerDuty
from copywatch.alerts.channels.protocol import Channel
from copywatch.alerts.channels.webhooks import Teams, Webhook
from copywatch.alerts.transport import Sender, post
from copywatch.config.services import ChannelConfig

_TYPES: dict[str, Callable[[Any, Sender], Channel]] = {
    "teams": Teams,
    "webhook": Webhook,
    "pagerduty": PagerDuty,
    "apprise": lambda settings, _: Apprise(settings),
}


def open_channel(settings: ChannelConfig, send: Sender = post) -> Channel:
    return _TYPES[settings.type](settings, send)
