"""A copy job and its destination. It keeps a watermark of its own, which no check can read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

from benchmarks.detection.plan import MINUTE, Agenda, Plan
from benchmarks.detection.source import REGIONS, Row, Source

RUN_LENGTH = 20 * MINUTE


class Copy(NamedTuple):
    row: Row
    current: bool = True  # Not so for a closed version, or a row of an earlier snapshot.


Copies = dict[int, tuple[Copy, ...]]
Batch = list[tuple[int, Row]]


@dataclass(frozen=True)
class Attempt:
    began: int
    ends: int
    outcome: str
    rows: int


class Job:
    def __init__(self, plan: Plan, agenda: Agenda, source: Source, random: Random) -> None:
        self._plan, self._agenda, self._source, self._random = plan, agenda, source, random
        self.copies: Copies = {}
        self.attempts: list[Attempt] = []
        self.mark: int | None = None
        self.regions = REGIONS  # Its filter takes those below this.
        self.truncates = False  # The next run empties the table first.
        self.busy_until = 0
        self.restore()

    def restore(self) -> None:
        """Takes away whatever made it misbehave."""
        self.forced: str | None = None  # Each run's outcome, or "stopped".
        self.drops: Callable[[int], bool] = lambda _: False  # Keys that a run leaves out, and stays green.
        self.drops_deletes = False

    def run(self, outcome: str = "succeeded", lasting: int = RUN_LENGTH) -> None:
        """One that is cancelled, failed or stuck leaves what it has committed."""
        outcome, now = self.forced or outcome, self._agenda.now
        if outcome == "stopped":
            return
        read = self._select()
        batch = [(key, row) for key, row in read if not self.drops(key)]
        self._random.shuffle(batch)
        steps = [self._begin, *(partial(self._write, batch[part::3]) for part in range(3))]
        steps.append(partial(self._end, read, batch, set(self._source.rows)))
        if outcome != "succeeded":
            steps = [] if self._plan.atomic else steps[: self._random.randint(2, 3)]
        if self._plan.atomic:
            self._agenda.at(now + lasting, lambda: [step() for step in steps])
        else:
            for place, step in enumerate(steps, 1):
                self._agenda.at(now + lasting * place // 5, step)
        self.busy_until = now + lasting
        self.attempts.append(
            Attempt(now, now + (2**30 if outcome == "stuck" else lasting), outcome, len(batch))
        )

    def _select(self) -> Batch:
        rows = [(key, row) for key, row in self._source.rows.items() if row.region < self.regions]
        if not self._plan.watermark:
            return rows
        today = (
            self._source.present() if self._plan.watermark == "date" else None
        )  # Held back until it is over.
        return [
            (key, row) for key, row in rows if row.stamp not in (None, today) and row.stamp > (self.mark or 0)
        ]

    def _begin(self) -> None:
        if self._plan.write == "overwrite" or self.truncates:
            self.copies = {}

    def _write(self, batch: Batch) -> None:
        for key, row in batch:
            before = self.copies.get(key, ()) if self._plan.write in ("append", "scd2") else ()
            if self._plan.write == "scd2":
                before = tuple(Copy(copy.row, False) for copy in before if copy != Copy(row))
            self.copies[key] = (*before, Copy(row))

    def _end(self, read: Batch, written: Batch, alive: set[int]) -> None:
        if self._plan.mirrors_deletes and not self.drops_deletes:
            for key in self.copies.keys() - alive:
                closed = tuple(Copy(copy.row, False) for copy in self.copies[key])
                self.copies[key] = closed if self._plan.write == "scd2" else ()
        # A load that writes nothing shows only in the run's record. Without one, the last snapshot stands.
        if self._plan.takes_snapshots and (written or self._plan.run_source not in (None, "failing")):
            loaded = dict(written)
            for key, held in self.copies.items():
                self.copies[key] = tuple(Copy(copy.row, copy.row == loaded.get(key)) for copy in held)
        self.mark = max([self.mark or 0, *(row.stamp or 0 for _, row in read)])
        self.truncates = False
