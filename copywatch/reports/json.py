"""A result for programs. Fields may be added, never changed."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from checks.findings import KEYS_SHOWN, Finding
from checks.incidents import Incident
from copywatch.base.result import Result
from copywatch.reports.plain import instant


def as_json(result: Result) -> str:
    """ASCII only, so that it survives any console or pipe."""
    document = {
        "version": 1,
        "checked_at": instant(result.checked_at),
        "status": result.status,
        "findings": [_finding(finding) for finding in result.findings],
        "incidents": [incident_fields(incident) for incident in result.incidents],
        "checked": [asdict(checked) | {"seconds": round(checked.seconds, 3)} for checked in result.checked],
        "deliveries": [asdict(delivery) for delivery in result.deliveries],
    }
    return json.dumps(document, indent=2)


def incidents_as_json(incidents: Iterable[Incident]) -> str:
    listed = [
        incident_fields(incident)
        | {
            "resolved_at": incident.resolved_at and instant(incident.resolved_at),
            "summary": incident.problems[0].finding.summary,
            "timeline": [{"at": instant(event.at), "text": event.text} for event in incident.timeline],
        }
        for incident in incidents
    ]
    return json.dumps({"version": 1, "incidents": listed}, indent=2)


def incident_fields(incident: Incident) -> dict[str, Any]:
    return {
        "id": incident.id,
        "job": incident.subject.job,
        "table": incident.subject.table,
        "connection": incident.subject.connection,
        "state": incident.state,
        "resolution": incident.resolution,
        "severity": incident.severity,
        "kinds": incident.kinds,
        "opened_at": instant(incident.opened_at),
    }


def finding_fields(finding: Finding) -> dict[str, Any]:
    """The fields that hold no row value."""
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "job": finding.job,
        "table": finding.table,
        "column": finding.column,
        "run_id": finding.run_id,
        "count": finding.count,
        "summary": finding.summary,
        "cause": finding.cause,
        "advice": finding.advice,
        "reason": finding.reason,
        "connection": finding.connection,
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return finding_fields(finding) | {"keys": finding.keys[:KEYS_SHOWN], "evidence": finding.evidence}
