"""Asks Fabric why a run did not come: its schedule may be disabled, or have expired."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from checks.definitions.model import Schedule
from checks.findings import Finding, Unreadable
from checks.wording import moment
from copywatch.config.runs import FabricRuns
from copywatch.runs.activities import dig
from copywatch.runs.source import PollRequest

if TYPE_CHECKING:
    from copywatch.context import Context


def with_schedule(context: "Context", missed: Finding) -> Finding:
    """The finding is as it was where a schedule is live, there is none, or Fabric does not tell."""
    schedules = _schedules(context, missed.job)
    if not schedules or any(schedule.is_live(context.now) for schedule in schedules):
        return missed
    if ends := [schedule.ends_at for schedule in schedules if schedule.enabled and schedule.ends_at]:
        state, said, advice = "expired", f"expired on {moment(max(ends))}", "Move the schedule's end date."
    else:
        state, said, advice = "disabled", "is disabled", "Turn the schedule on."
    return replace(
        missed,
        cause=f"The job's schedule {said}. {missed.cause}",
        advice=f"{advice} If a pipeline starts the job, look at that instead.",
        evidence=missed.evidence | {"schedule": state},
    )


def _schedules(context: "Context", job: str | None) -> list[Schedule]:
    jobs = tuple(each for each in context.config.jobs if each.name == job)
    for source in context.config.runs:
        if isinstance(source, FabricRuns):
            from copywatch.runs.fabric import FabricSource

            with suppress(Unreadable, ValueError):
                rows = FabricSource(source).schedules(PollRequest(jobs, context.now, context.state))
                return [Schedule(enabled=dig(row, "enabled") is not False, ends_at=_end(row)) for row in rows]
    return []


def _end(row: Any) -> datetime | None:
    end = dig(row, "configuration", "endDateTime")
    at = datetime.fromisoformat(str(end)) if end else None
    return at and at.replace(tzinfo=at.tzinfo or UTC)
