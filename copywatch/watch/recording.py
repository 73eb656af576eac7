"""Stores what the runner found: the incident first, then the table's memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from checks.findings import Finding, Kind, Severity, Verdict
from checks.history.job_incident import held
from checks.incidents import Incident, Observation, Resolution, Scope, Subject
from checks.jobs import TableSpec, Write
from checks.rows.differences import LETTERS
from checks.rows.ledger import Ledger
from checks.rows.proof import Basis
from checks.rows.reconciliation import RowMemory
from copywatch.base.result import Checked
from copywatch.config.jobs import settings_digest
from copywatch.context import Context
from copywatch.engines.commits import LogPosition
from copywatch.state.catalogue import State
from copywatch.state.records import Records
from copywatch.state.tables import Cost, StepReport, TableState
from copywatch.watch.daily import record_day, spent_so_far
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
    position: LogPosition | None = None  # Of the destination's log.
    listing: LogPosition | None = None  # Of the source's files, if they come and go.

    @property
    def lost(self) -> set[str]:
        """Connections that failed, whether or not they had answered."""
        return {finding.connection for finding in self.findings if finding.connection}


def record(context: Context, examined: Examination) -> TableOutcome:
    """Records the table's own incident. A dead connection's is left to `record_dead`."""
    inputs, before, after, guard = examined.inputs, examined.before, examined.after, examined.guard
    verdict, verdicts, state = examined.verdict, examined.verdicts, context.state
    reports = {name: _report(v, inputs, name) for name, v in verdicts.items() if not _cut_off(v.findings)}
    incident: Incident | None = None
    cost = Cost(**inputs.sides.seconds)

    def updated(stored: TableState | None) -> TableState:
        nonlocal incident
        stored = stored or TableState()
        overtaken = guard.overtaken(stored)
        latest = stored.steps | {name: report for name, report in reports.items() if name not in overtaken}
        # The incident comes first. After a crash the check is repeated from the old state, and says the same.
        incident = _observe(context, inputs.spec, guard.standing(verdict, stored), latest)
        memories = guard.memories(after.state, verdicts, stored)
        if rows := memories.get("rows"):
            memories["rows"] = _without_ledger(state, inputs.key, rows)
        costs = stored.costs | {inputs.depth.name: cost}
        spent = spent_so_far(stored, inputs.now, cost.source, cost.destination)
        stamped = guard.stamped(stored, reports, verdict)
        return replace(stamped, steps=latest, costs=costs, spent=spent, **memories)

    _revise(state.accepted, inputs.key, before.accepted, after.accepted)
    _revise(state.known, inputs.key, before.known, after.known)
    record_day(
        context, examined, state.tables.update(inputs.key, updated) or after.state, held(incident, *Kind)
    )
    if not context.on_timer and after.state.rows.look_again_at != before.state.rows.look_again_at:
        _remind_timer(state, inputs.key, after.state.rows)
    checked = Checked(
        job=inputs.job.name,
        table=inputs.table.name,
        remarks=tuple(dict.fromkeys((*examined.skipped, *verdict.remarks))),
        rows=next((o.rows for o in examined.outcomes.values() if o.rows is not None), None),
        skipped=bool(examined.skipped),
        seconds=examined.seconds,
        source_seconds=cost.source,
        destination_seconds=cost.destination,
        queries=inputs.sides.statements,
    )
    reached = frozenset(inputs.sides.reached)
    landing = examined.after.state.rows.ledger.landing
    listing = inputs.sides.listing if landing and landing.may_turn_over else None
    return TableOutcome(
        _distinct(verdict.findings), checked, reached, tuple(reports), inputs.sides.position, listing
    )


def record_accepted(state: State, key: str, memory: TableMemory, findings: tuple[Finding, ...]) -> None:
    def updated(stored: TableState | None) -> TableState:
        stored = stored or TableState()
        return replace(
            # So that a check which is under way does not tell of these again.
            RaceGuard(stored).stamped(stored, ["schema"], Verdict(findings)),
            rows=_without_ledger(state, key, memory.state.rows),
            counts=replace(stored.counts, had_rows=memory.state.counts.had_rows, short_since=None),
            schema=memory.state.schema,
            steps={name: replace(step, notes=(), failure=None) for name, step in stored.steps.items()},
        )

    state.accepted.put(key, memory.accepted)
    state.known.put(key, memory.known)
    state.tables.update(key, updated)
    _remind_timer(state, key, memory.state.rows)


def record_dead(context: Context, outcome: TableOutcome, connections: Iterable[str]) -> None:
    """One incident for a dead connection, however many tables sit behind it."""
    failures = {finding.connection: finding for finding in _cut_off(outcome.findings)}
    for name in sorted(connections):
        verdict = Verdict((replace(failures[name], job=None, table=None),))
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), verdict))


def record_alive(context: Context, connections: Iterable[str]) -> None:
    for name in sorted(connections):
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), _READABLE))


def _remind_timer(state: State, key: str, rows: RowMemory) -> None:
    """It reads no table's state until that table is due."""
    state.schedules.update(key, lambda stored: stored and replace(stored, look_again_at=rows.look_again_at))


