"""What the count check remembers between passes, and what it takes a day to be."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

DAY = timedelta(days=1)
_MOST_EARLY = timedelta(hours=4)
_SIGHTINGS_KEPT = 48  # About this many, spread over the time for which rows may wait.


@dataclass(frozen=True)
class CountSighting:
    at: datetime
    source: int
    destination: int
    reached: int | None = None  # The source's highest watermark that was not in the future.


@dataclass(frozen=True)
class CountMemory:
    had_rows: bool = False
    short_since: datetime | None = None  # Every check since has found the destination short.
    checked_at: datetime | None = None
    yesterday: datetime | None = None  # What was seen by this time was seen a day ago.
    watermark: str | None = None  # The column that the sightings speak of.
    sightings: tuple[CountSighting, ...] = ()  # Oldest first.

    def as_of(self, now: datetime, watermark: str | None) -> "CountMemory":
        if self.checked_at is None or self.checked_at > now or self.watermark != watermark:
            return CountMemory(self.had_rows, checked_at=now, yesterday=now - DAY, watermark=watermark)
        # The check nearest to a full day stands for it: a daily one may be early, an hourly one need not be.
        yesterday = now - DAY + min((now - self.checked_at) / 2, _MOST_EARLY)
        return replace(self, checked_at=now, yesterday=max(yesterday, self.yesterday or yesterday))

    def is_second_day(self, now: datetime) -> bool:
        since = self.short_since
        if since is None or self.yesterday is None or since > self.yesterday:
            return False
        return since.astimezone(UTC).date() != now.astimezone(UTC).date()

    def seen_by(self, at: datetime | None) -> CountSighting | None:
        return next((seen for seen in reversed(self.sightings) if at and seen.at <= at), None)

    def with_sighting(
        self, new: CountSighting, span: timedelta, needed: CountSighting | None
    ) -> "CountMemory":
        """Keeps the sightings of the last `span`, the one before them, and `needed` however old."""
        edge = self.seen_by(new.at - span)
        kept = [seen for seen in self.sightings if seen.at > new.at - span or seen in (edge, needed)]
        if not kept or new.at - kept[-1].at >= span / _SIGHTINGS_KEPT:
            kept.append(new)
        return replace(self, sightings=tuple(kept))
