"""What a pass, a replay or a lint found."""

from dataclasses import dataclass
from datetime import datetime

from checks.findings import Finding, Severity, worst
from checks.incidents import Incident
from copywatch.base.standing import Gap, TableStanding

BEING_SENT = "Another pass is sending."


@dataclass(frozen=True)
class Checked:
    """A table that was looked at, or with no `table` a job's runs."""

    job: str
    table: str | None
    remarks: tuple[str, ...] = ()
    rows: int | None = None  # Source rows that the comparison covered.
    skipped: bool = False  # Left alone, as in quiet hours. The remarks say why.
    seconds: float = 0.0
    source_seconds: float = 0.0  # That each side's statements took.
    destination_seconds: float = 0.0
    queries: int = 0
    standing: TableStanding | None = None

    @property
    def is_unconfirmed(self) -> bool:
        return self.standing is not None and self.standing.gap is Gap.UNCONFIRMED


@dataclass(frozen=True)
class Delivery:
    """What became of one channel's pending alerts."""

    channel: str
    sent: int
    pending: int
    error: str | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self.pending) and self.error not in (None, BEING_SENT)


@dataclass(frozen=True)
class Result:
    checked_at: datetime
    findings: tuple[Finding, ...] = ()
    incidents: tuple[Incident, ...] = ()
    checked: tuple[Checked, ...] = ()
    deliveries: tuple[Delivery, ...] = ()
    unstored: str | None = None  # Why nothing was stored or sent.

    @property
    def status(self) -> str:
        unresolved = (incident.severity for incident in self.incidents if not incident.resolved_at)
        severity = worst((*(finding.severity for finding in self.findings), *unresolved))
        if severity is not Severity.NOTE:
            return severity.value
        return "warning" if any(look.is_unconfirmed for look in self.checked) else "ok"

    @property
    def exit_status(self) -> int:
        unsent = any(delivery.has_failed for delivery in self.deliveries)
        return {"failing": 1, "unknown": 3}.get(self.status, 3 if unsent else 0)
