"""One cause, one incident: how verdicts open, worsen and close incidents, and when that is worth a card."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from hashlib import sha256

from checks.findings import Event, Finding, Kind, Severity, Verdict, worst
from checks.wording import moment

TIMELINE_LENGTH = 50
PROBLEMS_KEPT = 50
# A loss has grown much at ten times the rows that were last told, and a hundred more.
_GROWTH, _LEAST_GROWTH = 10, 100
_CLOCK_SKEW = timedelta(seconds=30)
LOSSES = frozenset(
    {
        Kind.ROWS_MISSING,
        Kind.ROWS_STALE,
        Kind.ROWS_DUPLICATED,
        Kind.ROWS_EXTRA,
        Kind.ROWS_SKIPPED,
        Kind.VALUES_ALTERED,
        Kind.COUNT_GAP,
    }
)
_KIND_ORDER = {kind: place for place, kind in enumerate(Kind)}


class Scope(StrEnum):
    CONNECTION = "connection"
    JOB = "job"  # Retries, failures, and the staleness that a failure explains.
    TABLE = "table"  # Everything else; `table` is None where a run names no table.


@dataclass(frozen=True)
class Subject:
    """What an incident is about. A subject has at most one incident at a time."""

    scope: Scope
    job: str | None = None
    table: str | None = None
    connection: str | None = None

    @property
    def key(self) -> str:
        return repr((self.scope.value, self.job, self.table, self.connection))

    @property
    def title(self) -> str:
        if self.scope is Scope.CONNECTION:
            return f"connection {self.connection}"
        return f"{self.job} / {self.table}" if self.table else f"{self.job}"


@dataclass(frozen=True)
class Problem:
    """The latest finding of one kind that still holds."""

    finding: Finding
    first_seen: datetime
    last_seen: datetime
    told_count: int | None = None  # Where the count has moved since the timeline last gave it.

    @property
    def count_told(self) -> int:
        return self.told_count or self.finding.count or 0

    @property
    def since(self) -> datetime:
        """A finding about a run names the latest of its kind, which need not be the first."""
        own = self.finding.since or self.first_seen
        return min(own, self.first_seen) if self.finding.run_id else own


class Resolution(StrEnum):
    """How an incident closed."""

    MENDED = "mended"
    ACCEPTED = "accepted"
    EXPIRED = "expired"
    REMOVED = "removed"  # What it is about left the config.


# A closed timeline's last line. Stored incidents that have no `resolution` are known by it.
_ENDINGS = {
    Resolution.MENDED: "Recovered.",
    Resolution.ACCEPTED: "Accepted as it stands, with no repair.",
    Resolution.EXPIRED: "Expired.",
    Resolution.REMOVED: "Removed from the config, so no longer watched. No repair was seen.",
}


@dataclass(frozen=True, kw_only=True)
class Incident:
    id: str
    subject: Subject
    opened_at: datetime
    severity: Severity
    kinds: tuple[Kind, ...]  # Every kind gathered, mended ones too.
    problems: tuple[Problem, ...]  # Worst first. A resolved incident keeps its last ones.
    timeline: tuple[Event, ...]
    resolved_at: datetime | None = None
    acknowledged_at: datetime | None = None
    muted_until: datetime | None = None
    resolution: Resolution | None = None
    worst_count: int | None = None  # The most rows that one of its findings counted.
    tables: tuple[str, ...] = ()  # Every table that its findings have named.
    declared: bool = False  # Some of its rows were let go unrepaired, so it cannot end as recovered.

    def __post_init__(self) -> None:
        findings = [problem.finding for problem in self.problems]
        counts = (self.worst_count, *(f.count for f in findings if f.kind in LOSSES))
        object.__setattr__(self, "worst_count", max(filter(None, counts), default=None))
        tables = dict.fromkeys((*self.tables, *(f.table for f in findings if f.table)))
        object.__setattr__(self, "tables", tuple(tables))
        if self.resolved_at and self.resolution is None:
            lines = {event.text for event in self.timeline}
            how = next((how for how, line in _ENDINGS.items() if line in lines), Resolution.MENDED)
            object.__setattr__(self, "resolution", how)

    @property
    def worst_severity(self) -> Severity:
        return worst((self.severity, *(event.severity for event in self.timeline if event.severity)))

    @property
    def state(self) -> str:
        if self.resolved_at:
            return "resolved"
        return "muted" if self.muted_until else "acknowledged" if self.acknowledged_at else "open"

    @property
    def since(self) -> datetime:
        """When its worst problem began, however long a lesser one has kept the incident open."""
        return self.problems[0].since


class Reason(StrEnum):
    """Why a card goes out."""

    OPENED = "opened"
    WORSE = "worse"
    RECOVERED = "recovered"
    REMOVED = "removed"
    # Worth no card, but a pager's alert must follow.
    ACKNOWLEDGED = "acknowledged"
    CLOSED = "closed"

    @property
    def closes(self) -> bool:
        return self is Reason.CLOSED or self in _CLOSING_CARDS.values()

    @property
    def for_pagers_only(self) -> bool:
        return self in (Reason.ACKNOWLEDGED, Reason.CLOSED)


_CLOSING_CARDS = {Resolution.MENDED: Reason.RECOVERED, Resolution.REMOVED: Reason.REMOVED}


@dataclass(frozen=True)
class Observation:
    """A verdict, addressed to a subject."""

    subject: Subject
    verdict: Verdict
    table: str | None = None  # In a job's incident: close only this table's problems.
    events: tuple[Event, ...] = ()  # Context for the timeline, such as the run that succeeded.
    resolution: Resolution = Resolution.MENDED  # If this closes the incident.
    ending: str = ""  # The timeline's last line, where there is more to say than the resolution.
    mends: tuple[Finding, ...] = ()  # Closes exactly these, so never one that another writer has just added.


@dataclass(frozen=True)
class Change:
    incident: Incident | None
    reason: Reason | None = None


def advance(incident: Incident | None, seen: Observation, now: datetime) -> Change:
    """The subject's incident after an observation. Repeating an observation changes nothing more."""
    before = {_slot(p.finding): p for p in incident.problems} if incident else {}
    found = _news(seen.verdict.findings, before, now)
    kept = {slot: p for slot, p in before.items() if slot not in found and not _mended(p, seen, now)}
    problems = _bounded((found | kept).values())
    found = {slot: p for slot, p in found.items() if p in problems}
    events = [*seen.events, *(_event(p) for slot, p in found.items() if _differs(p, before.get(slot)))]
    if incident is None:
        if not problems:
            return Change(None)
        identity = sha256(f"{seen.subject.key}{now.isoformat()}{problems[0].finding.run_id}".encode())
        blank = Incident(
            id=identity.hexdigest()[:8],
            subject=seen.subject,
            opened_at=now,
            severity=Severity.NOTE,
            kinds=(),
            problems=(),
            timeline=(),
        )
        return Change(_holding(blank, problems, events), Reason.OPENED)
    if not problems:
        is_partial = incident.declared and seen.resolution is Resolution.MENDED
        how = Resolution.ACCEPTED if seen.verdict.declared or is_partial else seen.resolution
        timeline = _extended(incident.timeline, [*events, Event(now, seen.ending or _ENDINGS[how])])
        resolved = replace(incident, resolved_at=now, resolution=how, timeline=timeline)
        return Change(resolved, _CLOSING_CARDS.get(how))
    mended = {p.finding.kind for p in before.values()} - {p.finding.kind for p in problems}
    if seen.resolution is not Resolution.REMOVED:
        events += [Event(now, f"No more {kind}.", kind) for kind in sorted(mended)]
    after = replace(_holding(incident, problems, events), declared=incident.declared or seen.verdict.declared)
    if is_worse(after, incident):
        return Change(replace(after, acknowledged_at=None), Reason.WORSE)
    return Change(after)


