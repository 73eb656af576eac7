"""One invocation's share of a table's check: the steps that are left, for as long as there is time."""

from dataclasses import dataclass
from functools import partial

from checks.findings import Unreadable, Verdict
from checks.rows.comparison import Comparison
from checks.rows.slices import Sliced, compare_slice
from checks.wording import duration
from copywatch.service.deadline import OutOfTime, TimedOut, TimedPool
from copywatch.state.schedules import Ticket
from copywatch.watch.runner import TableOutcome, run_steps
from copywatch.watch.steps import Depth, Step, TableCheck, steps_at

ROWS = "rows"
_FINER = 4
_MOST_SLICES = 64


@dataclass
class TimedCheck:
    check: TableCheck
    pool: TimedPool
    ticket: Ticket
    # Connections that work for other tables. If one fails again for this table, the table is at fault.
    trusted: frozenset[str]
    paused: bool = False
    blamed: bool = False

    @property
    def steps(self) -> dict[str, Step]:
        left = {
            name: step for name, step in steps_at(self.ticket.depth).items() if name not in self.ticket.done
        }
        if self.ticket.depth is Depth.RECENT and self.check.state.sliced.of > 1:
            left.pop(ROWS, None)  # Any doubt about the newest rows would lead to the whole table at once.
        return left

    def run(self) -> TableOutcome:
        return run_steps(
            self.check, {name: partial(self._run, name, step) for name, step in self.steps.items()}
        )

    def _run(self, name: str, step: Step, check: TableCheck) -> Verdict:
        began_early = self.pool.spent < self.pool.budget / 4
        if self.paused:  # Later steps explain what earlier ones find, so they keep their order.
            raise OutOfTime
        try:
            return self._rows(step, began_early) if name == ROWS else step(check)
        except OutOfTime:
            if began_early and not self.paused:
                raise Unreadable(
                    f"The {name} check does not finish in {duration(self.pool.budget)}.",
                    "Index the key and the watermark, give the table a `key` or a longer `sweep`, or "
                    "check it with `copywatch check`, which has no deadline.",
                ) from None
            self.paused = True
            raise
        except Unreadable as failure:
            severed_twice = self.ticket.severed and failure.connection in check.sides.reached
            if severed_twice or failure.connection in self.trusted:
                self.blamed = True
                self.pool.note(failure)
                raise Unreadable(failure.cause, failure.advice) from None
            raise

    def _rows(self, whole: Step, began_early: bool) -> Verdict:
        """The whole table at once, until that proves too much. Then in slices, and finer ones if need be."""
        check, before = self.check, self.check.state.sliced
        comparison = check.comparison() if check.sides.has_source else None
        if comparison is None:
            return whole(check)
        try:
            return whole(check) if before.of == 1 else self._slices(comparison, before)
        except (OutOfTime, TimedOut) as stop:
            got_on = "sliced" in check.remembered
            if isinstance(stop, OutOfTime) and (got_on or not began_early):
                self.paused = True
                raise
            if before.of >= _MOST_SLICES:
                raise
            check.remembered["sliced"], self.paused = Sliced(before.of * _FINER), True
            raise OutOfTime from None

    def _slices(self, comparison: Comparison, sliced: Sliced) -> Verdict:
        check, done = self.check, None
        began = self.pool.spent
        from_start = not sliced.done
        while done is None:
            sliced, done = compare_slice(comparison, sliced, check.state.rows, check.options)
            check.remembered["sliced"] = sliced
        if from_start and self.pool.spent - began < min(self.pool.shortest_timeout, self.pool.budget / 2):
            check.remembered["sliced"] = Sliced()  # What made it slow has passed.
        check.remembered["rows"], check.rows = done.memory, done.rows
        return done.verdict
