"""A result for programs. Fields may be added, never changed."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from checks.findings import KEYS_SHOWN, Finding
from checks.incidents import Incident
from copywatch.base.result import Checked, Result
from copywatch.reports.plain import instant


def as_json(result: Result) -> str:
    """ASCII only, so that it survives any console or pipe."""
    document = {
        "version": 1,
        "checked_at": instant(result.checked_at),
        "status": result.status,
        "dry_run": result.unstored is not None,
        "remark": result.unstored,
        "findings": [_finding(finding) for finding in result.findings],
        "incidents": [incident_fields(incident) for incident in result.incidents],
        "checked": [_checked(look) for look in result.checked],
        "deliveries": [asdict(delivery) for delivery in result.deliveries],
    }
    return json.dumps(document, indent=2)


def _checked(look: Checked) -> dict[str, Any]:
    fields = {
        name: round(value, 3) if name.endswith("seconds") else value for name, value in asdict(look).items()
    }
    del fields["standing"]
    if (table := look.standing) is None:
        return fields
    return fields | {
        "standing": table.standing,
        "whole_as_of": table.whole_as_of and instant(table.whole_as_of),
        "deadline": table.deadline and instant(table.deadline),
        "waiting": table.waiting,
        "accepted": table.accepted,
        "contract": table.contract,
        "summary": table.sentence,
    }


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
        "since": finding.since and instant(finding.since),
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return finding_fields(finding) | {"keys": finding.keys[:KEYS_SHOWN], "evidence": finding.evidence}
