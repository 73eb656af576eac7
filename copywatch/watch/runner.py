"""Checks one table, and records what was found."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from time import perf_counter

from checks.acceptance import without_known
from checks.findings import Finding, Kind, Severity, Unreadable, Verdict
from checks.incidents import Incident, Observation, Scope, Subject
from checks.schema.narrowing import blame_narrowing
from copywatch.base.errors import StateError
from copywatch.base.result import Checked
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.state.tables import StepReport, TableBook, TableState
from copywatch.watch.race_guard import RaceGuard
from copywatch.watch.sides import Skipped
from copywatch.watch.steps import STEPS, Depth, Step, TableCheck, steps_at

_log = logging.getLogger(__name__)
_READABLE = Verdict(covers=frozenset({Kind.CHECK_FAILED}))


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


def check_table(context: Context, job: JobConfig, table: TableConfig, depth: Depth) -> TableOutcome:
    """Records the table's own incident. A dead connection's is left to `record_dead`."""
    return run_steps(TableCheck(context, job, table, depth), steps_at(depth))


def run_steps(check: TableCheck, steps: dict[str, Step]) -> TableOutcome:
    started, context, job, table = perf_counter(), check.context, check.job, check.table
    verdicts, skipped, look = check.verdicts, [], RaceGuard(check.state)
    for name, step in steps.items():
        try:
            verdicts[name] = _news(attempt(name, check, step), check)
        except Skipped as quiet:
            skipped.append(str(quiet))
    verdict = sum(verdicts.values(), Verdict())
    verdict = replace(verdict, findings=blame_narrowing(verdict.findings))
    reports = {name: _report(step, context) for name, step in verdicts.items() if not _cut_off(step.findings)}

    def updated(stored: TableState | None) -> TableState:
        stored = stored or TableState()
        overtaken = look.overtaken(stored)
        latest = stored.steps | {name: report for name, report in reports.items() if name not in overtaken}
        # The incident comes first. After a crash the check is repeated from the old state, and says the same.
        _record(check, look.standing(verdict, stored), latest)
        memories = look.memories(check.remembered, verdicts, stored)
        return replace(look.stamped(stored, reports, verdict), steps=latest, **memories)

    TableBook(context.store).states.update(check.key, updated)
    checked = Checked(
        job=job.name,
        table=table.name,
        remarks=tuple(dict.fromkeys((*skipped, *verdict.remarks))),
        rows=check.rows,
        skipped=bool(skipped),
        seconds=perf_counter() - started,
        queries=check.sides.statements,
    )
    return TableOutcome(_distinct(verdict.findings), checked, frozenset(check.sides.reached), tuple(reports))


def record_dead(context: Context, outcome: TableOutcome, connections: Iterable[str]) -> None:
    """One incident for a dead connection, however many tables sit behind it."""
    failures = {finding.connection: finding for finding in _cut_off(outcome.findings)}
    for name in sorted(connections):
        verdict = Verdict((replace(failures[name], job=None, table=None),))
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), verdict))


def record_alive(context: Context, connections: Iterable[str]) -> None:
    for name in sorted(connections):
        context.observe(Observation(Subject(Scope.CONNECTION, connection=name), _READABLE))


def _news(verdict: Verdict, check: TableCheck) -> Verdict:
    verdict, still_known = without_known(verdict, check.known.findings)
    if set(still_known) != set(check.known.findings):
        check.revise_known(replace(check.known, findings=still_known))
    return verdict


def attempt(name: str, check: TableCheck, step: Step | None = None) -> Verdict:
    try:
        return (step or STEPS[name][0])(check)
    except Unreadable as failure:
        check.context.readers.note(failure)
        return Verdict((failure.finding(check.job.name, check.table.name),))
    except (Skipped, StateError):
        raise
    except Exception as error:  # One broken table stops no other. The message could hold a row value.
        _log.debug("The %s check of %s failed.", name, check.key, exc_info=True)
        fault = Unreadable(
            f"The {name} check met an unexpected {type(error).__name__}.",
            "This is a fault in copywatch. Please report it, with the table's column types.",
        )
        return Verdict((fault.finding(check.job.name, check.table.name),))


def _cut_off(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.connection]


def _report(verdict: Verdict, context: Context) -> StepReport:
    notes = (replace(f, keys=(), evidence={}) for f in verdict.findings if f.severity is Severity.NOTE)
    failure = next((f for f in verdict.findings if f.kind is Kind.CHECK_FAILED), None)
    return StepReport(context.now, tuple(notes), verdict.remarks, failure)


def _record(check: TableCheck, verdict: Verdict, reports: dict[str, StepReport]) -> None:
    # A step that failed stays failed until that same step runs, which a light check may not do.
    failures = [report.failure for report in reports.values() if report.failure]
    findings = [f for f in verdict.findings if f.kind is not Kind.CHECK_FAILED]
    subject = Subject(Scope.TABLE, check.job.name, check.table.name)
    stale = [finding for finding in findings if finding.kind is Kind.FRESHNESS_BROKEN]
    if stale and _explained_by_failure(check, subject):
        check.context.observe(Observation(Subject(Scope.JOB, check.job.name), Verdict(tuple(stale))))
        findings = [finding for finding in findings if finding not in stale]
    check.context.observe(
        Observation(subject, replace(verdict, findings=(*findings, *failures[:1])) + _READABLE)
    )


def _explained_by_failure(check: TableCheck, subject: Subject) -> bool:
    """Staleness that was told before the failure stays where it is: moving it would look like recovery."""
    failed = _held(check.context.incidents.current(Subject(Scope.JOB, subject.job)), Kind.RUN_FAILED)
    if not any(finding.table in (None, subject.table) for finding in failed):
        return False
    return not _held(check.context.incidents.current(subject), Kind.FRESHNESS_BROKEN)


def _held(incident: Incident | None, kind: Kind) -> list[Finding]:
    return [
        problem.finding for problem in (incident.problems if incident else ()) if problem.finding.kind is kind
    ]


def _distinct(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Several steps can fail for one reason."""
    return tuple(finding for place, finding in enumerate(findings) if finding not in findings[:place])