def _without_ledger(state: State, key: str, rows: RowMemory) -> RowMemory:
    """It has a record of its own, because it can be large, and only a comparison of rows needs it."""
    if not rows.terms:
        return rows
    state.ledgers.put(key, rows.ledger)
    return replace(rows, ledger=Ledger())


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


def _observe(
    context: Context, spec: TableSpec, verdict: Verdict, reports: dict[str, StepReport]
) -> Incident | None:
    subject = Subject(Scope.TABLE, spec.job, spec.name)
    # A step that failed stays failed until that same step runs, which a light check may not do.
    failures = [report.failure for report in reports.values() if report.failure]
    findings = [f for f in verdict.findings if f.kind is not Kind.CHECK_FAILED]
    if verdict.covers & LETTERS.keys() or any(_is_late(finding, spec) for finding in findings):
        findings = _left_by_job(context, spec, findings, verdict)
    return context.observe(
        Observation(subject, replace(verdict, findings=(*findings, *failures[:1])) + _READABLE)
    )


def _left_by_job(
    context: Context, spec: TableSpec, findings: list[Finding], verdict: Verdict
) -> list[Finding]:
    """What is late because runs fail goes to the job's incident. Returns the rest."""
    subject = Subject(Scope.TABLE, spec.job, spec.name)
    job, incidents = Subject(Scope.JOB, spec.job), context.state.incidents
    incident = incidents.current(job)
    if incident is None:
        return findings
    is_failing = any(finding.table in (None, subject.table) for finding in held(incident, Kind.RUN_FAILED))
    # What was told before the failure stays where it is: moving it would look like recovery.
    told = {finding.kind for finding in held(incidents.current(subject), *Kind)}
    late = [f for f in findings if is_failing and _is_late(f, spec) and f.kind not in told]
    rest = [finding for finding in findings if finding not in late]
    over = [f for f in held(incident, *(verdict.covers & LETTERS.keys())) if f.table == subject.table]
    if late or over:
        seen = Observation(job, Verdict(tuple(late)), mends=tuple(over))
        if any(f.kind in LETTERS and f.severity is Severity.FAILING for f in rest):
            ending = f"Runs succeed again, but {subject.table} still lacks rows. Its own incident has them."
            seen = replace(seen, resolution=Resolution.EXPIRED, ending=ending)
        context.observe(seen)
    return rest


def _is_late(finding: Finding, spec: TableSpec) -> bool:
    """Whether the next run that succeeds should mend it. A failed Overwrite can leave the table empty."""
    if finding.kind not in LETTERS:
        return finding.kind is Kind.FRESHNESS_BROKEN
    proofs = (Basis.OVERDUE, Basis.VANISHED) if spec.write is Write.OVERWRITE else (Basis.OVERDUE,)
    return finding.severity is Severity.FAILING and finding.evidence.get("proof") in proofs


def _distinct(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Several steps can fail for one reason."""
    return tuple(finding for place, finding in enumerate(findings) if finding not in findings[:place])
