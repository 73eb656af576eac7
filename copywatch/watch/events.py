"""What the Event Grid and Event Hubs functions do with Fabric's job events."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from checks.runs import Run, RunStatus
from copywatch.alerts.outbox import deliver
from copywatch.config.model import Config
from copywatch.context import open_context
from copywatch.runs.event_parsing import events_in, run_of
from copywatch.runs.intake import runs_by_job
from copywatch.watch.runs import link_runs

_SOURCE = "events"
_log = logging.getLogger(__name__)


def link_event(config: Config, event: dict[str, Any], now: datetime | None = None) -> None:
    """Stores the event's run, then sends what that earns. A StateError makes Event Grid deliver it again."""
    now = now or datetime.now(UTC)
    _link(config, _watched(config, [event], now), now)


def relay_events(config: Config, message: bytes, now: datetime | None = None) -> None:
    """Passes an eventstream's failures on to the topic, and links whatever does not go there."""
    now = now or datetime.now(UTC)
    runs = _watched(config, list(events_in(message)), now)
    for job in config.jobs:
        failures = [run for run in runs.get(job.name, ()) if run.status is RunStatus.FAILED]
        if config.events and failures:
            from copywatch.runs.event_publishing import publish_failures

            if problem := publish_failures(config.events, job, failures):
                _log.warning("%s The failure is linked without it.", problem)
            else:
                runs[job.name] = [run for run in runs[job.name] if run.status is not RunStatus.FAILED]
    _link(config, runs, now)


def _watched(config: Config, events: Sequence[dict[str, Any]], now: datetime) -> dict[str, list[Run]]:
    runs = runs_by_job(filter(None, (run_of(event, now) for event in events)), config.jobs)
    if ignored := len(events) - sum(map(len, runs.values())):
        _log.info("Ignored %d event(s) that report no end of a configured job's run.", ignored)
    return runs


def _link(config: Config, runs: dict[str, list[Run]], now: datetime) -> None:
    if not any(runs.values()):
        return
    with open_context(config, now) as context:
        for job in config.jobs:
            if runs.get(job.name):
                link_runs(context, job, [(_SOURCE, runs[job.name])])
        deliver(context)
