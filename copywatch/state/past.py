"""What is kept of incidents and acceptances for as long as the daily record. It holds no row's key."""

from dataclasses import dataclass, replace
from datetime import datetime

from checks.findings import Kind, Severity
from checks.incidents import Incident, Resolution, Subject
from copywatch.state.days import KEPT
from copywatch.state.tables import AcceptanceNote

_ENTRIES_KEPT = 2_000


@dataclass(frozen=True, kw_only=True)
class IncidentSummary:
    id: str
    subject: Subject
    kinds: tuple[Kind, ...]
    severity: Severity  # The worst that it reached.
    worst_count: int | None
    opened_at: datetime
    resolved_at: datetime | None = None
    resolution: Resolution | None = None
    tables: tuple[str, ...] = ()  # That its findings named.
    acceptance: AcceptanceNote | None = None  # That closed it.

    @classmethod
    def of(cls, incident: Incident) -> "IncidentSummary":
        return cls(
            id=incident.id,
            subject=incident.subject,
            kinds=incident.kinds,
            severity=incident.worst_severity,
            worst_count=incident.worst_count,
            opened_at=incident.opened_at,
            resolved_at=incident.resolved_at,
            resolution=incident.resolution,
            tables=incident.tables,
        )


@dataclass(frozen=True)
class Past:
    """Of one table, one job or one connection. The oldest come first."""

    incidents: tuple[IncidentSummary, ...] = ()
    acceptances: tuple[AcceptanceNote, ...] = ()

    def with_incident(self, incident: Incident) -> "Past":
        if any(each.id == incident.id for each in self.incidents):
            return self
        summary = IncidentSummary.of(incident)
        if incident.resolution is Resolution.ACCEPTED:
            notes = (note for note in reversed(self.acceptances) if note.at == incident.resolved_at)
            summary = replace(summary, acceptance=next(notes, None))
        return replace(self, incidents=(*self.incidents, summary)[-_ENTRIES_KEPT:])

    def with_acceptance(self, note: AcceptanceNote) -> "Past":
        """One command can note its acceptance twice, and only the first counts the rows."""
        if any(replace(each, rows=note.rows) == note and each.rows >= note.rows for each in self.acceptances):
            return self
        return replace(self, acceptances=(*self.acceptances, note)[-_ENTRIES_KEPT:])

    def kept_at(self, now: datetime) -> "Past | None":
        incidents = tuple(i for i in self.incidents if now - (i.resolved_at or now) <= KEPT)
        acceptances = tuple(note for note in self.acceptances if now - note.at <= KEPT)
        return Past(incidents, acceptances) if incidents or acceptances else None

    def lighter(self) -> "Past":
        return Past(
            self.incidents[len(self.incidents) // 4 :], self.acceptances[len(self.acceptances) // 4 :]
        )


def past_key(job: str | None, table: str | None = None, connection: str | None = None) -> str:
    return repr((job, table, connection))
