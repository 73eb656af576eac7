"""The run record that every run source yields, and what the table checks need to know of the history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import pairwise

# What a record is about: a table, else a pipeline's activity, else the whole job.
Lane = tuple[str | None, str | None]
WHOLE_JOB: Lane = (None, None)

# Logs lag by up to 10 min, so what ended more recently may have a retry or a next turn that has not arrived.
LOG_LAG = timedelta(minutes=15)


class RunStatus(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RUNNING = "running"
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True)
class Partition:
    rows: int | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Run:
    """One run of a job, or its part for one table. An absent count is unknown, not zero."""

    job: str
    run_id: str
    status: RunStatus
    started_at: datetime
    table: str | None = None  # The destination's name.
    ended_at: datetime | None = None
    rows_read: int | None = None
    rows_written: int | None = None
    rows_skipped: int | None = None
    retries: int | None = None
    error_code: str | None = None
    error: str | None = None
    partitions: tuple[Partition, ...] = ()
    item_id: str | None = None
    files_read: int | None = None
    bytes_read: int | None = None
    parallel_copies: int | None = None
    inconsistent: bool = False  # Consistency verification found or skipped inconsistent data.
    source_type: str | None = None  # As Fabric names it; a Lakehouse source reads two rows per update.
    activity: str | None = None  # The pipeline activity that did the copy.
    derived_id: bool = False  # The source had no id, so the run matches others by job and time.
    attempt: bool = False  # A log line about a failed attempt, after which the run may have gone on.
    turns: int = 1  # The copies that it adds up. Of two reports of a loop, the later has more.
    borrowed_times: bool = False  # Its times are those of an activity that spent them on a larger table.
    queued: bool = False  # Not known to have begun. It may be writing, but its time does not count.
    skipped_as: str | None = None  # The status for which it is left out: an unknown one, or a duplicate's.

    @property
    def lane(self) -> Lane:
        return (self.table, None) if self.table else (None, self.activity)

    @property
    def last_seen(self) -> datetime:
        return self.ended_at or self.started_at

    @property
    def unwritten(self) -> int:
        """Rows known to have been read and not written."""
        if self.rows_read is None or self.rows_written is None:
            return 0
        return max(self.rows_read - self.rows_written, 0)

    def as_of(self, now: datetime) -> "Run":
        """A run that ends after `now` is still running."""
        if self.last_seen <= now:
            return self
        return replace(self, status=RunStatus.RUNNING, ended_at=None)


@dataclass(frozen=True)
class RunContext:
    """One table's run history, as far as proof of loss depends on it."""

    latest: Run
    only_run: bool  # No earlier run is known, so the latest may be the first load.
    visible: bool  # The latest run ended longer ago than the destination lags.
    last_success: datetime | None  # When the latest successful run that is visible began.
    last_writer: Run | None = None  # The latest successful run that wrote rows.
    skips: tuple[tuple[datetime, int], ...] = ()  # When each run that skipped rows began, and how many.
    overlapped: bool = False  # An earlier run is still going, or may not show yet.
    overtaken_at: datetime | None = None  # When a run was last known to write after a later one began.
    answered: bool = True  # Every run source answered in this pass, so no run is missing for want of one.
    recent: tuple[Run, ...] = ()  # In order of start.
    lag: timedelta = timedelta()  # How long a finished run takes to show at the destination.
    usual_gap: timedelta | None = None  # Between two runs, where they are regular.
    longest_gap: timedelta | None = None


def overtaken_at(runs: Sequence[Run]) -> datetime | None:
    """`runs` are in order of start."""
    pairs = ((run, later) for run, later in pairwise(runs) if run.run_id != later.run_id)
    ends = (run.ended_at or later.last_seen for run, later in pairs if _outlasts(run, later.started_at))
    return max(ends, default=None)


def _outlasts(run: Run, at: datetime) -> bool:
    return run.status is RunStatus.RUNNING or run.last_seen > at
