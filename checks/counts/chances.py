"""Which rows have had their chance to be copied, by earlier counts and the run history."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from checks.counts.memory import DAY, CountMemory, CountSighting
from checks.jobs import TableSpec, Write
from checks.runs import RunContext, RunStatus


@dataclass(frozen=True)
class Chances:
    """Each sighting is the latest from before its time."""

    spec: TableSpec
    runs: RunContext | None
    memory: CountMemory  # As the last look left it.
    atomic: bool
    writing: bool
    outlasted: CountSighting | None  # A run that began later has succeeded.
    expired: CountSighting | None  # `grace` ago.
    overdue: CountSighting | None  # The later of those two.
    last_cycle: CountSighting | None  # A day ago, or the schedule's longest gap if that is more.
    due: CountSighting | None  # The latest of all.

    @property
    def settled(self) -> int | None:
        """The watermark up to which no run can be half written."""
        lines = (self.memory.line, self.due.passed if self.due else None)
        return max((line for line in lines if line is not None), default=None)

    def is_complete(self, destination_rows: int) -> bool:
        """Whether the destination can be taken to hold whole runs only."""
        if self.writing:
            return False
        last, run = self.memory.latest, self.runs.latest if self.runs else None
        if self.atomic or last is None:
            return True
        if run is None or run.status is not RunStatus.SUCCEEDED:
            return False
        if self.spec.write is Write.OVERWRITE:
            return True
        gained = destination_rows - last.destination - last.older
        is_new = run.run_id != self.memory.ended_run
        return is_new and (run.rows_written is None or gained <= run.rows_written)

    def may_be_reloading(self, destination_rows: int, now: datetime) -> bool:
        """A reload excuses a shortfall for as long as it can last, and a row of them until the deadline."""
        since, last = self.memory.short_since or now, self.memory.latest
        success = self.runs.last_success if self.runs else None
        if self.spec.write is not Write.OVERWRITE or now - max(since, success or since) >= self.spec.grace:
            return False
        if self.runs or self.atomic or last is None:
            return self.writing
        return now - since < self.spec.timeout or destination_rows != last.destination + last.older


def find_chances(
    spec: TableSpec, runs: RunContext | None, memory: CountMemory, atomic: bool, now: datetime
) -> Chances:
    # A run that never ends must not hold off the check for ever.
    writing = (
        runs is not None
        and not atomic
        and (runs.latest.status is RunStatus.RUNNING or not runs.visible or runs.overlapped)
        and now - runs.latest.last_seen < min(DAY, spec.grace)
    )
    # A run that began at the very moment of a sighting did not begin later.
    success = runs.last_success - timedelta(microseconds=1) if runs and runs.last_success else None
    deadline = now - spec.grace
    horizon = max(deadline, success or deadline)
    # `grace` is twice the schedule's longest gap.
    cycle = (memory.yesterday or now) - (max(spec.grace / 2, DAY) - DAY)
    seen = map(memory.seen_by, (success, deadline, horizon, cycle, max(cycle, horizon)))
    return Chances(spec, runs, memory, atomic, writing, *seen)
