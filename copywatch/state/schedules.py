"""What the service remembers: when each table was checked, and which check is on its way."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum

from copywatch.base.depth import Depth
from copywatch.engines.commits import LogPosition

# host.json's functionTimeout. By then the host has ended whoever took a lease.
LEASE = timedelta(minutes=30)
_CLOCK_SKEW = timedelta(minutes=5)


def lasts(until: datetime | None, now: datetime, longest: timedelta = LEASE) -> bool:
    """An end that lies further off than it can was set by a wrong clock, and holds nothing."""
    return until is not None and now < until <= now + longest + _CLOCK_SKEW


Seconds = dict[str, float]  # By connection.


class Account(StrEnum):
    """The part of a connection's budget that pays for a check."""

    DAILY = "daily"  # The comparisons that are never put off. Their share is set aside beforehand.
    LOOKS = "looks"  # After a run, or at a contract.
    DOUBTS = "doubts"  # Full comparisons that a sign, a suspicious run or an incident brought on.


@dataclass(frozen=True)
class Ticket:
    """One check of one table, from the tick that found it due until its last step."""

    id: str
    depth: Depth
    issued_at: datetime
    last_success: datetime | None = None  # The latest run whose rows this check will see.
    run_end: datetime | None = None  # The latest end of a run, successful or not, that it will see.
    is_news: bool = False  # A run or a commit brought it on.
    account: Account = Account.DAILY
    cost: Seconds = field(default_factory=dict)
    errors: int = 0  # Tries that ended in one.
    done: tuple[str, ...] = ()  # Steps.
    worked: timedelta = timedelta()
    holder: str | None = None
    held_until: datetime | None = None
    deaths: int = 0  # Holders in a row that never came back.
    severed: bool = False  # A connection answered, and then broke.

    def is_held(self, now: datetime) -> bool:
        return lasts(self.held_until, now)

    def released(self) -> "Ticket":
        return replace(self, holder=None, held_until=None)


@dataclass(frozen=True)
class TableSchedule:
    ticket: Ticket | None = None
    # When the last whole check of each depth, by its name, was issued. So queueing shifts no cadence.
    checked: dict[str, datetime] = field(default_factory=dict)
    tried_at: datetime | None = None  # The same for any check, whole or not.
    touched_at: datetime | None = None  # When a worker last began or ended.
    last_success: datetime | None = None  # The latest run that a full check has seen.
    took: timedelta = timedelta()  # The last full check.
    rests_until: datetime | None = None  # No rows are compared before this.
    called_outage: bool = False  # Its last check opened a connection's incident.
    look_again_at: datetime | None = None  # From the table's state, which the planner does not read.
    terms: str | None = None  # A digest of the config under which it was last checked in full.
    owes_comparison: bool = False  # A sign asked for a full one, and the budget did not allow it.
    doubted_at: datetime | None = None  # When the account of doubts last paid for one.
    costs: dict[str, Seconds] = field(default_factory=dict)  # Of the last whole check of each depth.
    run_end: datetime | None = None  # The latest that a check of its rows has seen,
    position: LogPosition | None = None  # and where the destination's log then stood.
    listing: LogPosition | None = None  # The source's files then, if they come and go.
    news_at: datetime | None = None  # When a run or a commit last brought on a check,
    news_gap: timedelta = timedelta(hours=1)  # and how long that was after the one before.
    contract_at: datetime | None = None  # When its contract needs a look, though nothing runs.
    contract_terms: str | None = None  # A digest of the config under which that was worked out.

    def cost(self, depth: Depth, connection: str) -> float:
        """The seconds that such a check is expected to take there."""
        unmeasured = self.took.total_seconds() if depth is Depth.FULL else 0.0
        return self.costs.get(depth.name, {}).get(connection, unmeasured)


@dataclass(frozen=True)
class Heartbeat:
    ticked_at: datetime | None = None
    ticked_before: datetime | None = None  # The tick before that one.
    caught_up_at: datetime | None = None  # The last tick that found every earlier check done.
    polled_at: datetime | None = None
    checked_at: datetime | None = None  # By `copywatch check`, which must put off none of the timer's polls.


@dataclass(frozen=True)
class Promise:
    """A slot that is kept for a message on its way."""

    at: datetime
    source: str | None
    destination: str | None


@dataclass(frozen=True)
class Slots:
    holders: dict[str, datetime] = field(default_factory=dict)  # Each until its lease ends.
    promised: dict[str, Promise] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    """The seconds that checks took on a connection, by account and by the hour since 1970."""

    hours: dict[Account, dict[int, float]] = field(default_factory=dict)

    def spent(self, account: Account, now: datetime) -> float:
        """In the last 24 hours."""
        return sum(self._last_day(account, now).values())

    def plus(self, account: Account, seconds: float, now: datetime) -> "Usage":
        hours, hour = self._last_day(account, now), int(now.timestamp()) // 3600
        return Usage(self.hours | {account: hours | {hour: hours.get(hour, 0.0) + seconds}})

    def _last_day(self, account: Account, now: datetime) -> dict[int, float]:
        hour = int(now.timestamp()) // 3600
        return {at: seconds for at, seconds in self.hours.get(account, {}).items() if -1 <= hour - at <= 24}
