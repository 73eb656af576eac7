"""Fabric's job events, in CloudEvents or Event Grid schema, as runs. Anything else is no run."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from checks.runs import Run, RunStatus
from copywatch.runs import values

FAILED = "Microsoft.Fabric.JobEvents.ItemJobFailed"
LARGEST_MESSAGE = 1_100_000  # Event Grid and Event Hubs carry 1 MB.
_LONGEST_NAME = 512
_log = logging.getLogger(__name__)

# Microsoft's pages spell the types both with and without `JobEvents.`.
_TYPE = re.compile(r"Microsoft\.Fabric\.(?:JobEvents\.)?ItemJob(Failed|Succeeded)", re.IGNORECASE)
_SUBJECT = re.compile(r"/items/([^/]+)(?:/jobs/instances/([^/]+))?", re.IGNORECASE)


def events_in(message: bytes) -> Iterator[dict[str, Any]]:
    """An eventstream sends one event, an array, or one a line."""
    if len(message) > LARGEST_MESSAGE:
        return
    whole = _decoded(message)
    for item in (
        whole if isinstance(whole, list) else [whole] if whole else map(_decoded, message.splitlines())
    ):
        if isinstance(item, dict):
            yield item


def as_sent(event: Any) -> dict[str, Any]:
    """The Functions library makes one of two classes, by the payload's schema, with unlike names."""
    return {
        "id": event.id,
        "subject": event.subject,
        "type": getattr(event, "type", None) or getattr(event, "event_type", None),
        "time": getattr(event, "time", None) or getattr(event, "event_time", None),
        "data": event.get_json(),
    }


def run_of(event: dict[str, Any], now: datetime) -> Run | None:
    """The run whose end this event reports."""
    ending = _TYPE.fullmatch(_name(event.get("type") or event.get("eventType")) or "")
    if not ending:
        return None
    data = _object(event.get("data"))
    subject = _SUBJECT.search(_name(event.get("subject")) or "")
    item_id = _name(data.get("itemId")) or (subject[1] if subject else None)
    job = _name(data.get("itemName")) or item_id
    run_id = _name(data.get("jobInstanceId")) or (subject and subject[2]) or _name(event.get("id"))
    if not job or not run_id or values.never_ran(data.get("jobStatus")):
        return None
    said = _name(data.get("jobStatus"))
    # Microsoft lists a stuck run among the failures.
    if said and values.reported(said)["skipped_as"] and not said.lower().startswith(("stuck", "cancel")):
        _log.warning("Skipped run %s of %s: its status %s is unknown.", run_id, job, values.shown(said))
        return None
    began = _time(data.get("jobStartTime"))
    ended = _time(data.get("jobEndTime")) or _time(event.get("time") or event.get("eventTime"))
    # A time ahead of the clock would make a failure that no later run can mend.
    ended = min(ended or began or now, now)
    reason = _object(data.get("failureReason"))
    return Run(
        job=job,
        run_id=run_id,
        status=_status(ending[1], data.get("jobStatus")),
        started_at=min(began or ended, ended),
        ended_at=ended,
        item_id=item_id,
        error_code=_name(reason.get("errorCode")),
        error=reason["message"] if isinstance(reason.get("message"), str) else None,
        derived_id=began is None or began > ended,
    )


def _status(ending: str, reported: Any) -> RunStatus:
    """ItemJobFailed is also sent for a run that was cancelled."""
    if ending.lower() == "succeeded":
        return RunStatus.SUCCEEDED
    return RunStatus.CANCELLED if str(reported).strip().lower().startswith("cancel") else RunStatus.FAILED


def _decoded(text: str | bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _object(value: Any) -> dict[str, Any]:
    found = _decoded(value) if isinstance(value, str) else value
    return found if isinstance(found, dict) else {}


def _name(value: Any) -> str | None:
    usable = isinstance(value, str) and len(value) <= _LONGEST_NAME and value.isprintable()
    return (value.strip() or None) if usable else None


def _time(value: Any) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return values.instant(value)
    return None
