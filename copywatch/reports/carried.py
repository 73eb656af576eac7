"""What open incidents still hold that this pass did not say again."""

from collections.abc import Callable

from checks.findings import Finding
from copywatch.base.result import Result


def carried_over(result: Result) -> dict[str, list[Finding]]:
    """By incident id. These count towards the status, so a report that left them out would not add up."""
    repeated = {_identity(finding) for finding in result.findings}
    return {
        incident.id: [p.finding for p in incident.problems if _identity(p.finding) not in repeated]
        for incident in result.incidents
        if not incident.resolved_at
    }


def incident_ids(result: Result) -> Callable[[Finding], str | None]:
    """Tells which open incident holds a finding."""
    unresolved = (incident for incident in result.incidents if not incident.resolved_at)
    ids = {_identity(p.finding): incident.id for incident in unresolved for p in incident.problems}
    return lambda finding: ids.get(_identity(finding))


def _identity(finding: Finding) -> tuple[str | None, ...]:
    if finding.connection:
        return finding.kind, finding.connection
    return finding.kind, finding.severity, finding.job, finding.table, finding.column
