"""Tries a connection, and the tables behind it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from checks.columns import Column
from checks.findings import Unreadable
from checks.wording import counted
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.connections import Connection
from copywatch.engines.access import TableTrial
from copywatch.engines.pool import ReaderPool
from copywatch.engines.registry import ENGINES
from copywatch.engines.sql.table import SqlTable

# Of a table's columns, those that the login must be able to read.
Choice = Callable[[Sequence[Column]], Sequence[Column]]


class ConnectionTrial:
    """Once the connection is lost it says so once, and tries nothing more."""

    def __init__(
        self, name: str, config: Connection, readers: ReaderPool, targets: Sequence[TableTrial]
    ) -> None:
        self._name = name
        self._config = config
        self._readers = readers
        self._targets = targets
        self._access = ENGINES[config.type].access(name, config)
        self._greeting = ""
        self._stopped: TrialResult | None = None
        self._read = 0
        self._results: list[TrialResult] = []

    def sign_in(self, now: datetime) -> None:
        if self._config.is_quiet(now):
            text = "Not tried: it is in its quiet hours."
            self._stopped = TrialResult(Level.WARNING, self._access.subject, text, "Try again after them.")
            return
        try:
            self._greeting = self._access.signed_in(self._readers.reader(self._name))
        except Unreadable as failure:
            self._stop(failure)

    def read(self, target: TableTrial, place: str, columns: Choice) -> SqlTable | None:
        """Selects the chosen columns from at most one row. None where that cannot be done."""
        if self._stopped:
            return None
        place = f"the query of {place}" if target.ref.query else str(target.ref)
        try:
            table, found = self._tried(target, columns)
        except Unreadable as failure:
            self.report(failure, place)
            return None
        self._results += (replace(result, places=(place,)) for result in found)
        self._read += table is not None
        return table

    def report(self, failure: Unreadable, place: str) -> None:
        if failure.connection:
            self._stop(failure)
        else:
            self._results.append(replace(failed(self._access.subject, failure), places=(place,)))

    def results(self) -> Iterator[TrialResult]:
        yield from self._results
        if self._stopped:
            yield self._stopped
            return
        share = "" if self._read == len(self._targets) else f"{self._read:,} of "
        tables = (
            f"Read {share}{counted(len(self._targets), 'table')}." if self._targets else "No table uses it."
        )
        yield TrialResult(Level.OK, self._access.subject, f"{self._greeting} {tables}")

    def _tried(self, target: TableTrial, columns: Choice) -> tuple[SqlTable | None, list[TrialResult]]:
        try:
            table = self._readers.open(self._name, target.ref, target.where)
            if table.files:  # They can be read once the other side's types are known.
                return table, []
            copied = [column.name for column in columns(table.columns)]
            has_rows = bool(table.session.fetch(table.queries.any_row(copied)))
            table.require_files()
        except Unreadable as failure:
            if failure.connection:
                raise
            return None, self._access.refused(failure, target)
        found = self._access.risks(target, has_rows)
        if any(result.level is Level.FAILED for result in found):
            return None, found
        if not has_rows:
            text = "No row matches `where`." if target.where else "There are no rows."
            found.append(TrialResult(Level.NOTE, self._access.subject, text))
        return table, found

    def _stop(self, failure: Unreadable) -> None:
        result = self._access.shut_out(failure, self._targets)
        if untried := len(self._targets) - self._read:
            ended = result.text if result.text.endswith((".", "?")) else f"{result.text}."
            result = replace(
                result, text=f"{ended} {counted(untried, 'table waits', 'tables wait')} on this."
            )
        self._stopped = result
