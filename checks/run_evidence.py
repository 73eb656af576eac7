"""What the run history allows a comparison to conclude."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from checks.runs import Run, RunContext, RunStatus

_EARLY = timedelta(minutes=10)  # By which a scheduled run may come before its time.


@dataclass(frozen=True)
class RunEvidence:
    runs: RunContext | None
    now: datetime

    @property
    def writing(self) -> bool:
        """A run is in progress, or may not show in full yet."""
        return self.runs is not None and (not self.runs.visible or self.runs.overlapped)

    @property
    def unfinished(self) -> bool:
        """The destination may hold only part of what the latest run meant to write."""
        runs = self.runs
        return runs is not None and (not runs.visible or runs.latest.status is not RunStatus.SUCCEEDED)

    @property
    def may_be_behind(self) -> bool:
        """A run that it does not list may have begun: some sources list a run only once it has ended."""
        runs = self.runs
        if runs is None or not runs.answered:
            return True
        gap = runs.usual_gap or runs.longest_gap
        return gap is not None and self.now - runs.latest.started_at >= gap - min(_EARLY, gap / 10)

    def successes_after(self, at: datetime) -> list[Run]:
        """Those that began later, and show in full."""
        return [
            run for run in self.shown_since(at) if run.status is RunStatus.SUCCEEDED and run.started_at > at
        ]

    def had_chance(self, since: datetime) -> bool:
        began = self.runs.last_success if self.runs else None
        return began is not None and began > since

    def shown_since(self, at: datetime) -> list[Run]:
        """The runs that came to show in full after this time."""
        if self.runs is None:
            return []
        ended = (run for run in self.runs.recent if run.status is not RunStatus.RUNNING)
        return [run for run in ended if at < run.last_seen + self.runs.lag <= self.now]

    def at_work_since(self, at: datetime) -> list[Run]:
        """The runs that may have written after this time, however they ended."""
        if self.runs is None:
            return []
        lag = self.runs.lag
        return [
            run for run in self.runs.recent if run.status is RunStatus.RUNNING or at < run.last_seen + lag
        ]

    def doubt(self, since: datetime | None, gained: int) -> str | None:
        """Why a run may be half written, where the destination has gained these rows since that time."""
        runs = self.runs
        if runs and runs.latest.status is RunStatus.RUNNING:
            return "a run is in progress"
        if runs and not runs.visible:
            return "the latest run may not show at the destination yet"
        if runs and runs.latest.status is not RunStatus.SUCCEEDED:
            return f"the latest run {'failed' if runs.latest.status is RunStatus.FAILED else 'was cancelled'}"
        if since is None:
            return None
        if runs is None:
            return "no run history shows that the latest run has ended"
        written = [run.rows_written for run in self.shown_since(since)]
        too_many = None not in written and gained > sum(filter(None, written))
        if self.may_be_behind or not written or too_many:
            return "a run that the history does not list may be writing"
        return None
