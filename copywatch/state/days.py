"""A table's daily record: one document, with a short line for each day, parsed only when it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from copywatch.base.standing import Contract, Standing

KEPT = timedelta(days=400)
DAY = timedelta(days=1)
_CLOCK_SKEW = timedelta(hours=2)  # Also by how much a long check's time can lag a later one's.
_FIRST_LEAP = timedelta(days=3)


class Line(NamedTuple):
    """One day in UTC. Times are Unix seconds, and spans are seconds."""

    standing: str = ""  # The worst that a check found.
    contract: str = ""  # Likewise.
    met: int = 0
    broken: int = 0
    first_as_of: int | None = None
    last_as_of: int | None = None
    rows: int | None = None  # In the largest comparison.
    source_ms: int = 0
    destination_ms: int = 0

    @classmethod
    def parse(cls, text: str | None) -> "Line":
        if text is None:
            return cls()
        standing, contract, *numbers = text.split(",")
        return cls._make((standing, contract, *[int(number) if number else None for number in numbers]))

    def __str__(self) -> str:
        return ",".join("" if value is None else str(value) for value in self)


@dataclass(frozen=True)
class Span:
    """A time for which the contract is known to be met, or broken."""

    is_met: bool
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Spent:
    """What a table's checks have cost each side so far on one day, in seconds."""

    day: date
    source: float = 0.0
    destination: float = 0.0


@dataclass(frozen=True)
class Sighting:
    """What one check has to add."""

    at: datetime
    standing: Standing | None = None  # None where it could not tell, though nothing failed.
    whole_as_of: datetime | None = None
    rows: int | None = None
    contract: Contract | None = None
    span: Span | None = None
    within: timedelta | None = None  # The contract's term. None where the table has no contract.
    spent: tuple[Spent, ...] = ()


@dataclass(frozen=True)
class Leap:
    """How the record stood before a gap between checks, in case a wrong clock made the gap."""

    landed: datetime
    at: datetime | None = None  # None before the first check.
    line: str | None = None
    span: Span | None = None

    @property
    def length(self) -> timedelta:
        return self.landed - self.at if self.at else _FIRST_LEAP


@dataclass(frozen=True)
class Days:
    at: datetime | None = None  # The last check that changed anything. The lines hold contract time up to it.
    span: Span | None = None  # What that check knew of the time after it.
    leap: Leap | None = None
    # By ISO day. They come last and the newest first, so that a recent period needs only the record's start.
    lines: dict[str, str] = field(default_factory=dict)

    def reaches_before(self, day: str) -> bool:
        """Whether these lines, though cut short, are all that there are from `day` on."""
        return bool(self.lines) and next(reversed(self.lines)) < min(day, next(iter(self.lines)))

    def lines_at(self, now: datetime) -> dict[str, str]:
        """With the time since the last check for which the contract could not have broken."""
        if not (self.at and self.span and self.span.is_met):
            return self.lines
        return _counted(self.lines, Span(True, self.at, min(self.span.end, now)))


def bytes_back_to(day: date, now: datetime) -> int:
    """About how much of a record's start holds its lines from `day` on."""
    return 400 + 80 * max((day_of(now) - day).days + 2, 2)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def day_of(at: datetime) -> date:
    return at.astimezone(UTC).date()


def with_sighting(stored: Days | None, seen: Sighting, present: datetime) -> Days | None:
    """`present` is the real time. The record comes back as it was if only time and cost have moved."""
    days = stored or Days()
    if days.at and seen.at < days.at - _CLOCK_SKEW:
        leap = days.leap
        if not (leap and (leap.at or seen.at) <= seen.at < leap.landed and present < leap.landed):
            return stored  # It is this clock that is wrong, or this check that was overtaken.
        days = _before(days, leap)
    today = day_of(seen.at).isoformat()
    line = _merged(Line.parse(days.lines.get(today)), seen)
    span = (seen.span or days.span) if seen.within else None
    if days is stored and str(line) == days.lines.get(today) and _says_the_same(span, days.span):
        return stored
    lines = days.lines | {today: str(line)}
    for known in _since_last(days, seen):
        lines = _counted(lines, known)
    for spent in seen.spent:
        if (day := spent.day.isoformat()) in lines:
            source, destination = round(spent.source * 1000), round(spent.destination * 1000)
            lines[day] = str(Line.parse(lines[day])._replace(source_ms=source, destination_ms=destination))
    leap = _leap(days, seen.at, present)
    oldest = (day_of((leap and leap.at) or seen.at) - KEPT).isoformat()
    lines = {day: lines[day] for day in sorted(lines, reverse=True) if day >= oldest}
    return Days(max(seen.at, days.at or seen.at), span, leap, lines)


