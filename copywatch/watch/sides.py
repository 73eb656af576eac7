"""A table's two sides, each opened when a check first asks for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from checks.columns import find_column
from checks.findings import Unreadable
from checks.notation_survey import notation_of
from checks.pairing import counterpart
from checks.tables import FileSet
from copywatch.config.jobs import JobConfig, TableConfig, TableRef
from copywatch.config.runs import FabricRuns
from copywatch.context import Context
from copywatch.engines.commits import LogPosition
from copywatch.engines.sql.table import Partner, SqlTable
from copywatch.watch.stopwatch import Stopwatch


class Skipped(Exception):
    """The step is left for later, as in a connection's quiet hours."""


class Sides:
    def __init__(self, context: Context, job: JobConfig, table: TableConfig) -> None:
        self._context = context
        self._job = job
        self._table = table
        self._opened: dict[str, SqlTable | Unreadable] = {}
        self._fitted: set[str] = set()
        self._stopwatches = {side: Stopwatch(context.clock) for side in ("source", "destination")}
        self.reached: set[str] = set()  # Connections that answered.
        self.recalls_answers = False

    @property
    def has_source(self) -> bool:
        return bool(self._job.source and self._table.source)

    @property
    def statements(self) -> int:
        return sum(side.statements for side in self._opened.values() if isinstance(side, SqlTable))

    @property
    def seconds(self) -> dict[str, float]:
        """How long the statements of the `source` and of the `destination` have taken."""
        return {side: stopwatch.seconds for side, stopwatch in self._stopwatches.items()}

    @property
    def position(self) -> LogPosition | None:
        """Of the destination's log, if that was opened."""
        destination = self._opened.get("destination")
        return destination.position if isinstance(destination, SqlTable) and not destination.files else None

    @property
    def listing(self) -> LogPosition | None:
        """Of the source's files."""
        source = self._opened.get("source")
        return source.position if isinstance(source, SqlTable) and source.files else None

    @property
    def files(self) -> dict[str, FileSet]:
        """Of each side that was opened, and has any."""
        return {
            name: side.files
            for name, side in self._opened.items()
            if isinstance(side, SqlTable) and side.files
        }

    def forget(self, side: str) -> None:
        """So that it is opened anew."""
        del self._opened[side]
        self._fitted.discard(side)

    def source(self) -> SqlTable:
        return self._fit("source", self._source(), self._destination)

    def destination(self) -> SqlTable:
        return self._fit("destination", self._destination(), self._source)

    @property
    def may_lag(self) -> bool:
        return any(isinstance(side, SqlTable) and side.catch_up for side in self._opened.values())

    def catch_up(self) -> bool:
        """True if the sides that were opened now show every write."""
        workspaces = [
            source
            for source in self._context.config.runs
            if isinstance(source, FabricRuns) and not source.unset
        ]
        for side in self._opened.values():
            if isinstance(side, SqlTable) and side.catch_up and side.catch_up(workspaces):
                side.catch_up = None
        return not self.may_lag

    def note(self, failure: Unreadable) -> None:
        self._context.readers.note(failure)

    def _with_notations(self, table: SqlTable, side: str) -> SqlTable:
        spec = self._context.config.table_spec(self._job, self._table)
        ordered = [
            find_column(name, table.columns) if side == "source" else counterpart(spec, name, table.columns)
            for name in filter(None, {spec.watermark, spec.window.column if spec.window else None})
        ]
        if side == "destination" and spec.bound_column:
            ordered.append(find_column(spec.bound_column, table.columns))
        table.columns = [
            replace(c, notation=notation_of(table, c)) if c in ordered else c for c in table.columns
        ]
        return table

    def _source(self) -> SqlTable:
        return self._open("source", self._job.source, self._table.source, self._table.where)

    def _destination(self) -> SqlTable:
        return self._open("destination", self._job.destination, self._table.destination, None)

    def _fit(self, side: str, table: SqlTable, open_other: Callable[[], SqlTable]) -> SqlTable:
        """Files take the other side's types. A check that needs that side meets its failure by itself."""
        if table.files and side not in self._fitted:
            self._fitted.add(side)
            other, spec = None, self._context.config.table_spec(self._job, self._table)
            with suppress(Unreadable, Skipped):
                other = open_other()
            table.fit(Partner.of(spec, other, is_destination=side == "source"))
            self._with_notations(table, side)
        return table

    def _open(self, side: str, connection: str | None, ref: TableRef | None, where: str | None) -> SqlTable:
        if connection is None or ref is None:
            raise Unreadable(f"The config names no {side} for this table.")
        if self._context.config.connections[connection].is_quiet(self._context.now):
            raise Skipped(f"Not checked: connection {connection} is in its quiet hours.")
        if side not in self._opened:
            try:
                with self._stopwatches[side].running():
                    table = self._context.readers.open(connection, ref, where, side=side)
                self._stopwatches[side].attach(table)
                if self.recalls_answers:
                    table.recall_answers()
                self._opened[side] = table if table.files else self._with_notations(table, side)
            except Unreadable as failure:
                self._opened[side] = failure
        opened = self._opened[side]
        if not isinstance(opened, Unreadable) or not opened.connection:
            self.reached.add(connection)
        if isinstance(opened, Unreadable):
            raise opened
        return opened
