"""Answers a Delta table's statements from the log, from the rows last read, or from the files they need."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from deltalake import DeltaTable

from checks.columns import MILLISECOND, Column, Family
from checks.tables import Activity, Between, Measure, Row
from copywatch.engines import failures
from copywatch.engines.delta import scans
from copywatch.engines.delta.answers import ANSWERS
from copywatch.engines.delta.scans import Kept, Scan
from copywatch.engines.delta.statements import DeltaQueries, Statement, stored_step
from copywatch.engines.delta.statistics import Statistics
from copywatch.engines.delta.traits import TRAITS
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.failures import TooLarge
from copywatch.engines.sql.dialect import quoted

RELATION, _KEPT = "cw_delta", "cw_kept"
# Beyond this, to see that each file is still there can cost more than a pruned scan.
_MOST_FILES_RECALLED = 500
_USUAL_BYTES = {Family.TEXT: 40, Family.BINARY: 40, Family.OTHER: 40, Family.DECIMAL: 16}
_DELETED = (
    "SELECT coalesce(sum(len(list_filter(selection_vector, lambda kept: NOT kept))), 0) FROM cw_vectors"
)


@dataclass
class Shared:
    """What one reader's tables share. It keeps one table's rows at a time."""

    engine: DuckDbSession
    guarded: Callable[[], AbstractContextManager[None]]
    kept: Kept | None = None

    def forget(self) -> None:
        if self.kept:
            self.kept = None
            self.engine.fetch(f"DROP TABLE {_KEPT}")


@dataclass
class QuerySession:
    """A user's query may use any row and column."""

    shared: Shared
    tables: dict[str, DeltaTable]

    def fetch(self, sql: str) -> list[Row]:
        with self.shared.guarded():
            self.register()
            return self.shared.engine.fetch(sql)

    def stream(self, sql: str) -> Iterator[Row]:
        with self.shared.guarded():
            self.register()
            yield from self.shared.engine.stream(sql)

    def register(self) -> None:
        for name, table in self.tables.items():
            with self.shared.engine.guarded():
                table.update_incremental()
                self.shared.engine.db.register(name, Scan(table, [c.name for c in columns_of(table)], ()))


