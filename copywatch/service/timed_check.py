"""One invocation's share of a table's check: the steps that are left, for as long as there is time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from checks.findings import Unreadable, Verdict
from checks.rows.comparison import Comparison
from checks.rows.slices import Sliced, compare_slice
from checks.wording import duration
from copywatch.base.depth import Depth
from copywatch.engines.failures import TooLarge
from copywatch.service.deadline import OutOfTime, TimedOut, TimedPool
from copywatch.state.schedules import Ticket
from copywatch.watch.inputs import Inputs, TableMemory
from copywatch.watch.runner import attempt
from copywatch.watch.steps import ROWS, Outcome, RowsMemory, Step, comparison_for, concluded, steps_at

_FINER = 4
_MOST_SLICES = 64


@dataclass
class TimedCheck:
    pool: TimedPool
    ticket: Ticket
    # Connections that work for other tables. If one fails again for this table, the table is at fault.
    trusted: frozenset[str]
    paused: bool = False
    blamed: bool = False

    def steps(self, memory: TableMemory) -> list[Step[Any]]:
        left = [step for step in steps_at(self.ticket.depth) if step.name not in self.ticket.done]
        if self.ticket.depth is Depth.RECENT and memory.state.sliced.of > 1:
            # Any doubt about the newest rows would lead to the whole table at once.
            left = [step for step in left if step is not ROWS]
        return [replace(step, run=partial(self._run, step)) for step in left]

    def _run(self, step: Step[Any], inputs: Inputs, memory: Any) -> Outcome[Any]:
        began_early = self.pool.spent < self.pool.budget / 4
        if self.paused:  # Later steps explain what earlier ones find, so they keep their order.
            raise OutOfTime
        if step is ROWS:
            step = replace(step, run=partial(self._rows, began_early))
        outcome = attempt(step, inputs, memory)
        stop = outcome.stopped
        if isinstance(stop, OutOfTime) and began_early and not self.paused:
            stop = Unreadable(
                f"The {step.name} check does not finish in {duration(self.pool.budget)}.",
                "Index the key and the watermark, give the table a `key` or a longer `sweep`, or "
                "check it with `copywatch check`, which has no deadline.",
            )
        elif isinstance(stop, OutOfTime):
            self.paused = True
        elif isinstance(stop, Unreadable):
            severed_twice = self.ticket.severed and stop.connection in inputs.sides.reached
            if severed_twice or stop.connection in self.trusted:
                self.blamed = True
                self.pool.note(stop)
                stop = Unreadable(stop.cause, stop.advice, detail=stop.detail)
        return replace(outcome, stopped=stop)

    def _rows(self, began_early: bool, inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
        """The whole table at once, until that proves too much. Then in slices, and finer ones if need be."""
        comparison = comparison_for(inputs, memory.by_key) if inputs.sides.has_source else None
        if comparison is None:
            return ROWS.run(inputs, memory)
        slices = memory.sliced.of
        step = ROWS if slices == 1 else replace(ROWS, run=partial(self._slices, comparison))
        outcome = attempt(step, inputs, memory)
        if isinstance(outcome.stopped, OutOfTime) and (outcome.memory != memory or not began_early):
            self.paused = True
        elif isinstance(outcome.stopped, OutOfTime | TimedOut | TooLarge) and slices < _MOST_SLICES:
            self.paused = True
            return Outcome(Verdict(), replace(memory, sliced=Sliced(slices * _FINER)), stopped=OutOfTime())
        return outcome

    def _slices(self, comparison: Comparison, inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
        sliced, done = memory.sliced, None
        began = self.pool.spent
        try:
            while done is None:
                sliced, done = compare_slice(comparison, sliced, memory.by_key, inputs.options)
        except (OutOfTime, Unreadable) as stop:
            return Outcome(Verdict(), replace(memory, sliced=sliced), stopped=stop)
        quick = self.pool.spent - began < min(self.pool.shortest_timeout, self.pool.budget / 2)
        if quick and not memory.sliced.done:
            sliced = Sliced()  # What made it slow has passed.
        return concluded(inputs, replace(memory, sliced=sliced), done)
