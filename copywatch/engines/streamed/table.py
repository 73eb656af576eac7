"""Answers a table's statements from a spool of its rows.

A comparison's first digest names every column that it needs. That read is kept, and serves the search too.
Measures, and look-ups that the server can seek, go there again. Only suspects are worth another whole read.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from checks.columns import Column
from checks.tables import Condition, Row, Slice, Traits
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.scratch import Scratch
from copywatch.engines.sql.table import SqlTable
from copywatch.engines.streamed import spool
from copywatch.engines.streamed.feed import Feed, Request
from copywatch.engines.streamed.statements import RELATION, Age, Need, SpoolQueries, Statement

_FIRST_ROWS = 2_000


@dataclass(frozen=True)
class _Kept:
    feed: Feed
    columns: frozenset[Column]
    where: frozenset[Condition]
    version: object


class Spooler:
    """One for each reader. It keeps one table's rows at a time."""

    def __init__(self, connection: str, timeout: timedelta) -> None:
        self._connection, self._timeout = connection, timeout
        self.scratch = Scratch()
        self.kept_file, self.passing_file = self.scratch.path / "kept", self.scratch.path / "passing"
        self.kept: _Kept | None = None

    @cached_property
    def duckdb(self) -> DuckDbSession:
        return DuckDbSession(
            self._connection, self._timeout, memory_limit="128MB", max_temp_directory_size="250MB"
        )

    def table(
        self,
        feed: Feed,
        traits: Traits,
        columns: Sequence[Column],
        *,
        name: tuple[str, str] | None = None,
        primary_key: tuple[str, ...] = (),
        unique_keys: Sequence[tuple[str, ...]] = (),
    ) -> SqlTable:
        queries, opened = SpoolQueries(columns, unique_keys), feed.version()
        return SqlTable(
            traits=traits,
            session=_Session(self, feed, queries),
            queries=queries,
            columns=columns,
            keeps_rows=True,
            name=name,
            primary_key=primary_key,
            unique_keys=unique_keys,
            untouched=lambda: opened is not None and feed.version() == opened,
        )

    def close(self) -> None:
        if "duckdb" in vars(self):
            self.duckdb.close()
        self.scratch.remove()


@dataclass
class _Session:
    spooler: Spooler
    feed: Feed
    queries: SpoolQueries

    def fetch(self, sql: str) -> list[Row]:
        need = _need(sql)
        if need.measures and (answer := self.feed.measure(need.measures, need.where)):
            return [answer]
        need = self._narrowed(need)
        if need.limit and need.where:  # The first rows mostly hold enough that match.
            self._provide(sql, replace(need, where=(), limit=max(need.limit, _FIRST_ROWS)))
            if len(rows := self.spooler.duckdb.fetch(str(sql))) == need.limit:
                return rows
            need = replace(need, limit=None)
        self._provide(sql, need)
        return self.spooler.duckdb.fetch(str(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        need = _need(sql)
        if need.limit and need.limit <= _FIRST_ROWS:
            yield from self.fetch(sql)
            return
        self._provide(sql, replace(need, limit=None) if need.where else need)
        yield from self.spooler.duckdb.stream(str(sql))

    def _narrowed(self, need: Need) -> Need:
        is_sought = need.among and self.feed.can_seek(need.among)
        return need if is_sought else replace(need, age=need.unless_sought or need.age)

    def _provide(self, sql: str, need: Need) -> None:
        spooler, columns = self.spooler, self.queries.dialect.columns_in(sql)
        duckdb = spooler.duckdb  # It starts while the rows come.
        request, path = Request(columns, need.where, need.among, need.limit), spooler.kept_file
        spooler.scratch.discard(spooler.passing_file)
        if self._is_kept(columns, need):
            pass
        elif need.age is Age.SURVEY:
            spooler.kept, version = None, self.feed.version()
            self._write(path, request)
            spooler.kept = _Kept(self.feed, frozenset(columns), frozenset(need.where), version)
        else:
            path = spooler.passing_file
            self._write(path, request)
        file = self.queries.dialect.string(str(path))
        duckdb.fetch(f"CREATE OR REPLACE VIEW {RELATION} AS FROM read_parquet({file})")

    def _is_kept(self, columns: Sequence[Column], need: Need) -> bool:
        kept = self.spooler.kept
        if not (
            kept and kept.feed is self.feed and kept.columns >= {*columns} and kept.where <= {*need.where}
        ):
            return False
        return need.age is not Age.NOW or (kept.version is not None and kept.version == self.feed.version())

    def _write(self, path: Path, request: Request) -> None:
        self.spooler.scratch.discard(path)
        kinds = {self.queries.dialect.stored(column.name): column.type for column in request.columns}
        with closing(self.feed.batches(request)) as batches:
            groups = spool.row_groups(batches, kinds)
            # No server can pick a slice, but only its rows need the disk.
            slices = [test for test in request.where if isinstance(test, Slice)]
            spool.write(self.spooler.scratch, path, self._within(slices, groups) if slices else groups)

    def _within(self, slices: Sequence[Slice], groups: Iterable[Any]) -> Iterator[Any]:
        duckdb = self.spooler.duckdb
        duckdb.fetch(f"DROP VIEW IF EXISTS {RELATION}")
        for group in groups:
            with duckdb.guarded():
                duckdb.db.register(RELATION, group)
                try:
                    matching = duckdb.db.sql(self.queries.matching(slices)).to_arrow_table()
                finally:
                    duckdb.db.unregister(RELATION)
            yield matching


def _need(sql: str) -> Need:
    return sql.need if isinstance(sql, Statement) else Need()