def _says_the_same(span: Span | None, known: Span | None) -> bool:
    return span == known or bool(span and known and span.is_met and known.is_met and span.end == known.end)


def _merged(line: Line, seen: Sighting) -> Line:
    standings = (each for each in Standing if each in (line.standing, seen.standing))
    worst_first = (Contract.BROKEN, Contract.MET, Contract.UNKNOWN)
    contracts = (each for each in worst_first if each in (line.contract, seen.contract))
    as_of = int(seen.whole_as_of.timestamp()) if seen.whole_as_of else None
    times = [at for at in (line.first_as_of, line.last_as_of, as_of) if at is not None]
    return line._replace(
        standing=next(standings, ""),
        contract=next(contracts, Contract.UNKNOWN if seen.within else ""),
        first_as_of=min(times, default=None),
        last_as_of=max(times, default=None),
        rows=max((rows for rows in (line.rows, seen.rows) if rows is not None), default=None),
    )


def _since_last(days: Days, seen: Sighting) -> Iterator[Span]:
    """What is known of the contract between two checks. The rest of that time stays unknown."""
    start = days.at or midnight(day_of(seen.at))
    old, new = days.span, seen.span
    turn = min(max(new.start, start), seen.at) if new else seen.at
    if old and old.is_met:
        yield Span(True, start, min(old.end, turn))
    elif old and new and new.is_met and seen.within and turn - old.end <= seen.within:
        # A breach ends with a write. After a longer wait, the last write need not have been the first.
        yield Span(False, old.end, turn)
    if new:
        # A check that could not read the contract has left the time since the last sighting uncounted.
        goes_on = old and not old.is_met and not new.is_met
        yield Span(new.is_met, max(new.start, old.end) if old and goes_on else max(turn, start), seen.at)


def _counted(lines: dict[str, str], span: Span) -> dict[str, str]:
    lines = dict(lines)
    start, end = int(max(span.start, span.end - KEPT).timestamp()), int(span.end.timestamp())
    while start < end:
        stop = min(end, start - start % 86_400 + 86_400)
        day = datetime.fromtimestamp(start, UTC).date().isoformat()
        line, seconds = Line.parse(lines.get(day)), stop - start
        met, broken = (seconds, 0) if span.is_met else (0, seconds)
        lines[day] = str(line._replace(met=line.met + met, broken=line.broken + broken))
        start = stop
    return lines


def _leap(days: Days, now: datetime, present: datetime) -> Leap | None:
    """The gap that is most in doubt. One is believed once checks have gone on for as long again."""
    leap = days.leap
    if leap and now - leap.landed > (KEPT if present < leap.landed else min(leap.length, KEPT)):
        leap = None
    if days.at is None:
        return Leap(now)
    if now - days.at <= _CLOCK_SKEW or (leap and present < leap.landed):
        return leap
    if leap and now <= present and now - days.at < leap.length:
        return leap
    return Leap(now, days.at, days.lines.get(day_of(days.at).isoformat()), days.span)


def _before(days: Days, leap: Leap) -> Days:
    if leap.at is None:
        return Days()
    last = day_of(leap.at).isoformat()
    lines = {day: text for day, text in days.lines.items() if day < last}
    return replace(
        days, at=leap.at, lines=lines | {last: leap.line or str(Line())}, span=leap.span, leap=None
    )
