"""The one runner of a table's steps, for the command, the worker, `accept` and `repair`."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from time import perf_counter
from traceback import format_tb
from typing import Any, TypeVar

from checks.acceptance import without_known
from checks.findings import Kind, Severity, Unreadable, Verdict
from checks.schema.narrowing import blame_narrowing
from checks.second_look import after_look, awaited, lag_could_explain, never_confirmed, without_doubted
from copywatch.base.depth import Depth
from copywatch.base.errors import StateError
from copywatch.watch.inputs import Inputs, TableMemory
from copywatch.watch.race_guard import RaceGuard
from copywatch.watch.sides import Skipped
from copywatch.watch.steps import Outcome, Step

_log = logging.getLogger(__name__)
M = TypeVar("M")


@dataclass(frozen=True)
class Examination:
    """What the steps made of a table. None of it is stored until it is recorded."""

    inputs: Inputs
    before: TableMemory
    after: TableMemory
    outcomes: dict[str, Outcome[Any]]
    guard: RaceGuard
    seconds: float

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: o.verdict for name, o in self.outcomes.items() if not isinstance(o.stopped, Skipped)}

    @property
    def verdict(self) -> Verdict:
        verdict = sum(self.verdicts.values(), Verdict())
        # The sweep's finding takes in the altered rows that the comparison before it knew of.
        outdated = [finding for finding in verdict.findings if finding.kind is Kind.VALUES_ALTERED][:-1]
        return replace(
            verdict, findings=blame_narrowing(tuple(f for f in verdict.findings if f not in outdated))
        )

    @property
    def skipped(self) -> list[str]:
        return [str(o.stopped) for o in self.outcomes.values() if isinstance(o.stopped, Skipped)]


def run_steps(inputs: Inputs, before: TableMemory, steps: Iterable[Step[Any]]) -> Examination:
    started, guard = perf_counter(), RaceGuard(before.state)
    memory, outcomes = before, dict[str, Outcome[Any]]()
    for step in steps:
        found = tuple(finding for outcome in outcomes.values() for finding in outcome.verdict.findings)
        own = replace(inputs, found=found, misfits=memory.state.schema.misfits)
        outcomes[step.name], memory = _looked_twice(step, own, memory)
    return Examination(inputs, before, memory, outcomes, guard, perf_counter() - started)


def _looked_twice(step: Step[Any], inputs: Inputs, before: TableMemory) -> tuple[Outcome[Any], TableMemory]:
    """A fault that a lagging side could explain is looked at again: at once if it catches up, else later."""
    outcome, memory = _judged(step, inputs, before)
    lagged = inputs.sides.may_lag
    if lagged and lag_could_explain(outcome.verdict) and inputs.sides.catch_up():
        outcome, memory = _judged(step, inputs, before)
    earlier = before.state.suspicions.get(step.name, {})
    if not (lagged or earlier):
        return outcome, memory
    is_partial = outcome.stopped is not None or inputs.depth is Depth.RECENT
    own = after_look(
        earlier, outcome.verdict, inputs.now, is_current=not inputs.sides.may_lag, is_partial=is_partial
    )
    if doubted := [each for each in lag_could_explain(outcome.verdict) if not own[each.kind].confirmed]:
        rest = without_doubted(outcome.verdict, doubted)
        if any(finding.severity is Severity.FAILING for finding in rest.findings):
            outcome = replace(outcome, verdict=rest)
        else:
            failure = never_confirmed(own)
            verdict = Verdict((failure.finding(inputs.job.name, inputs.table.name),) if failure else ())
            stop = failure or Skipped(awaited(doubted[0]))
            outcome, memory = Outcome(verdict, step.recall(before), stopped=stop), before
    suspicions = {name: each for name, each in (before.state.suspicions | {step.name: own}).items() if each}
    return outcome, replace(memory, state=replace(memory.state, suspicions=suspicions))


def _judged(step: Step[Any], inputs: Inputs, memory: TableMemory) -> tuple[Outcome[Any], TableMemory]:
    outcome = attempt(step, inputs, step.recall(memory))
    verdict, memory = outcome.verdict, step.retain(memory, outcome.memory)
    if isinstance(outcome.stopped, Unreadable):
        inputs.sides.note(outcome.stopped)
        verdict = Verdict((outcome.stopped.finding(inputs.job.name, inputs.table.name),))
    verdict, still_known = without_known(verdict, memory.known.findings, inputs.now)
    if set(still_known) != set(memory.known.findings):
        memory = replace(memory, known=replace(memory.known, findings=still_known))
    return replace(outcome, verdict=verdict), memory


def attempt(step: Step[M], inputs: Inputs, memory: M) -> Outcome[M]:
    try:
        return step.run(inputs, memory)
    except (Unreadable, Skipped) as stop:
        return Outcome(Verdict(), memory, stopped=stop)
    except StateError:
        raise
    except Exception as error:  # One broken table stops no other. The message could hold a row value.
        _log.debug(
            "The %s check of %s failed:\n%s", step.name, inputs.key, "".join(format_tb(error.__traceback__))
        )
        fault = Unreadable(
            f"The {step.name} check met an unexpected {type(error).__name__}.",
            "This is a fault in copywatch. Please report it, with the table's column types.",
        )
        return Outcome(Verdict(), memory, stopped=fault)