class TableSession:
    def __init__(self, shared: Shared, table: DeltaTable, queries: DeltaQueries, where: str | None) -> None:
        self._shared, self._table, self._queries, self._where = shared, table, queries, where or ""
        self._known: Statistics | None = None
        self._recalls = False
        self._too_large: set[tuple[frozenset[str], frozenset[str]]] = set()

    def fetch(self, sql: str) -> list[Row]:
        with self._shared.guarded():
            self._table.update_incremental()
            if isinstance(sql, Statement) and (answer := self._from_the_log(sql)):
                return [answer]
            return self._answered(sql)

    def recall_answers(self) -> None:
        self._recalls = True

    def stream(self, sql: str) -> Iterator[Row]:
        with self._shared.guarded():
            self._table.update_incremental()
            self._register(sql)
            yield from self._shared.engine.stream(str(sql))

    def activity(self, *_: object) -> Activity | None:
        with self._shared.guarded():
            self._table.update_incremental()
            rows = None if self._where else self._statistics.rows
            return None if rows is None else Activity(str(self._table.metadata().id), rows)

    def require_files(self) -> None:
        """The log counts a harmed file's rows too. A scan has the last word, and raises if it must."""
        with self._shared.guarded():
            self._table.update_incremental()
            statistics = self._statistics
            if not statistics.has_every_file or statistics.has_rewritten_file:
                ((rows,),) = self._answered(self._queries.measure([Measure("count")], ()))
                if not self._where and statistics.rows not in (None, rows):
                    raise failures.broken_delta("Its data files do not hold the rows that its log counts.")

    @property
    def _statistics(self) -> Statistics:
        if self._known is None or self._known.version != self._table.version():
            self._known = Statistics(self._table, self._count_deleted)
        return self._known

    def _count_deleted(self, vectors: object) -> int:
        engine = self._shared.engine
        with engine.guarded():
            engine.db.register("cw_vectors", vectors)
        return int(engine.fetch(_DELETED)[0][0])

    def _from_the_log(self, statement: Statement) -> Row | None:
        """None unless the log helps with every measure."""
        if self._where or statement.where or not all(map(_is_logged, statement.measures)):
            return None
        answers = []
        for measure in statement.measures:
            answers.append(None if measure.function == "nth" else self._logged(measure))
            if answers[-1] is None and measure.function != "nth":
                return None
        return tuple(answers)

    def _logged(self, measure: Measure) -> Any:
        statistics, function, field = self._statistics, measure.function, measure.field
        if field is None:
            return statistics.rows
        bound = statistics.bound(function, field)
        if bound is None or statistics.is_exact(function, field):
            return bound
        # If any row is this near the stated bound, the extreme is among those, whatever the log is worth.
        slack = MILLISECOND if field.column.type.family is Family.TIMESTAMP else 0
        near = (
            Between(field, above=bound - slack - 1)
            if function == "max"
            else Between(field, None, bound + slack)
        )
        return self._answered(self._queries.measure([measure], [near]))[0][0]

    def _answered(self, sql: str) -> list[Row]:
        """A user's `where` may depend on the clock."""
        if not self._recalls or self._where or len(self._statistics.paths) > _MOST_FILES_RECALLED:
            return self._scanned(sql)
        statistics = self._statistics
        files = hash((*statistics.paths, *statistics.stored))
        key = self._table.table_uri, statistics.version, files, str(sql)
        if (rows := ANSWERS.get(key)) is None or not statistics.has_every_file:
            rows = self._scanned(sql)
            ANSWERS.put(key, rows)
        return rows

    def _scanned(self, sql: str) -> list[Row]:
        self._register(sql)
        try:
            return self._shared.engine.fetch(str(sql))
        except TooLarge:
            if not (kept := self._shared.kept):
                raise
        self._too_large.add((kept.tests, kept.columns))
        self._shared.forget()  # Its room may be what the statement lacks.
        return self._scanned(sql)

    def _register(self, sql: str) -> None:
        shared, table, columns = self._shared, self._table, columns_of(self._table)
        statement = sql if isinstance(sql, Statement) else Statement(sql)
        used = [c for c in columns if quoted(c.name) in sql or c.name.casefold() in self._where.casefold()]
        used = used or columns[:1]
        names, tests = [column.name for column in used], statement.tests
        with shared.engine.guarded():
            if not (shared.kept and shared.kept.serves(table, names, tests)):
                shared.engine.db.execute(f"DROP VIEW IF EXISTS {RELATION}")
                shared.engine.db.register(RELATION, Scan(table, names, tests))
                if not (statement.is_survey and self._keep(used, tests)):
                    return
            shared.engine.db.execute(f"CREATE OR REPLACE TEMP VIEW {RELATION} AS FROM {_KEPT}")

    def _keep(self, columns: list[Column], tests: frozenset[str]) -> bool:
        shared, names = self._shared, frozenset(column.name for column in columns)
        width = sum(_USUAL_BYTES.get(column.type.family, 10) for column in columns)
        if (tests, names) in self._too_large or (
            not tests and (self._statistics.rows or 0) * width > scans.MOST_KEPT_BYTES
        ):
            return False
        shared.forget()
        if shared.engine.fits_in(scans.MOST_KEPT_BYTES, f"CREATE TEMP TABLE {_KEPT} AS FROM {RELATION}"):
            shared.kept = Kept(self._table, self._table.version(), tests, names)
        else:
            self._too_large.add((tests, names))
        return shared.kept is not None


def _is_logged(measure: Measure) -> bool:
    field = measure.field
    if measure.where or field is None:
        return not measure.where
    return measure.function in ("min", "max", "nth") and field.unit == 1 and bool(stored_step(field))


def columns_of(table: DeltaTable) -> list[Column]:
    fields: list[dict[str, Any]] = json.loads(table.schema().to_json())["fields"]
    return [
        Column(
            field["name"],
            TRAITS.parse_type(field["type"] if isinstance(field["type"], str) else field["type"]["type"]),
            field["nullable"],
        )
        for field in fields
    ]