def rewound(incident: Incident, now: datetime, present: datetime) -> Incident:
    """Sightings that lie in the future count as made now, so that they keep no problem open.

    It may be this clock that is wrong. So a beginning moves only if it was seen at that one moment alone.
    """
    future = present + _CLOCK_SKEW
    if all(problem.last_seen <= future for problem in incident.problems):
        return incident
    latest = max(problem.last_seen for problem in incident.problems)

    def moved(at: datetime) -> datetime:
        return now if at == latest else at

    problems = (
        replace(p, first_seen=moved(p.first_seen), last_seen=now) if p.last_seen > future else p
        for p in incident.problems
    )
    return replace(
        incident,
        opened_at=moved(incident.opened_at),
        problems=tuple(problems),
        timeline=_extended((), (replace(event, at=moved(event.at)) for event in incident.timeline)),
    )


def is_worse(after: Incident, before: Incident) -> bool:
    if after.severity.rank > before.severity.rank or _failing(after) - _failing(before):
        return True
    known = {_slot(problem.finding): problem for problem in before.problems}
    return any(_has_grown(problem.finding, known.get(_slot(problem.finding))) for problem in after.problems)


def _has_grown(finding: Finding, known: Problem | None) -> bool:
    if known is None or finding.kind not in LOSSES or finding.severity is not Severity.FAILING:
        return False
    told = known.count_told
    return bool(told) and (finding.count or 0) >= max(told * _GROWTH, told + _LEAST_GROWTH)


