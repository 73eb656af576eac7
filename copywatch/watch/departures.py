"""Closes the incidents of what has left the config, and says so."""

from collections.abc import Iterator
from datetime import timedelta

from checks.findings import Event, Finding, Verdict
from checks.incidents import Incident, Observation, Resolution, Scope, Subject
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.runs.polling import named_sources
from copywatch.state.retention import ROSTER_KEPT, Roster

_RENEWED = timedelta(days=1)


def close_departed(context: Context) -> None:
    """Configs can share a store, so each closes only what it once named and no other names now."""
    rosters, identity, now = context.state.rosters, context.config.identity, context.now
    named = frozenset(subject.key for subject in _subjects(context.config))
    roster = rosters.get(identity)
    if roster is None or roster.named != named or abs(now - roster.at) >= _RENEWED:
        # Kept for a while: a check that was under way may yet open an incident.
        left = (roster.left | dict.fromkeys(roster.named, now)) if roster else {}
        left = {key: at for key, at in left.items() if key not in named and now - at <= ROSTER_KEPT}
        rosters.put(identity, roster := Roster(now, named, left))
    if not roster.left:
        return
    others = (other.named for _, other in rosters.items() if now - other.at <= ROSTER_KEPT)
    gone = set(roster.left).difference(*others)
    for incident in context.state.incidents.open():
        if findings := _unwatched(incident, gone):
            rest = len(findings) < len(incident.problems)
            tables = dict.fromkeys(finding.table for finding in findings if rest)
            events = tuple(Event(now, f"{table} left the config.") for table in tables)
            seen = Observation(
                incident.subject, Verdict(), events=events, resolution=Resolution.REMOVED, mends=findings
            )
            context.observe(seen)


def _subjects(config: Config) -> Iterator[Subject]:
    connections = [name for name, _ in named_sources(config.runs)]
    for job in config.jobs:
        yield Subject(Scope.JOB, job.name)
        yield from (Subject(Scope.TABLE, job.name, table.name) for table in job.tables)
        connections += (name for name in (job.source, job.destination) if name and job.tables)
    yield from (Subject(Scope.CONNECTION, connection=name) for name in connections)


def _unwatched(incident: Incident, gone: set[str]) -> tuple[Finding, ...]:
    subject, findings = incident.subject, tuple(problem.finding for problem in incident.problems)
    owner = subject if subject.scope is Scope.CONNECTION else Subject(Scope.JOB, subject.job)
    if owner.key in gone:
        return findings
    # While the job stays, its runs are judged whichever tables they name.
    departed = tuple(f for f in findings if not f.run_id and Subject(Scope.TABLE, f.job, f.table).key in gone)
    return findings if departed and subject.scope is Scope.TABLE else departed
