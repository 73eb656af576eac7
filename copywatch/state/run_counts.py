"""A job's runs, counted by the day on which they began. The counts outlive the run history."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256

from checks.history.tally import RunTally
from copywatch.state.days import KEPT

_SPARE = 200  # Runs remembered beyond the history's, which another writer may be ahead of.

Counts = tuple[int, int, int]  # Runs, failed and retried.


@dataclass(frozen=True)
class RunCounts:
    days: dict[str, Counts] = field(default_factory=dict)  # By ISO day.
    # What each recent run has added, so that a later report of it corrects the counts: by a digest of its id,
    # its start in Unix seconds, the number of its records, and its counts.
    recent: dict[str, tuple[int, int, Counts]] = field(default_factory=dict)
    floor: int = 0  # The latest start among the runs that are no longer remembered.

    @property
    def last_day(self) -> datetime | None:
        return datetime.fromisoformat(max(self.days)).replace(tzinfo=UTC) if self.days else None

    def with_runs(self, runs: Iterable[RunTally], kept: Iterable[str]) -> "RunCounts":
        """`kept` are the ids that stay in the history. Repeating it changes nothing."""
        days, recent = dict(self.days), dict(self.recent)
        for run in runs:
            name, start = _digest(run.run_id), int(run.started_at.timestamp())
            if name not in recent and start <= self.floor:
                continue
            start, records, before = recent.get(name, (start, 0, (0, 0, 0)))
            if run.records < records and before[0]:  # The history has dropped a part of it.
                continue
            after = (int(run.has_ended), int(run.failed), int(run.retried))
            day = datetime.fromtimestamp(start, UTC).date().isoformat()
            total, failed, retried = (
                n - b + a for n, b, a in zip(days.get(day, (0, 0, 0)), before, after, strict=True)
            )
            days[day], recent[name] = (total, failed, retried), (start, run.records, after)
        gone = sorted(recent.keys() - set(map(_digest, kept)), key=lambda name: (recent[name][0], name))[
            :-_SPARE
        ]
        floor = max([self.floor, *(recent.pop(name)[0] for name in gone)])
        # By number and not by age, so that a run with a wrong date removes nothing that counts.
        return RunCounts(dict(sorted(days.items())[-KEPT.days - 31 :]), recent, floor)


def run_counts_key(job: str) -> str:
    return repr((job,))


def _digest(run_id: str) -> str:
    return sha256(run_id.encode()).hexdigest()[:12]
