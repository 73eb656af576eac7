"""What a table's steps work from: frozen inputs, and the memory of earlier checks."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from checks.acceptance import Known
from checks.findings import Finding
from checks.history.job_incident import held
from checks.incidents import Scope, Subject
from checks.jobs import TableSpec
from checks.rows.differences import LETTERS
from checks.rows.inspection import CompareOptions
from checks.runs import RunContext
from checks.schema.narrowing import Misfits
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.state.tables import Accepted, TableState, table_key
from copywatch.watch.sides import Sides


@dataclass(frozen=True)
class Inputs:
    job: JobConfig
    table: TableConfig
    spec: TableSpec
    depth: Depth
    sides: Sides
    options: CompareOptions
    may_escalate: bool = True  # False where a budget is spent: a repeat check then asks for the full one.
    may_wait: bool = False  # The next tick can try again, where a file may be half written.
    # From the steps that ran before, since later ones explain what those find.
    found: tuple[Finding, ...] = ()
    misfits: Mapping[str, Misfits] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return table_key(self.job.name, self.table.name)

    @property
    def now(self) -> datetime:
        return self.options.now

    @property
    def runs(self) -> RunContext | None:
        return self.options.runs


@dataclass(frozen=True)
class TableMemory:
    """A table's stored records."""

    state: TableState
    known: Known
    accepted: Accepted


def prepare(context: Context, job: JobConfig, table: TableConfig, depth: Depth) -> tuple[Inputs, TableMemory]:
    """A light check compares no rows, so it is spared the largest records."""
    config, state, key = context.config, context.state, table_key(job.name, table.name)
    accepted = state.accepted.get(key) if depth > Depth.LIGHT else None
    stored, told = state.tables.get(key) or TableState(), tuple[Finding, ...]()
    if depth > Depth.LIGHT and (ledger := state.ledgers.get(key)):
        stored = replace(stored, rows=replace(stored.rows, ledger=ledger))
    elif depth > Depth.LIGHT and stored.rows.compared_at:
        told = held(state.incidents.current(Subject(Scope.TABLE, job.name, table.name)), *LETTERS)
    memory = TableMemory(stored, state.known.get(key) or Known(), accepted or Accepted())
    runs, newer_run = None, None
    if config.runs and (depth > Depth.LIGHT or table.freshness):
        from copywatch.watch.newer_runs import run_since
        from copywatch.watch.runs import run_context

        lag = config.connections[job.destination].visible_after if job.destination else timedelta()
        runs = run_context(context, job, table.name, lag)
        if runs and job.every and not runs.usual_gap:
            runs = replace(runs, usual_gap=job.every)
        newer_run = partial(run_since, context, job, table.name, runs)
    options = CompareOptions(
        now=context.now,
        seed=random.getrandbits(31),
        runs=runs,
        accepted=memory.accepted.in_force(context.now),
        told=told,
        clock=context.clock,
        newer_run=newer_run,
        full_every=config.schedule.reconciliation,
    )
    return Inputs(
        job,
        table,
        config.table_spec(job, table, runs.longest_gap if runs else None),
        depth,
        Sides(context, job, table),
        options,
    ), memory
