"""A fresh look at a table, which stores nothing."""

import pickle
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

from checks.findings import Finding, Key, Kind, Severity
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison, Side
from checks.rows.differences import LETTERS, Difference
from checks.rows.inspection import Inspection
from checks.rows.proof import Basis
from checks.schema.narrowing import blame_narrowing
from checks.scope import RowScope, row_scope
from checks.tables import IsNull, Measure
from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.repair.places import TableSql, opened_places
from copywatch.watch.inputs import Inputs, TableMemory, prepare
from copywatch.watch.runner import run_steps
from copywatch.watch.steps import ROWS, SCHEMA, Outcome, Step


@dataclass(frozen=True)
class Diagnosis:
    incident: str
    config: Config
    inputs: Inputs
    memory: TableMemory
    source: TableSql
    destination: TableSql
    findings: tuple[Finding, ...]  # Without notes.
    remarks: tuple[str, ...]
    seen: Inspection | None  # None for a table that is compared by count.
    spool: IO[bytes]  # Every difference, since there can be more than memory holds.

    @cached_property
    def scope(self) -> RowScope:
        if self.seen:
            return self.seen.comparison.scope
        sides = self.inputs.sides
        return row_scope(self.inputs.spec, sides.source(), sides.destination(), self.inputs.now)

    @property
    def keyed(self) -> Comparison | None:
        """The comparison, where it was by key."""
        return self.seen.comparison if self.seen and not self.seen.comparison.keyless else None

    @cached_property
    def null_key_parts(self) -> list[bool]:
        """For each part of the key, whether either side holds a NULL in it."""

        def nulls(side: Side) -> tuple[int, ...]:
            columns = [part.column for part in side.view.key]
            counts = (Measure("count", where=(IsNull(column),)) for column in columns)
            return side.table.measure(*counts) if any(c.nullable for c in columns) else (0,) * len(columns)

        return list(map(any, zip(*self.keyed.on_both(nulls), strict=True))) if self.keyed else []

    @property
    def has_restarted(self) -> bool:
        return any(f.reason == Cause.SOURCE_RESTARTED for f in self.of_kind(Kind.WATERMARK_FUTURE))

    @property
    def accepted_shortfall(self) -> int:
        known = self.memory.known
        has_lapsed = known.shortfall_until and known.shortfall_until <= self.inputs.now
        return 0 if self.seen or has_lapsed else known.shortfall

    def accepted_keys(self) -> set[Key]:
        return {difference.key for difference in self.resting_on(Basis.ACCEPTED)}

    def of_kind(self, *kinds: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    def scratch(self, purpose: str) -> TableSql:
        return self.destination.beside(f"copywatch_{purpose}_{self.incident}")

    def proved(self, kinds: Collection[Kind] = tuple(Kind)) -> Iterator[Difference]:
        """The differences behind the findings, as far as a repair can reach them."""
        seen, told = self.seen, {finding.kind for finding in self.findings}
        if Kind.VALUES_ALTERED in told and not self.keyed:  # An altered whole row is a missing one.
            told.add(Kind.ROWS_MISSING)
        told.intersection_update(kinds)
        for difference, basis in self._heard():
            if (
                seen
                and difference.kind in told
                and basis is not Basis.OUT_OF_REACH
                and seen.proves(difference.kind, basis)
            ):
                yield difference

    def unproved(self) -> Iterator[Difference]:
        """The source's rows that differ, and that a repair must leave: accepted ones, and the job's."""
        for difference, basis in self._heard():
            is_proved = self.seen and self.seen.proves(difference.kind, basis)
            if difference.kind is not Kind.ROWS_EXTRA and (basis is Basis.OUT_OF_REACH or not is_proved):
                yield difference

    def resting_on(self, wanted: Basis) -> Iterator[Difference]:
        return (difference for difference, basis in self._heard() if basis is wanted)

    def _heard(self) -> Iterator[tuple[Difference, Basis]]:
        end = self.spool.seek(0, 2)
        self.spool.seek(0)
        while self.spool.tell() < end:
            kind, basis, cause, key, watermark, copied = pickle.load(self.spool)
            yield Difference(Kind(kind), key, watermark, copied, cause=cause), Basis(basis)


def diagnose(
    context: Context,
    incident: str,
    entry: tuple[JobConfig, TableConfig],
    places: tuple[TableSql, TableSql],
    spool: IO[bytes],
    *,
    values: bool,
) -> Diagnosis:
    def keep(found: Difference, basis: Basis) -> None:
        pickle.dump((found.kind.value, basis.value, found.cause, *found[1:4]), spool)

    def run(step: Step[Any], inputs: Inputs) -> Outcome[Any]:
        outcome = run_steps(inputs, memory, [step]).outcomes[step.name]
        if outcome.stopped:
            raise outcome.stopped
        return outcome

    inputs, memory = prepare(context, *entry, Depth.FULL)
    opened = opened_places(places, inputs.sides)
    schema = run(SCHEMA, inputs).verdict
    # A value that does not fit may have been cut instead of skipped.
    values |= any(f.kind is Kind.TYPE_NARROWED and f.severity is Severity.FAILING for f in schema.findings)
    # An accepted value that is not seen could be overwritten.
    values |= any(each[0] == LETTERS[Kind.VALUES_ALTERED] for each in inputs.options.accepted)
    options = replace(inputs.options, listener=keep)
    rows = run(ROWS, replace(inputs, depth=Depth.VALUES if values else Depth.FULL, options=options))
    blamed = blame_narrowing((rows.verdict + schema).findings)
    # An accepted warning is a note, but a plan that left this one alone would go on losing rows.
    causes = {Kind.WATERMARK_FUTURE} if any(f.reason == Cause.FUTURE_WATERMARK for f in blamed) else set()
    findings = tuple(f for f in blamed if f.severity is not Severity.NOTE or f.kind in causes)
    remarks = rows.verdict.remarks
    return Diagnosis(
        incident, context.config, inputs, memory, *opened, findings, remarks, rows.inspection, spool
    )
