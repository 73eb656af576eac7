"""Each of a table's checks, as a step: from frozen inputs and its own memory to a verdict and new memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from checks.acceptance import Known, counts_beyond, mended_differences
from checks.columns import find_column
from checks.counts.memory import CountMemory
from checks.findings import Kind, Severity, Unreadable, Verdict
from checks.freshness.contract import FreshnessMemory, judge_freshness
from checks.jobs import Tolerance
from checks.pairing import counterpart, matching_key
from checks.rows.comparison import Comparison, compare
from checks.rows.file_findings import refuse_unread, unread_files
from checks.rows.inspection import Inspection
from checks.rows.recent import reconcile_recent
from checks.rows.recipe import is_recipe
from checks.rows.reconciliation import Reconciled, RowMemory, reconcile
from checks.rows.slices import Sliced
from checks.rows.sweep import SweepMemory, sweep
from checks.rows.whole_rows import by_whole_rows
from checks.schema.headroom import HeadroomMemory, judge_headroom
from checks.schema.judgement import SchemaMemory, judge_schema
from copywatch.base.depth import Depth
from copywatch.state.tables import Accepted
from copywatch.watch.file_traffic import despite_traffic
from copywatch.watch.inputs import Inputs, TableMemory
from copywatch.watch.sides import Skipped

M = TypeVar("M")


@dataclass(frozen=True)
class Outcome(Generic[M]):
    verdict: Verdict
    memory: M
    rows: int | None = None  # The source rows that it compared.
    inspection: Inspection | None = None  # Where that was all of them.
    stopped: Unreadable | Skipped | None = None  # Why it has no verdict. Its memory counts even so.


@dataclass(frozen=True)
class Step(Generic[M]):
    name: str
    least_depth: Depth
    run: Callable[[Inputs, M], Outcome[M]]
    recall: Callable[[TableMemory], M]
    retain: Callable[[TableMemory, M], TableMemory]


@dataclass(frozen=True)
class RowsMemory:
    by_key: RowMemory
    by_count: CountMemory
    sliced: Sliced
    accepted: Accepted
    known: Known
    failed_last_time: bool

    @classmethod
    def recall(cls, memory: TableMemory) -> "RowsMemory":
        state, last = memory.state, memory.state.steps.get("rows")
        failed = bool(last and last.failure)
        return cls(state.rows, state.counts, state.sliced, memory.accepted, memory.known, failed)

    def within(self, memory: TableMemory) -> TableMemory:
        state = replace(memory.state, rows=self.by_key, counts=self.by_count, sliced=self.sliced)
        return TableMemory(state, self.known, self.accepted)


def comparison_for(inputs: Inputs, memory: RowMemory) -> Comparison | None:
    """None for a table that is compared by count."""
    spec, destination, source = inputs.spec, inputs.sides.destination(), inputs.sides.source()
    key = matching_key(spec, source, destination)
    # A dropped primary key weakens nothing, and `key: none` cannot see a loss by key mended.
    is_open = bool(memory.lost and memory.ledger.losses)
    if not key and (spec.key is None or is_open):
        copied = (counterpart(spec, name, destination.columns, source.columns) for name in memory.key)
        key = memory.key if all(copied) and all(find_column(n, source.columns) for n in memory.key) else ()
    # A `tolerance` speaks of counts.
    is_counted = spec.key is not None or spec.tolerance != Tolerance()
    if not key and is_counted and not (is_open and is_recipe(memory.ledger.key)):
        return None
    comparison = compare(spec, key, source, destination, inputs.now)
    return comparison if key else by_whole_rows(comparison, memory.ledger)


def _freshness(inputs: Inputs, memory: FreshnessMemory) -> Outcome[FreshnessMemory]:
    if inputs.spec.freshness is None:
        return Outcome(Verdict(covers=frozenset({Kind.FRESHNESS_BROKEN})), memory)
    source = inputs.sides.source if inputs.sides.has_source else None
    run = inputs.runs.last_writer if inputs.runs else None
    own = (
        run if run and (run.table or len(inputs.job.tables) == 1) else None
    )  # A job's total may be another's.
    return Outcome(*judge_freshness(inputs.spec, inputs.sides.destination(), source, memory, inputs.now, own))


def _rows(inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
    return despite_traffic(inputs, lambda: _compared(inputs, memory))


def _compared(inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
    if not inputs.sides.has_source:
        inputs.sides.destination().require_files()
        return Outcome(Verdict(remarks=("Rows are not compared: the job has no `source`.",)), memory)
    destination, source = inputs.sides.destination(), inputs.sides.source()
    landing = memory.by_key.ledger.landing
    has_matched = bool(landing and source.files and landing.pattern == source.files.pattern)
    refuse_unread(destination, source, has_matched=has_matched or memory.by_count != CountMemory())
    comparison = comparison_for(inputs, memory.by_key)
    if comparison is None:
        return _counts(inputs, memory)
    # What stopped the last comparison may lie among the older rows.
    if inputs.depth is Depth.RECENT and not memory.failed_last_time:
        done = reconcile_recent(comparison, memory.by_key, inputs.options, may_escalate=inputs.may_escalate)
        return concluded(inputs, memory, done)
    done = reconcile(comparison, memory.by_key, inputs.options, values=inputs.depth is Depth.VALUES)
    return concluded(inputs, memory, done)


def concluded(inputs: Inputs, memory: RowsMemory, done: Reconciled) -> Outcome[RowsMemory]:
    accepted, by_key = memory.accepted, done.memory
    if done.whole:
        accepted = accepted.without(mended_differences(inputs.options.accepted, accepted.highest, done.whole))
    again = min(filter(None, (by_key.look_again_at, accepted.next_end(inputs.now))), default=None)
    memory = replace(memory, by_key=replace(by_key, look_again_at=again), accepted=accepted)
    return Outcome(done.verdict, memory, done.rows, done.whole)


def _counts(inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
    sides = inputs.sides.source(), inputs.sides.destination()
    for side in sides:
        side.require_files()
        if (files := side.files) and side.has_more_rows_than(-1) and files.faults:
            raise unread_files(files)  # A count of the other files proves nothing.
    verdict, by_count, shortfall = counts_beyond(
        memory.known, inputs.spec, sides, inputs.runs, memory.by_count, inputs.now
    )
    if inputs.spec.key is None and (primary := ", ".join(sides[0].primary_key)):
        remark = f"Compared by count: the destination lacks the key ({primary}). Map it under `columns`."
        verdict += Verdict(remarks=(remark,))
    by_key = replace(memory.by_key, look_again_at=memory.accepted.next_end(inputs.now))
    return Outcome(
        verdict,
        replace(memory, by_key=by_key, by_count=by_count, known=replace(memory.known, shortfall=shortfall)),
    )


def _schema(inputs: Inputs, memory: SchemaMemory) -> Outcome[SchemaMemory]:
    ref = inputs.table.source
    if ref is None or not inputs.sides.has_source:
        return Outcome(Verdict(), memory)
    destination, source = inputs.sides.destination(), inputs.sides.source()
    if any(side.files and not side.files.show_columns() for side in (source, destination)):
        return Outcome(Verdict(), memory)
    # Rows that are lost need their cause at once.
    lost = any(f.severity is Severity.FAILING and f.kind is not Kind.FRESHNESS_BROKEN for f in inputs.found)
    origin = " ".join((ref.query or str(ref)).casefold().split())
    rescan = lost or inputs.depth >= Depth.FULL
    return Outcome(*judge_schema(inputs.spec, origin, source, destination, memory, inputs.now, rescan=rescan))


def _headroom(inputs: Inputs, memory: HeadroomMemory) -> Outcome[HeadroomMemory]:
    if not inputs.sides.has_source:
        return Outcome(Verdict(), memory)
    destination, source = inputs.sides.destination(), inputs.sides.source()
    outgrown = [name for name, found in inputs.misfits.items() if found.count]
    return Outcome(
        *judge_headroom(inputs.spec, source, destination, source.estimates, outgrown, memory, inputs.now)
    )


def _sweep(inputs: Inputs, memory: tuple[SweepMemory, RowMemory]) -> Outcome[tuple[SweepMemory, RowMemory]]:
    days, (own, rows) = inputs.spec.sweep_days, memory
    is_due = days and inputs.sides.has_source and rows.terms == inputs.spec.terms
    if days and is_due and (comparison := comparison_for(inputs, rows)):
        verdict, own, rows = sweep(comparison, days, own, rows, inputs.options)
        return Outcome(verdict, (own, rows))
    return Outcome(Verdict(), memory)


def _skew(inputs: Inputs, _: None) -> Outcome[None]:
    if inputs.spec.partition is None or not inputs.sides.has_source:
        return Outcome(Verdict.covering([Kind.PARTITION_SKEW], of_runs=False), None)
    from checks.performance.skew import predict_skew

    return Outcome(predict_skew(inputs.spec, inputs.sides.source()), None)


def _step(name: str, least_depth: Depth, run: Callable[[Inputs, M], Outcome[M]]) -> Step[M]:
    """One whose memory is the field of its name in the table's state."""
    return Step(
        name,
        least_depth,
        run,
        lambda memory: getattr(memory.state, name),
        lambda memory, own: replace(memory, state=replace(memory.state, **dict[str, Any]({name: own}))),
    )


ROWS = Step("rows", Depth.RECENT, _rows, RowsMemory.recall, lambda memory, own: own.within(memory))
SCHEMA = _step("schema", Depth.LIGHT, _schema)
SWEEP = Step(
    "sweep",
    Depth.FULL,
    _sweep,
    lambda memory: (memory.state.sweep, memory.state.rows),
    lambda memory, own: replace(memory, state=replace(memory.state, sweep=own[0], rows=own[1])),
)
STEPS: tuple[Step[Any], ...] = (
    _step("freshness", Depth.LIGHT, _freshness),
    ROWS,
    SCHEMA,
    _step("headroom", Depth.FULL, _headroom),
    SWEEP,
    Step("skew", Depth.FULL, _skew, lambda _: None, lambda memory, _: memory),
)


def steps_at(depth: Depth) -> list[Step[Any]]:
    return [step for step in STEPS if depth >= step.least_depth]
