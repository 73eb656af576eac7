"""A record that is damaged or too large fails its own table, and nothing else."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from checks.incidents import Scope, Subject
from copywatch.base.errors import BadRecord
from copywatch.base.result import Checked
from copywatch.context import Context
from copywatch.state.catalogue import State
from copywatch.state.overlay import OverlayStore
from copywatch.state.tables import StepReport, TableState, table_key
from copywatch.watch.bad_records import BAD_RECORD, failure_of, tell
from copywatch.watch.recording import TableOutcome, record
from copywatch.watch.runner import Examination


def record_contained(
    context: Context, job: str, table: str, examine: Callable[[], Examination]
) -> TableOutcome:
    examined = None
    try:
        examined = examine()
        reports = examined.before.state.steps.values()
        if any(report.failure and report.failure.reason == BAD_RECORD for report in reports):
            # Rehearsed, or the incident would close just before the same write fails again.
            record(replace(context, state=State(OverlayStore(context.state.store))), examined)
        return record(context, examined)
    except BadRecord as fault:
        failure = failure_of(fault, job, table)
    found = (*(examined.verdict.findings if examined else ()), failure)
    report = StepReport(context.now, failure=failure)

    def failed(stored: TableState | None) -> TableState:
        """Under the heaviest step, so that a light check does not pass for recovery."""
        stored = stored or TableState()
        return replace(stored, steps=stored.steps | {"rows": report})

    tell(context, Subject(Scope.TABLE, job, table), (f for f in found if not f.connection))
    with suppress(BadRecord):
        context.state.tables.update(table_key(job, table), failed)
    return TableOutcome(found, Checked(job, table), frozenset())
