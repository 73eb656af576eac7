"""One timeline of an incident's runs, schema changes and findings, and of what people did about it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from checks.findings import Event, Kind
from checks.incidents import Incident
from checks.runs import Run, RunStatus
from checks.wording import counted, moment
from copywatch.context import Context
from copywatch.reports.plain import clipped
from copywatch.state.tables import table_key

_RUNS_BEFORE = 3
_RUN_LINES = 30
_IN_A_RUNS_LINE = (Kind.RETRIED, Kind.RUN_FAILED)
_ENDINGS = {RunStatus.RUNNING: "is running", RunStatus.CANCELLED: "was cancelled"}


def timeline(context: Context, incident: Incident) -> list[Event]:
    end = incident.resolved_at or context.now
    records = _runs(context, incident, end)
    runs, listed = list(_run_events(records)), {run.run_id for run in records}
    own = [
        Event(event.at, f"{event.severity.capitalize()}: {event.text}") if event.severity.rank else event
        for event in incident.timeline
        if len(runs) > _RUN_LINES or not (event.kind in _IN_A_RUNS_LINE and event.run_id in listed)
    ]
    if len(runs) > _RUN_LINES:
        middle = slice(_RUN_LINES // 3, -_RUN_LINES // 2)
        runs[middle] = [Event(runs[middle][0].at, f"({len(runs[middle]):,} lines on runs are left out.)")]
    opened = Event(incident.opened_at, "The incident opened.")
    before = [event for event in own if event.at < opened.at]
    events = [*runs, *_schema_events(context, incident, end), *before, opened, *own[len(before) :]]
    return sorted(events, key=lambda event: event.at)


def _runs(context: Context, incident: Incident, end: datetime) -> list[Run]:
    subject = incident.subject
    history = context.state.histories.peek(subject.job) if subject.job else None
    runs = [entry.run for entry in history.entries] if history else []
    tables = {subject.table} if subject.table else {problem.finding.table for problem in incident.problems}
    own = [run for run in runs if run.table in tables]
    told = {run.run_id for run in own}
    whole = [run for run in runs if run.run_id not in told and (run.table is None or None in tables)]
    runs = sorted((run for run in own + whole if run.started_at <= end), key=lambda run: run.started_at)
    start = min([incident.since, *(event.at for event in incident.timeline)])
    earlier = sum(run.started_at < start for run in runs)
    return runs[max(earlier - _RUNS_BEFORE, 0) :]


def _run_events(runs: Sequence[Run]) -> Iterator[Event]:
    for plain, group in groupby(runs, _is_plain):
        row = list(group)
        if plain and len(row) > 4:
            yield _run_event(row[0])
            yield Event(
                row[1].started_at,
                f"{len(row) - 2:,} more runs succeeded, up to {moment(row[-2].started_at)}.",
            )
            row = row[-1:]
        yield from map(_run_event, row)


def _is_plain(run: Run) -> bool:
    return run.status is RunStatus.SUCCEEDED and not (run.retries or run.rows_skipped)


def _run_event(run: Run) -> Event:
    counts = {"read": run.rows_read, "wrote": run.rows_written, "skipped": run.rows_skipped or None}
    facts = ", ".join(f"{word} {count:,}" for word, count in counts.items() if count is not None)
    text = f"Run {run.run_id} {_ENDINGS.get(run.status, run.status)}"
    text += f" after {counted(run.retries, 'retry', 'retries')}" if run.retries else ""
    text += f": {facts}." if facts else "."
    error = run.error_code or run.error
    return Event(run.started_at, f"{text} {clipped(error, 200)}" if error else text)


def _schema_events(context: Context, incident: Incident, end: datetime) -> Iterator[Event]:
    """A harmless change is only a note, so the incident does not hold it, and its own time is not known."""
    subject = incident.subject
    state = context.state.tables.peek(table_key(str(subject.job), str(subject.table)))
    report = state.steps.get("schema") if state else None
    if report and report.at <= end:
        for note in report.notes:
            if note.kind is Kind.SCHEMA_CHANGED:
                yield Event(report.at, f"Schema change, by this time: {note.summary}")