def acknowledged(incident: Incident, now: datetime, by: str = "") -> Incident:
    if incident.acknowledged_at:
        return incident
    return replace(noting(incident, now, f"Acknowledged{_by(by)}."), acknowledged_at=now)


def muted(incident: Incident, until: datetime, reason: str, now: datetime, by: str = "") -> Incident:
    if incident.muted_until == until:
        return incident
    return replace(
        noting(incident, now, f"Muted{_by(by)} until {moment(until)}: {reason}"), muted_until=until
    )


def unmuted(incident: Incident, now: datetime, *, lifted_by: str | None = None) -> Incident:
    until = incident.muted_until
    if until is None:
        return incident
    early = "No mute covers all of it now." if lifted_by is None else f"The mute was lifted{_by(lifted_by)}."
    text = "The mute ended." if until <= now else early
    return replace(noting(incident, min(until, now), text), muted_until=None)


def _by(name: str) -> str:
    return f" by {name}" if name else ""


def noting(incident: Incident, at: datetime, text: str) -> Incident:
    return replace(incident, timeline=_extended(incident.timeline, [Event(at, text)]))


_Slot = tuple[Kind, str | None, str | None, bool]


def _slot(finding: Finding) -> _Slot:
    return finding.kind, finding.table, finding.column, finding.run_id is None


def _news(findings: Iterable[Finding], before: dict[_Slot, Problem], now: datetime) -> dict[_Slot, Problem]:
    """The worst finding for each slot, and of equals the last. Notes open no incident."""
    found = {}
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        if finding.severity is not Severity.NOTE:
            known = before.get(_slot(finding))
            first_seen = known.first_seen if known and known.finding.severity is finding.severity else now
            # It never falls, so a count that swings tells of its growth once.
            told = known.count_told if known and not _has_grown(finding, known) else 0
            moved = told if told and told != finding.count else None
            found[_slot(finding)] = Problem(finding, first_seen, now, moved)
    return found


def _mended(problem: Problem, seen: Observation, now: datetime) -> bool:
    finding, verdict = problem.finding, seen.verdict
    if finding in seen.mends:
        return True
    if seen.table is not None and finding.table != seen.table:
        return False
    if finding.kind is Kind.ROWS_SKIPPED and verdict.whole_until and problem.last_seen < verdict.whole_until:
        return True
    return verdict.clears(finding) and problem.last_seen <= now


def _bounded(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Worst first. Each kind keeps a place, so that many columns of one kind cannot hide another."""
    ranked = sorted(problems, key=_worst_first)
    if len(ranked) <= PROBLEMS_KEPT:
        return tuple(ranked)
    leaders = {p.finding.kind: p for p in reversed(ranked)}
    ranked.sort(key=lambda p: p is not leaders[p.finding.kind])
    return tuple(sorted(ranked[:PROBLEMS_KEPT], key=_worst_first))


def _worst_first(problem: Problem) -> tuple[int, int]:
    return -problem.finding.severity.rank, _KIND_ORDER[problem.finding.kind]


def _differs(problem: Problem, known: Problem | None) -> bool:
    """A count earns a line only by growing much, or a long timeline would hold nothing else."""
    new = problem.finding
    if known is None or _has_grown(new, known):
        return True
    return (new.severity, new.run_id) != (known.finding.severity, known.finding.run_id)


def _event(problem: Problem) -> Event:
    finding = problem.finding
    at = finding.since if finding.run_id and finding.since else problem.last_seen
    return Event(at, finding.summary, finding.kind, finding.severity, finding.run_id)


def _extended(timeline: tuple[Event, ...], events: Iterable[Event]) -> tuple[Event, ...]:
    merged = sorted(dict.fromkeys((*timeline, *events)), key=lambda event: event.at)
    # How it began matters as much as how it stands.
    return tuple(merged[:5] + merged[5:][5 - TIMELINE_LENGTH :])


def _holding(incident: Incident, problems: tuple[Problem, ...], events: Iterable[Event]) -> Incident:
    return replace(
        incident,
        severity=worst(p.finding.severity for p in problems),
        kinds=tuple(dict.fromkeys((*incident.kinds, *(p.finding.kind for p in problems)))),
        problems=problems,
        timeline=_extended(incident.timeline, events),
    )


def _failing(incident: Incident) -> set[Kind]:
    return {p.finding.kind for p in incident.problems if p.finding.severity is Severity.FAILING}
