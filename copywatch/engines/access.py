"""What each engine can tell about a login's rights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from checks.findings import Unreadable
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.jobs import TableRef
from copywatch.engines.sql.table import Reader
from copywatch.engines.sql.user_sql import enclosed


@dataclass(frozen=True)
class TableTrial:
    """One side of a copy."""

    ref: TableRef
    where: str | None = None

    def tables(self, dialect: str, *, folds_case: bool = False) -> Iterator[TableRef]:
        """The table, and those that its `query` or `where` names."""
        if not self.ref.query:
            yield self.ref
        if self.ref.query or self.where:
            yield from _named_in(self.ref.query, dialect, folds_case)
            yield from _named_in(self.where, dialect, folds_case)


class Access:
    """For an engine without logins, a failure says all that there is to say."""

    def __init__(self, name: str) -> None:
        self.subject = f"connection {name}"

    def signed_in(self, reader: Reader) -> str:
        """Called once, before any table is tried. Returns a sentence on what answered."""
        return "It can be opened."

    def shut_out(self, failure: Unreadable, targets: Sequence[TableTrial]) -> TrialResult:
        """Nothing behind the connection can be read."""
        return failed(self.subject, failure)

    def refused(self, failure: Unreadable, target: TableTrial) -> list[TrialResult]:
        return [failed(self.subject, failure)]

    def risks(self, target: TableTrial, has_rows: bool) -> list[TrialResult]:
        """What is amiss with a table that could be read: hidden rows, or the right to write."""
        return []

    def can_write(self, login: str) -> TrialResult:
        advice = "copywatch only reads. Give it a login that has SELECT and nothing more."
        return TrialResult(Level.WARNING, self.subject, f"{login} can write.", advice)

    def hidden_rows(
        self, login: str, has_rows: bool, fix: str, statements: tuple[str, ...] = ()
    ) -> TrialResult:
        level, share = (Level.WARNING, "may hide rows") if has_rows else (Level.FAILED, "hides every row")
        text = f"Row-level security {share} from {login}, who must see all that the job copies."
        return TrialResult(level, self.subject, text, fix, statements)


def _named_in(sql: str | None, dialect: str, folds_case: bool) -> Iterator[TableRef]:
    from sqlglot import exp, parse
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

    try:
        trees = parse(enclosed(sql and sql.lstrip("; \n"), dialect) or "", dialect=dialect)
    except (SqlglotError, Unreadable):
        return  # The engine's own message will have to do.
    for tree in filter(None, trees):
        if folds_case:  # A grant quotes every name, so a bare one has to be folded as the engine does.
            normalize_identifiers(tree, dialect=dialect)
        common = {cte.alias.casefold() for cte in tree.find_all(exp.CTE)}
        for node in tree.find_all(exp.Table):
            if node.name and (node.db or node.name.casefold() not in common):
                yield TableRef.model_validate({"schema": node.db or None, "table": node.name})
