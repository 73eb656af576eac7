"""Teams and the plain webhook: one post for all the news."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from urllib.parse import urlsplit

from copywatch.alerts.cards import teams_message, trial_card
from copywatch.alerts.channels.protocol import Channel, IsMuted, Message
from copywatch.alerts.digest import DailyDigest
from copywatch.alerts.digest_messages import digest_card, digest_json
from copywatch.alerts.elements import encoded
from copywatch.alerts.news import Pointers, gather
from copywatch.alerts.transport import Refusal, Sender
from copywatch.alerts.webhook import webhook_message
from copywatch.base.trials import Level, TrialResult
from copywatch.config.services import TeamsConfig, WebhookConfig
from copywatch.state.cases import Alert

_CONNECTOR_HOSTS = (".webhook.office.com", ".outlook.office.com", ".outlook.office365.com")


class _Posted(Channel):
    def __init__(self, settings: TeamsConfig | WebhookConfig, send: Sender) -> None:
        self._settings = settings
        self._send = send

    def examine(self, subject: str) -> Iterator[TrialResult]:
        if f".{urlsplit(self._settings.url.get_secret_value()).hostname}".endswith(_CONNECTOR_HOSTS):
            text = "Its URL is that of an Office 365 connector, which Microsoft has deprecated."
            advice = "In Teams, create a workflow that posts when a webhook request arrives, and use its URL."
            yield TrialResult(Level.WARNING, subject, text, advice)

    def _post(self, body: object) -> Refusal | None:
        return self._send(self._settings.url.get_secret_value(), encoded(body))


class Teams(_Posted):
    shared_posts = 24  # Teams takes 25 from one connection, which several workflows may share.
    trial_accepted = (
        "The test card was accepted.",
        "Teams accepts before it posts. If no card shows, look at the workflow's run history.",
    )

    def threads(self, pending: list[Alert], pointers: Pointers, is_muted: IsMuted) -> list[list[Message]]:
        card = teams_message(pending, pointers, include_keys=self._settings.include_keys)
        return [[Message(partial(self._post, card), pending)]]

    def send_digest(self, digest: DailyDigest) -> Refusal | None:
        return self._post(digest_card(digest))

    def send_trial(self, now: datetime) -> Refusal | None:
        return self._post(trial_card(now))


class Webhook(_Posted):
    def threads(self, pending: list[Alert], pointers: Pointers, is_muted: IsMuted) -> list[list[Message]]:
        news = gather(pending)
        body = webhook_message(news, pointers, include_keys=self._settings.include_keys)
        told = [alert for item in news[: len(body["alerts"])] for alert in item.alerts]
        return [[Message(partial(self._post, body), told)]]

    def send_digest(self, digest: DailyDigest) -> Refusal | None:
        return self._post(digest_json(digest))

    def send_trial(self, now: datetime) -> Refusal | None:
        return self._post(webhook_message([]) | {"test": True})
