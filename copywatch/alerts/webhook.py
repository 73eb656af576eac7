"""The plain webhook's body, for programs. Fields may be added, never changed."""

from collections.abc import Sequence
from typing import Any

from checks.findings import Finding
from copywatch.alerts.elements import encoded
from copywatch.alerts.news import NO_POINTERS, News, Pointers
from copywatch.reports.json import finding_fields, incident_fields
from copywatch.reports.plain import clipped, instant

LARGEST_BODY = 1_000_000

# Together these keep one incident under the limit, whatever it holds.
_FINDINGS = 10
_EVENTS = 10
_OWNERS = 10
_LENGTH = 600
_KEYS_BYTES = 4_000


def webhook_message(
    news: Sequence[News], pointers: Pointers = NO_POINTERS, *, include_keys: bool = False
) -> dict[str, Any]:
    """The first incidents that fit. A program needs each one, so the rest wait instead of being summed up."""
    alerts: list[dict[str, Any]] = []
    message = {"version": 1, "alerts": alerts}
    size = len(encoded(message))
    for item in news:
        alert = alert_fields(item, pointers, include_keys)
        size += len(encoded(alert)) + len(", ")
        if size > LARGEST_BODY:
            break
        alerts.append(alert)
    return message


def alert_fields(news: News, pointers: Pointers, include_keys: bool) -> dict[str, Any]:
    incident, latest = news.incident, news.alerts[-1]
    times = {
        "since": instant(news.since),
        "resolved_at": instant(incident.resolved_at) if incident.resolved_at else None,
    }
    events = incident.timeline[:1] + incident.timeline[1:][1 - _EVENTS :]
    return {
        "id": latest.id,
        "reason": news.reason,
        "at": instant(latest.at),
        "incident": _short(incident_fields(incident)) | times,
        "owners": pointers.owners(incident.subject)[:_OWNERS],
        "url": pointers.link(incident),
        "findings": [_finding(finding, include_keys) for finding in news.findings[:_FINDINGS]],
        "timeline": [_short({"at": instant(event.at), "text": event.text}) for event in events],
    }


def _finding(finding: Finding, include_keys: bool) -> dict[str, Any]:
    fields = _short(finding_fields(finding))
    if include_keys:
        keys = finding.keys
        while len(encoded(keys)) > _KEYS_BYTES:  # Half a key would name another row.
            keys = keys[:-1]
        fields["keys"] = keys
    return fields


def _short(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: clipped(v, _LENGTH) if isinstance(v, str) else v for name, v in fields.items()}
