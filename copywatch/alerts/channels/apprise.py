"""Slack, email and the rest, through Apprise. Its logs and errors quote the URL, so none is passed on."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from copywatch.alerts.cards import text_message, trial_card, unwrapped
from copywatch.alerts.channels.protocol import Channel, IsMuted, Message
from copywatch.alerts.digest import DailyDigest
from copywatch.alerts.digest_messages import digest_card
from copywatch.alerts.elements import JOINER
from copywatch.alerts.news import Pointers, gather
from copywatch.alerts.transport import ANSWER_SECONDS, Refusal, unlogged
from copywatch.base.deadlines import NoAnswer, within
from copywatch.base.trials import Level, TrialResult
from copywatch.config.services import AppriseConfig
from copywatch.state.cases import Alert

if TYPE_CHECKING:
    from apprise import NotifyBase

_BAD_URL = "Apprise cannot use this channel's `url`. Write one URL, as https://appriseit.com/services/ shows."
# Apprise escapes for each format, but chat services find mentions and links even in plain text.
_ACTIVE = re.compile(r"(?<!\w)@(?=\w)|<(?=[@!#]|users/)|\](?=\()")


class Apprise(Channel):
    def __init__(self, settings: AppriseConfig) -> None:
        self._settings = settings

    def threads(self, pending: list[Alert], pointers: Pointers, is_muted: IsMuted) -> list[list[Message]]:
        write = partial(text_message, pending, pointers, include_keys=self._settings.include_keys)
        first = gather(pending)[0]
        tone = (
            "info"
            if first.reason.closes
            else "failure"
            if first.incident.severity == "failing"
            else "warning"
        )
        return [[Message(partial(self._send, write, tone), pending)]]

    def send_digest(self, digest: DailyDigest) -> Refusal | None:
        text = unwrapped(digest_card(digest), digest.status_url)
        return self._send(lambda _: (f"copywatch: daily digest, {digest.day}", text))

    def send_trial(self, now: datetime) -> Refusal | None:
        return self._send(lambda _: ("copywatch: a test", unwrapped(trial_card(now))))

    def examine(self, subject: str) -> Iterator[TrialResult]:
        if self._service() is None:
            yield TrialResult(Level.FAILED, subject, _BAD_URL)

    def _send(self, write: Callable[[int], tuple[str, str]], tone: str = "info") -> Refusal | None:
        """`write` gives the title and the text, for a service that takes so many characters."""
        if (service := self._service()) is None:
            return Refusal(_BAD_URL)
        title, text = write(service.body_maxlen)
        text = _ACTIVE.sub(lambda match: match[0] + JOINER, text)
        try:
            if within(ANSWER_SECONDS, partial(_notify, service, title, text, tone)):
                return None
        except NoAnswer:
            return Refusal(f"{service.service_name} did not answer in time.")
        return Refusal(
            f"Apprise could not send to {service.service_name}. Check the URL and the network. "
            "`apprise -vv -b test URL` shows the cause."
        )

    def _service(self) -> "NotifyBase | None":
        import apprise

        # In this thread, where logging is silenced. A followed redirect turns into a GET, which tells nobody.
        asset = apprise.AppriseAsset(async_mode=False, interpret_emojis=False, http_redirects=False)
        with unlogged():
            try:
                service = apprise.Apprise.instantiate(self._settings.url.get_secret_value(), asset)
            except Exception:  # Each service parses its own URLs, and may raise anything.
                return None
        if service is not None:
            service.optional = False  # Or a failure would pass for success.
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Too long would be refused for ever.
                service.overflow_mode = apprise.OverflowMode.TRUNCATE
        return service


def _notify(service: "NotifyBase", title: str, text: str, tone: str) -> bool:
    import apprise

    with unlogged():
        return bool(apprise.Apprise(service).notify(text, title, tone, body_format=apprise.NotifyFormat.TEXT))
