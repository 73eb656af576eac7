"""Each of a table's checks, as a step: read, judge, and say what to remember."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import IntEnum
from functools import cached_property
from typing import Any

from checks.acceptance import Known, counts_beyond, mended_differences
from checks.findings import Kind, Severity, Verdict
from checks.freshness.contract import judge_freshness
from checks.jobs import TableSpec
from checks.pairing import matching_key
from checks.rows.comparison import Comparison, compare, with_values
from checks.rows.inspection import CompareOptions
from checks.rows.reconciliation import reconcile, reconcile_recent
from checks.rows.sweep import sweep
from checks.runs import Run, RunContext
from checks.schema.headroom import judge_headroom
from checks.schema.judgement import judge_schema
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.state.tables import Accepted, TableBook, TableState, table_key
from copywatch.watch.sides import Sides


class Depth(IntEnum):
    """How much of a table a check reads. Each takes in those before it."""

    LIGHT = 1  # Freshness and schema.
    RECENT = 2  # The rows above what the last full comparison proved.
    FULL = 3
    VALUES = 4


@dataclass
class TableCheck:
    """One table, during one check."""

    context: Context
    job: JobConfig
    table: TableConfig
    depth: Depth
    remembered: dict[str, Any] = field(default_factory=dict)  # New values for fields of the state.
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # Of the steps that have run.
    rows: int | None = None

    @cached_property
    def spec(self) -> TableSpec:
        return self.context.config.table_spec(self.job, self.table)

    @cached_property
    def sides(self) -> Sides:
        return Sides(self.context, self.job, self.table)

    @property
    def key(self) -> str:
        return table_key(self.job.name, self.table.name)

    @cached_property
    def state(self) -> TableState:
        return TableBook(self.context.store).states.get(self.key) or TableState()

    @cached_property
    def runs(self) -> RunContext | None:
        if not self.context.config.runs:
            return None
        from copywatch.watch.runs import run_context

        destination = self.context.config.connections.get(self.job.destination or "")
        lag = destination.visible_after if destination else timedelta()
        return run_context(self.context, self.job, self.table.name, lag)

    @cached_property
    def known(self) -> Known:
        return TableBook(self.context.store).known.get(self.key) or Known()

    @cached_property
    def accepted(self) -> Accepted:
        return TableBook(self.context.store).accepted.get(self.key) or Accepted()

    @cached_property
    def options(self) -> CompareOptions:
        accepted = self.accepted
        return CompareOptions(
            now=self.context.now,
            seed=random.getrandbits(31),
            runs=self.runs,
            accepted=accepted.fingerprints,
            clock=self.context.clock,
            newer_run=self._newer_run if self.context.config.runs else None,
            full_every=self.context.config.schedule.reconciliation,
        )

    def _newer_run(self) -> Run | None:
        from copywatch.watch.runs import run_since

        return run_since(self.context, self.job, self.table.name, self.runs)

    def revise_known(self, known: Known) -> None:
        """Unless `accept` has run meanwhile."""
        if known != self.known:
            TableBook(self.context.store).known.update(
                self.key, lambda now: known if now == self.known else now
            )
            self.known = known

    def comparison(self) -> Comparison | None:
        """None for a table that is compared by count."""
        destination, source = self.sides.destination(), self.sides.source()
        key = matching_key(self.spec, source, destination)
        return compare(self.spec, key, source, destination) if key else None


def _freshness(check: TableCheck) -> Verdict:
    if check.spec.freshness is None:
        return Verdict(covers=frozenset({Kind.FRESHNESS_BROKEN}))
    source = check.sides.source if check.sides.has_source else None
    verdict, check.remembered["freshness"] = judge_freshness(
        check.spec, check.sides.destination(), source, check.state.freshness, check.context.now
    )
    return verdict


def _rows(check: TableCheck) -> Verdict:
    if not check.sides.has_source:
        return Verdict(remarks=("Rows are not compared: the job has no `source`.",))
    comparison = check.comparison()
    if comparison is None:
        return _counts(check)
    remarks: tuple[str, ...] = ()
    if check.depth is Depth.VALUES:
        comparison, remarks = with_values(comparison)
    last = check.state.steps.get("rows")
    # What stopped the last comparison may lie among the older rows.
    method = reconcile_recent if check.depth is Depth.RECENT and not (last and last.failure) else reconcile
    done = method(comparison, check.state.rows, check.options)
    check.remembered["rows"], check.rows = done.memory, done.rows
    accepted = check.accepted
    if done.whole and (mended := mended_differences(accepted.fingerprints, accepted.highest, done.whole)):
        rest = replace(accepted, fingerprints=accepted.fingerprints - mended)
        TableBook(check.context.store).accepted.update(
            check.key, lambda now: rest if now == accepted else now
        )
    return done.verdict + Verdict(remarks=remarks)


def _counts(check: TableCheck) -> Verdict:
    sides = check.sides.source(), check.sides.destination()
    verdict, check.remembered["counts"], shortfall = counts_beyond(
        check.known, check.spec, sides, check.runs, check.state.counts, check.context.now
    )
    check.revise_known(replace(check.known, shortfall=shortfall))
    if check.spec.key is None and (primary := ", ".join(sides[0].primary_key)):
        remark = f"Compared by count: the destination lacks the key ({primary}). Map it under `columns`."
        return verdict + Verdict(remarks=(remark,))
    return verdict


def _schema(check: TableCheck) -> Verdict:
    if not check.sides.has_source:
        return Verdict()
    destination, source = check.sides.destination(), check.sides.source()
    # Rows that are lost need their cause at once.
    lost = any(f.severity is Severity.FAILING for f in check.verdicts.get("rows", Verdict()).findings)
    rescan = lost or check.depth >= Depth.FULL
    ref = check.table.source
    origin = ref and " ".join((ref.query or str(ref)).casefold().split())
    verdict, memory = judge_schema(
        check.spec, origin or "", source, destination, check.state.schema, rescan=rescan
    )
    if memory != check.state.schema:  # Or a light check could undo an `accept` that ran beside it.
        check.remembered["schema"] = memory
    return verdict


def _headroom(check: TableCheck) -> Verdict:
    if not check.sides.has_source:
        return Verdict()
    destination, source = check.sides.destination(), check.sides.source()
    misfits = check.remembered.get("schema", check.state.schema).misfits
    outgrown = [name for name, found in misfits.items() if found.count]
    verdict, check.remembered["headroom"] = judge_headroom(
        check.spec, source, destination, source.estimates, outgrown, check.state.headroom, check.context.now
    )
    return verdict


def _sweep(check: TableCheck) -> Verdict:
    days = check.spec.sweep_days
    comparison = check.comparison() if days and check.sides.has_source and check.depth is Depth.FULL else None
    if not days or comparison is None:
        return Verdict()
    verdict, check.remembered["sweep"] = sweep(comparison, days, check.state.sweep, check.options)
    return verdict


def _skew(check: TableCheck) -> Verdict:
    if check.spec.partition is None or not check.sides.has_source:
        return Verdict.covering([Kind.PARTITION_SKEW], of_runs=False)
    from checks.performance.skew import predict_skew

    return predict_skew(check.spec, check.sides.source())


Step = Callable[[TableCheck], Verdict]

# Each step, and the least depth at which it runs.
STEPS: dict[str, tuple[Step, Depth]] = {
    "freshness": (_freshness, Depth.LIGHT),
    "rows": (_rows, Depth.RECENT),
    "schema": (_schema, Depth.LIGHT),
    "headroom": (_headroom, Depth.FULL),
    "sweep": (_sweep, Depth.FULL),
    "skew": (_skew, Depth.FULL),
}


def steps_at(depth: Depth) -> dict[str, Step]:
    return {name: step for name, (step, least) in STEPS.items() if depth >= least}
