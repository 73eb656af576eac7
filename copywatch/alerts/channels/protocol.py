"""What the outbox, the digest and `doctor` need of a type of channel."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, Protocol

from checks.incidents import Incident
from copywatch.alerts.news import Pointers
from copywatch.alerts.transport import Refusal
from copywatch.base.trials import TrialResult
from copywatch.state.cases import Alert

if TYPE_CHECKING:
    from copywatch.alerts.digest import DailyDigest

IsMuted = Callable[[Incident], bool]


class Message(NamedTuple):
    send: Callable[[], Refusal | None]
    tells: Sequence[Alert]


class Channel(Protocol):
    """Each `send` tries once, within a deadline. None means accepted, and a refusal holds no secret."""

    shared_posts: int | None = None  # In 5 minutes, among all channels of the type.
    trial_accepted: tuple[str, str] = ("The test message was accepted.", "")  # And advice.

    def threads(self, pending: list[Alert], pointers: Pointers, is_muted: IsMuted) -> list[list[Message]]:
        """The most urgent first. A thread's messages must arrive in order."""

    def send_digest(self, digest: "DailyDigest") -> Refusal | None: ...

    def send_trial(self, now: datetime) -> Refusal | None: ...

    def despite_mute(self, alerts: list[Alert]) -> list[Alert]:
        """Those of a muted incident's alerts that do not wait."""
        return []

    def examine(self, subject: str) -> Iterable[TrialResult]:
        """What can be seen to be wrong without sending."""
        return ()
