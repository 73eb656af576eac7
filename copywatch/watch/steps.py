"""Each of a table's checks, as a step: from frozen inputs and its own memory to a verdict and new memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from checks.acceptance import Known, counts_beyond, mended_differences
from checks.counts.memory import CountMemory
from checks.findings import Kind, Severity, Unreadable, Verdict
from checks.freshness.contract import FreshnessMemory, judge_freshness
from checks.pairing import matching_key
from checks.rows.comparison import Comparison, compare
from checks.rows.inspection import Inspection
from checks.rows.reconciliation import RowMemory, reconcile, reconcile_recent
from checks.rows.slices import Sliced
from checks.rows.sweep import SweepMemory, sweep
from checks.rows.values import with_values
from checks.schema.headroom import HeadroomMemory, judge_headroom
from checks.schema.judgement import SchemaMemory, judge_schema
from copywatch.base.depth import Depth
from copywatch.state.tables import Accepted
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


def comparison_for(inputs: Inputs) -> Comparison | None:
    """None for a table that is compared by count."""
    destination, source = inputs.sides.destination(), inputs.sides.source()
    key = matching_key(inputs.spec, source, destination)
    return compare(inputs.spec, key, source, destination, inputs.now) if key else None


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
    if not inputs.sides.has_source:
        return Outcome(Verdict(remarks=("Rows are not compared: the job has no `source`.",)), memory)
    comparison = comparison_for(inputs)
    if comparison is None:
        return _counts(inputs, memory)
    comparison, remarks = with_values(comparison) if inputs.depth is Depth.VALUES else (comparison, ())
    # What stopped the last comparison may lie among the older rows.
    method = reconcile_recent if inputs.depth is Depth.RECENT and not memory.failed_last_time else reconcile
    done, accepted = method(comparison, memory.by_key, inputs.options), memory.accepted
    if done.whole:
        mended = mended_differences(accepted.fingerprints, accepted.highest, done.whole)
        accepted = replace(accepted, fingerprints=accepted.fingerprints - mended)
    memory = replace(memory, by_key=done.memory, accepted=accepted)
    return Outcome(done.verdict + Verdict(remarks=remarks), memory, done.rows, done.whole)


def _counts(inputs: Inputs, memory: RowsMemory) -> Outcome[RowsMemory]:
    sides = inputs.sides.source(), inputs.sides.destination()
    verdict, by_count, shortfall = counts_beyond(
        memory.known, inputs.spec, sides, inputs.runs, memory.by_count, inputs.now
    )
    if inputs.spec.key is None and (primary := ", ".join(sides[0].primary_key)):
        remark = f"Compared by count: the destination lacks the key ({primary}). Map it under `columns`."
        verdict += Verdict(remarks=(remark,))
    return Outcome(
        verdict, replace(memory, by_count=by_count, known=replace(memory.known, shortfall=shortfall))
    )


def _schema(inputs: Inputs, memory: SchemaMemory) -> Outcome[SchemaMemory]:
    ref = inputs.table.source
    if ref is None or not inputs.sides.has_source:
        return Outcome(Verdict(), memory)
    destination, source = inputs.sides.destination(), inputs.sides.source()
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


def _sweep(inputs: Inputs, memory: SweepMemory) -> Outcome[SweepMemory]:
    days = inputs.spec.sweep_days
    if days and inputs.sides.has_source and inputs.depth is Depth.FULL and (both := comparison_for(inputs)):
        return Outcome(*sweep(both, days, memory, inputs.options))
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
SWEEP = _step("sweep", Depth.FULL, _sweep)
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
