"""What is kept about each channel."""

from dataclasses import dataclass
from datetime import date, datetime


@dataclass(frozen=True)
class ChannelState:
    holder: str | None = None
    leased_at: datetime | None = None
    sent_at: tuple[datetime, ...] = ()
    paused_until: datetime | None = None


@dataclass(frozen=True)
class DigestSent:
    day: date
