"""What the run history allows a comparison to conclude."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.runs import RunContext, RunStatus


@dataclass(frozen=True)
class RunEvidence:
    # Why the destination's highest watermark may be ahead of the job's own. None where it is not.
    doubt: str | None
    writing: bool
    # A difference that was first seen at or before this time has had its chance to be copied.
    horizon: datetime | None
    broke_off: bool = False  # The latest run failed or was cancelled.
    overlapped: bool = False
    has_history: bool = True
    counts_skips: bool = False  # The history says how many rows a run skipped.
    overtaken_at: datetime | None = None

    @property
    def unfinished(self) -> bool:
        """Whether the destination may hold only part of what the latest run meant to write."""
        return self.writing or self.broke_off


def run_evidence(
    runs: RunContext | None, grace: timedelta, destination_rows: int, now: datetime
) -> RunEvidence:
    if runs is None:
        return RunEvidence(None, False, now - grace, has_history=False)
    counts_skips = runs.latest.rows_skipped is not None
    return replace(
        _by_latest(runs, destination_rows), counts_skips=counts_skips, overtaken_at=runs.overtaken_at
    )


def _by_latest(runs: RunContext, destination_rows: int) -> RunEvidence:
    # A run that began at the very moment of a sighting did not begin later.
    horizon = runs.last_success and runs.last_success - timedelta(microseconds=1)
    latest = runs.latest
    if latest.status is RunStatus.RUNNING:
        return RunEvidence("a run is in progress", True, horizon)
    if not runs.visible:
        return RunEvidence("the latest run may not show at the destination yet", True, horizon)
    if latest.status is not RunStatus.SUCCEEDED:
        ending = "failed" if latest.status is RunStatus.FAILED else "was cancelled"
        return RunEvidence(f"the latest run {ending}", False, horizon, broke_off=True)
    incremental = latest.rows_written is not None and latest.rows_written * 2 < destination_rows
    if runs.only_run and not incremental:
        return RunEvidence("the latest run is the first load", False, horizon)
    return RunEvidence(None, False, horizon, overlapped=runs.overlapped)
