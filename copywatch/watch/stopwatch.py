"""Adds up the time that one side's statements take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from checks.tables import Row
from copywatch.engines.sql.table import Session, SqlTable


class Stopwatch:
    def __init__(self, clock: Callable[[], datetime] | None) -> None:
        self._clock = clock or partial(datetime.now, UTC)
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = self._clock()
        try:
            yield
        finally:
            self.seconds += max((self._clock() - began).total_seconds(), 0.0)

    def attach(self, table: SqlTable) -> None:
        table.session = _ClockedSession(table.session, self)
        table.untouched = self.running()(table.untouched)
        table.require_files = self.running()(table.require_files)
        table.last_write = self.running()(table.last_write)


@dataclass
class _ClockedSession:
    session: Session
    stopwatch: Stopwatch

    def fetch(self, sql: str) -> list[Row]:
        with self.stopwatch.running():
            return self.session.fetch(sql)

    def stream(self, sql: str) -> Iterator[Row]:
        """The statement is open until its last row is taken, so the reader's time counts too."""
        with self.stopwatch.running():
            yield from self.session.stream(sql)
