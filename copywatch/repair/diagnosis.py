"""A fresh look at a table, which stores nothing."""

import pickle
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import IO

from checks.acceptance import counts_beyond, without_known
from checks.findings import Finding, Kind, Severity, Verdict
from checks.rows.comparison import with_values
from checks.rows.differences import Difference
from checks.rows.inspection import Inspection
from checks.rows.proof import Basis
from checks.rows.reconciliation import reconcile
from checks.schema.judgement import judge_schema
from checks.schema.narrowing import blame_narrowing
from copywatch.repair.places import TableSql, opened_places
from copywatch.watch.steps import TableCheck


@dataclass(frozen=True)
class Diagnosis:
    incident: str
    check: TableCheck
    source: TableSql
    destination: TableSql
    findings: tuple[Finding, ...]  # Without notes.
    remarks: tuple[str, ...]
    seen: Inspection | None  # None for a table that is compared by count.
    spool: IO[bytes]  # Every difference, since there can be more than memory holds.

    def of_kind(self, *kinds: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    def scratch(self, purpose: str) -> TableSql:
        return self.destination.beside(f"copywatch_{purpose}_{self.incident}")

    def proved(self, kinds: Collection[Kind] = tuple(Kind)) -> Iterator[Difference]:
        """The differences behind the findings. Those of one key follow one another."""
        seen = self.seen
        if seen is None:
            return
        told = {finding.kind for finding in self.findings}.intersection(kinds)
        certain = {Basis.OUTLASTED} if seen.moved else {Basis.OUTLASTED, Basis.WATERMARK}
        end = self.spool.seek(0, 2)
        self.spool.seek(0)
        while self.spool.tell() < end:
            kind, basis, *rest = pickle.load(self.spool)
            if kind in told and (Basis(basis) in certain or not seen.unproved[kind].rows):
                yield Difference(Kind(kind), *rest)


def diagnose(
    incident: str, check: TableCheck, places: tuple[TableSql, TableSql], spool: IO[bytes], *, values: bool
) -> Diagnosis:
    source, destination = check.sides.source(), check.sides.destination()
    snapshot = check.state.schema.snapshot
    origin = snapshot.origin if snapshot else ""
    schema, _ = judge_schema(check.spec, origin, source, destination, check.state.schema, rescan=True)
    # A value that does not fit may have been cut instead of skipped.
    values |= any(f.kind is Kind.TYPE_NARROWED and f.severity is Severity.FAILING for f in schema.findings)
    rows, seen = _rows(check, spool, values)
    verdict, _ = without_known(rows + schema, check.known.findings)
    findings = tuple(f for f in blame_narrowing(verdict.findings) if f.severity is not Severity.NOTE)
    return Diagnosis(
        incident, check, *opened_places(places, check.sides), findings, rows.remarks, seen, spool
    )


def _rows(check: TableCheck, spool: IO[bytes], values: bool) -> tuple[Verdict, Inspection | None]:
    comparison = check.comparison()
    if comparison is None:
        sides = check.sides.source(), check.sides.destination()
        counted = counts_beyond(
            check.known, check.spec, sides, check.runs, check.state.counts, check.context.now
        )
        return counted[0], None

    def keep(found: Difference, basis: Basis) -> None:
        pickle.dump((found.kind.value, basis.value, found.key, found.watermark, found.copied), spool)

    comparison = with_values(comparison)[0] if values else comparison
    done = reconcile(comparison, check.state.rows, replace(check.options, listener=keep))
    return done.verdict, done.whole
