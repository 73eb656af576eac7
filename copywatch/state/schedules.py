"""What the service remembers: when each table was checked, and which check is on its way."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from copywatch.base.depth import Depth

# host.json's functionTimeout. By then the host has ended whoever took a lease.
LEASE = timedelta(minutes=30)
_CLOCK_SKEW = timedelta(minutes=5)


def lasts(until: datetime | None, now: datetime, longest: timedelta = LEASE) -> bool:
    """An end that lies further off than it can was set by a wrong clock, and holds nothing."""
    return until is not None and now < until <= now + longest + _CLOCK_SKEW


@dataclass(frozen=True)
class Ticket:
    """One check of one table, from the tick that found it due until its last step."""

    id: str
    depth: Depth
    issued_at: datetime
    sent_at: datetime
    last_success: datetime | None = None  # The latest run whose rows this check will see.
    copies: int = 1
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


@dataclass(frozen=True)
class Heartbeat:
    ticked_at: datetime | None = None
    ticked_before: datetime | None = None  # The tick before that one.
    polled_at: datetime | None = None
    checked_at: datetime | None = None  # By `copywatch check`, which must put off none of the timer's polls.


@dataclass(frozen=True)
class Slots:
    holders: dict[str, datetime] = field(default_factory=dict)  # Each until its lease ends.
