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
    older: int = 0  # The destination's further rows, from before the source's oldest.
    passed: int | None = None  # The watermark that the destination had passed.
    short: int = 0  # The shortfall that was proved.
    edge: int | None = None  # Where the window began.


@dataclass(frozen=True)
class Debt:
    """A proved shortfall, and the destination's counts at the time."""

    rows: int
    kept: int
    older: int
    span: tuple[int | None, int | None] | None  # The watermarks among which the rows are missing.
    within: int


@dataclass(frozen=True)
class CountMemory:
    had_rows: bool = False
    short_since: datetime | None = None  # Every check since has found the destination short.
    checked_at: datetime | None = None
    yesterday: datetime | None = None  # What was seen by this time was seen a day ago.
    watermark: str | None = None  # The column that the sightings speak of.
    sightings: tuple[CountSighting, ...] = ()  # Oldest first.
    latest: CountSighting | None = None  # The last look's, which `sightings` may have had no room for.
    line: int | None = None  # The watermark up to which a look has judged.
    ended_run: str | None = None  # The latest run at the last look, if it had ended.
    scope: str = ""  # The `window` and `deleted_column` that the rest speaks of.
    debt: Debt | None = None

    def as_of(self, now: datetime, watermark: str | None, scope: str) -> "CountMemory":
        """Without what was seen under other settings, or by a clock that ran ahead. A debt outlives both."""
        since = self.short_since and min(self.short_since, now)
        debt = self.debt if since else None
        if self.checked_at is None or self.scope != scope:
            return CountMemory(self.had_rows, since, now, now - DAY, watermark, scope=scope)
        if self.watermark != watermark:
            debt = debt and replace(debt, span=None)
            return CountMemory(self.had_rows, since, now, now - DAY, watermark, scope=scope, debt=debt)
        if self.checked_at > now:
            past = tuple(seen for seen in self.sightings if seen.at <= now)
            latest = past[-1] if past else None
            return CountMemory(
                self.had_rows, since, now, now - DAY, watermark, past, latest, scope=scope, debt=debt
            )
        # The check nearest to a full day stands for it: a daily one may be early, an hourly one need not be.
        yesterday = now - DAY + min((now - self.checked_at) / 2, _MOST_EARLY)
        return replace(self, debt=debt, checked_at=now, yesterday=max(yesterday, self.yesterday or yesterday))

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
        return replace(self, sightings=tuple(kept), latest=new)
