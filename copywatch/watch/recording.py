"""Stores what the runner found: the incident first, then the table's memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from checks.findings import Finding, Kind, Severity, Verdict
from checks.incidents import Incident, Observation, Scope, Subject
from copywatch.base.result import Checked
from copywatch.context import Context
from copywatch.state.catalogue import State
from copywatch.state.incidents import IncidentBook
from copywatch.state.records import Records
from copywatch.state.tables import StepReport, TableState, settings_digest
from copywatch.watch.inputs import Inputs, TableMemory
from copywatch.watch.race_guard import RaceGuard
from copywatch.watch.runner import Examination

_READABLE = Verdict(covers=frozenset({Kind.CHECK_FAILED}))
T = TypeVar("T")


@dataclass(frozen=True)
class TableOutcome:
    findings: tuple[Finding, ...]
    checked: Checked
    reached: frozenset[str]  # Connections that answered.
    steps_done: tuple[str, ...] = ()  # Not those that were left alone, or cut off by a dead connection.

    @property
    def lost(self) -> set[str]:
        """Connections that failed, whether or not they had answered."""
        return {finding.connection for finding in self.findings if finding.connection}


def record(context: Context, examined: Examination) -> TableOutcome:
    """Records the table's own incident. A dead connection's is left to `record_dead`."""
    inputs, before, after, guard = examined.inputs, examined.before, examined.after, examined.guard
    verdict, verdicts, state = examined.verdict, examined.verdicts, context.state
    reports = {name: _report(v, inputs, name) for name, v in verdicts.items() if not _cut_off(v.findings)}
    subject = Subject(Scope.TABLE, inputs.job.name, inputs.table.name)

    def updated(stored: TableState | None) -> TableState:
        stored = stored or TableState()
        overtaken = guard.overtaken(stored)
        latest = stored.steps | {name: report for name, report in reports.items() if name not in overtaken}
        # The incident comes first. After a crash the check is repeated from the old state, and says the same.
        _observe(context, subject, guard.standing(verdict, stored), latest)
        memories = guard.memories(after.state, verdicts, stored)
        return replace(guard.stamped(stored, reports, verdict), steps=latest, **memories)

    _revise(state.accepted, inputs.key, before.accepted, after.accepted)
    _revise(state.known, inputs.key, before.known, after.known)
    state.tables.update(inputs.key, updated)
    checked = Checked(
        job=inputs.job.name,
        table=inputs.table.name,
        remarks=tuple(dict.fromkeys((*examined.skipped, *verdict.remarks))),
        rows=next((o.rows for o in examined.outcomes.values() if o.rows is not None), None),
        skipped=bool(examined.skipped),
        seconds=examined.seconds,
        queries=inputs.sides.statements,
    )
    return TableOutcome(_distinct(verdict.findings), checked, frozenset(inputs.sides.reached), tuple(reports))


def record_accepted(state: State, key: str, memory: TableMemory, findings: tuple[Finding, ...]) -> None:
    def updated(stored: TableState | None) -> TableState:
        stored = stored or TableState()
        return replace(
            # So that a check which is under way does not tell of these again.
            RaceGuard(stored).stamped(stored, ["schema"], Verdict(findings)),
            rows=replace(stored.rows, had_rows=memory.state.rows.had_rows),
            counts=replace(stored.counts, had_rows=memory.state.counts.had_rows, short_since=None),
            schema=memory.state.schema,
            steps={name: replace(step, notes=(), failure=None) for name, step in stored.steps.items()},
        )

    state.accepted.put(key, memory.accepted)
    state.known.put(key, memory.known)
    state.tables.update(key, updated)


def record_dead(context: Context, outcome: TableOutcome, connections: Iterable[str]) -> None:
    """One incident for a dead connection, however many tables sit behind it."""
    failures = {finding.connection: finding for finding in _cut_off(outcome.findings)}
    for name in sorted(connections):
        verdict = Verdict((replace(failures[name], job=None, table=None),))
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), verdict))


def record_alive(context: Context, connections: Iterable[str]) -> None:
    for name in sorted(connections):
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), _READABLE))


def _revise(records: Records[T], key: str, before: T, after: T) -> None:
    """Unless `accept` has run meanwhile."""
    if after != before:
        records.update(key, lambda stored: after if stored == before else stored)


def _cut_off(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.connection]


def _report(verdict: Verdict, inputs: Inputs, step: str) -> StepReport:
    notes = (replace(f, keys=(), evidence={}) for f in verdict.findings if f.severity is Severity.NOTE)
    failure = next((f for f in verdict.findings if f.kind is Kind.CHECK_FAILED), None)
    settings = settings_digest(inputs.job, inputs.table, step)
    return StepReport(inputs.now, tuple(notes), verdict.remarks, failure, settings)


def _observe(context: Context, subject: Subject, verdict: Verdict, reports: dict[str, StepReport]) -> None:
    # A step that failed stays failed until that same step runs, which a light check may not do.
    failures = [report.failure for report in reports.values() if report.failure]
    findings = [f for f in verdict.findings if f.kind is not Kind.CHECK_FAILED]
    stale = [finding for finding in findings if finding.kind is Kind.FRESHNESS_BROKEN]
    if stale and _explained_by_failure(context.state.incidents, subject):
        context.observe(Observation(Subject(Scope.JOB, subject.job), Verdict(tuple(stale))))
        findings = [finding for finding in findings if finding not in stale]
    context.observe(Observation(subject, replace(verdict, findings=(*findings, *failures[:1])) + _READABLE))


def _explained_by_failure(incidents: IncidentBook, subject: Subject) -> bool:
    """Staleness that was told before the failure stays where it is: moving it would look like recovery."""
    failed = _held(incidents.current(Subject(Scope.JOB, subject.job)), Kind.RUN_FAILED)
    if not any(finding.table in (None, subject.table) for finding in failed):
        return False
    return not _held(incidents.current(subject), Kind.FRESHNESS_BROKEN)


def _held(incident: Incident | None, kind: Kind) -> list[Finding]:
    return [
        problem.finding for problem in (incident.problems if incident else ()) if problem.finding.kind is kind
    ]


def _distinct(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Several steps can fail for one reason."""
    return tuple(finding for place, finding in enumerate(findings) if finding not in findings[:place])
