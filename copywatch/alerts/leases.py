"""Whose turn it is to send on a channel, and whether the channel can take more. Shared through the store."""

from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from checks.wording import moment
from copywatch.alerts.transport import Refusal
from copywatch.base.result import BEING_SENT
from copywatch.state.catalogue import State
from copywatch.state.channels import ChannelState

LEASE = timedelta(minutes=2)

# A pass keeps the time at which it began, so a live lease can lie ahead of it by as long as a pass lasts.
# One that lies further ahead was stamped under another --now.
_LONGEST_PASS = timedelta(minutes=30)
_WINDOW = timedelta(minutes=5)
_SHORTEST_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=1)


class ChannelLease:
    """One worker's attempt at one channel: `take`, perhaps `record`, and always `release`."""

    def __init__(self, state: State, channel: str, now: datetime, most_posts: int | None) -> None:
        self._states = state.channels
        self._channel = channel
        self._now = now
        self._most_posts = most_posts
        self._holder = uuid4().hex
        self._sent: tuple[datetime, ...] = ()
        self._paused_until: datetime | None = None

    def take(self) -> str | None:
        """None once the lease is ours, or else the reason to wait."""

        def taken(state: ChannelState | None) -> ChannelState:
            state = state or ChannelState()
            return (
                state if self._obstacle(state) else replace(state, holder=self._holder, leased_at=self._now)
            )

        return self._obstacle(self._states.update(self._channel, taken) or ChannelState())

    def record(self, refusal: Refusal | None) -> None:
        if refusal is None:
            self._sent = (self._now,) if self._most_posts else ()
        elif refusal.retry_after > _SHORTEST_PAUSE:
            self._paused_until = self._now + min(refusal.retry_after, _LONGEST_PAUSE)

    def release(self) -> None:
        def released(state: ChannelState | None) -> ChannelState | None:
            if state is None or state.holder != self._holder:
                return state
            return ChannelState(sent_at=self._recent(state) + self._sent, paused_until=self._paused_until)

        self._states.update(self._channel, released)

    def _obstacle(self, state: ChannelState) -> str | None:
        if state.holder == self._holder:
            return None
        if state.leased_at and -_LONGEST_PASS < self._now - state.leased_at < LEASE:
            return BEING_SENT
        if state.paused_until and timedelta() < state.paused_until - self._now <= _LONGEST_PAUSE:
            return f"The webhook asked for a pause until {moment(state.paused_until)}."
        if self._most_posts and len(self._recent(state)) >= self._most_posts:
            return "Another card now could pass Teams' limit of 25 posts in 5 minutes."
        return None

    def _recent(self, state: ChannelState) -> tuple[datetime, ...]:
        return tuple(at for at in state.sent_at if abs(self._now - at) < _WINDOW)
