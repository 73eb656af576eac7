"""Only a reload excuses rows that were there and are gone, and for no longer than the job's timeout."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from checks.jobs import TableSpec, Write
from checks.rows.ledger import Reload
from checks.run_evidence import RunEvidence
from checks.runs import RunStatus

_SOONEST = timedelta(minutes=5)


@dataclass(frozen=True)
class Excuse:
    reload: Reload
    until: datetime

    def look_again_at(self, now: datetime) -> datetime:
        """Ever later, so that the looks do not keep step with the job's schedule."""
        return min(self.until, now + max(_SOONEST, now - self.reload.since))


def noted(before: Reload | None, rows: int, now: datetime) -> Reload:
    if before and before.rows == rows:
        return before
    return Reload(before.since if before else now, rows, now)


def unconfirmed_until(reload: Reload, spec: TableSpec) -> datetime:
    """A table whose count moves is being written. It has to be seen whole once within the grace, though."""
    return min(reload.unchanged_since + spec.timeout, reload.since + max(spec.grace, spec.timeout))


def writing_until(evidence: RunEvidence, spec: TableSpec) -> datetime:
    """By when the listed runs should all show at the destination."""
    runs = evidence.runs
    if runs is None or not evidence.writing:
        return evidence.now
    return runs.lag + max(
        run.started_at + spec.timeout if run.status is RunStatus.RUNNING else run.last_seen
        for run in runs.recent or (runs.latest,)
    )


def ahead_of(deadline: datetime | None, spec: TableSpec, now: datetime) -> datetime | None:
    """When to look, so that a table which only seems to be reloading cannot put the deadline off."""
    is_worth_a_look = deadline and now < deadline - spec.timeout and 4 * spec.timeout <= spec.grace
    return deadline - spec.timeout if deadline and is_worth_a_look else deadline


def excuse(
    reload: Reload, evidence: RunEvidence, spec: TableSpec, *, atomic: bool, last_look: datetime | None
) -> Excuse | None:
    now = evidence.now
    in_batches = spec.write is Write.OVERWRITE and not atomic
    until = now
    if evidence.writing and (in_batches or not evidence.had_chance(reload.since)):
        until = writing_until(evidence, spec)
    elif in_batches and not _is_accounted_for(reload, evidence, last_look):
        until = unconfirmed_until(reload, spec)
    return Excuse(reload, until) if now < until else None


def _is_accounted_for(reload: Reload, evidence: RunEvidence, last_look: datetime | None) -> bool:
    """Whether the latest known run is what left the table so."""
    if evidence.runs is None or (last_look and not evidence.shown_since(last_look)):
        return False
    runs = evidence.runs
    # Until the job's pace is known, the next run may have begun at any time.
    is_up_to_date = bool(runs.usual_gap or runs.longest_gap) and not evidence.may_be_behind
    return runs.latest.rows_written == reload.rows or is_up_to_date
