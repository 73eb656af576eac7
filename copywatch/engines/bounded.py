"""Holds any engine's reader to its connection's `timeout`, even where the server has stopped answering."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from time import monotonic
from typing import Any, TypeVar, cast

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.base.deadlines import Alarm, NoAnswer, within
from copywatch.config.jobs import TableRef
from copywatch.engines import failures
from copywatch.engines.sql.table import Prefetching, Reader, Session, SqlTable

T = TypeVar("T")

_BATCH = 5_000
_SHORTEST_SIGN_IN = 5  # Seconds. It includes loading the driver.
_CLOSING_SECONDS = 2


class BoundedReader:
    def __init__(self, name: str, timeout: timedelta, connect: Callable[[], Reader]) -> None:
        self.name, self.timeout = name, timeout
        # The engine's own timeout comes first: it fails one table, and this one the whole connection.
        self.seconds = timeout.total_seconds() * 1.02 + 2
        self._stuck: Future[Any] | None = None
        try:
            self._reader = within(max(self.seconds, _SHORTEST_SIGN_IN), connect)
        except NoAnswer:
            raise failures.silent(name, timeout) from None
        cut_line = getattr(self._reader, "cut_line", None)
        self._alarm = Alarm(self.seconds, cut_line) if cut_line else None

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        table = self.call(partial(self._reader.open, ref, where))
        table.session = _BoundedSession(self, table.session)
        table.changing_columns = partial(self.call, table.changing_columns)
        table.untouched = partial(self.call, table.untouched)
        activity = table.activity
        table.activity = lambda *given: self.call(partial(activity, *given))
        table.last_write = partial(self.call, table.last_write)
        table.require_files = partial(self.call, table.require_files)
        if table.files:
            table.files = replace(table.files, list_again=partial(self.call, table.files.list_again))
        return table

    def prefetch(self, refs: Sequence[TableRef]) -> None:
        if isinstance(self._reader, Prefetching):
            self.call(partial(self._reader.prefetch, refs))

    def fetch(self, sql: str) -> list[Row]:
        """For an engine whose reader is its session."""
        return _BoundedSession(self, cast(Session, self._reader)).fetch(sql)

    def close(self) -> None:
        if self._alarm:
            self._alarm.stop()
        if self._stuck:  # No driver may be closed under a call that is still in it.
            self._stuck.add_done_callback(lambda _: self._reader.close())
        else:
            with suppress(NoAnswer):
                within(_CLOSING_SECONDS, self._reader.close)

    def call(self, read: Callable[[], T]) -> T:
        if self._alarm:
            try:
                if not self._alarm.has_rung:
                    return self._alarm.over(read)
            except Unreadable:
                if not self._alarm.has_rung:
                    raise
        elif not self._stuck:
            try:
                return within(self.seconds, read)
            except NoAnswer as silence:
                self._stuck = silence.call
                if hang_up := getattr(self._reader, "hang_up", None):
                    hang_up()
        raise failures.silent(self.name, self.timeout)


@dataclass
class _BoundedSession:
    reader: BoundedReader
    session: Session

    def fetch(self, sql: str) -> list[Row]:
        return self.reader.call(partial(self.session.fetch, sql))

    def stream(self, sql: str) -> Iterator[Row]:
        rows = cast(Generator[Row, None, None], self.session.stream(sql))
        waited = 0.0
        try:
            while waited < self.reader.seconds:
                began = monotonic()
                batch = self.reader.call(lambda: list(islice(rows, _BATCH)))
                waited += monotonic() - began
                yield from batch
                if len(batch) < _BATCH:
                    return
            raise failures.timed_out(self.reader.name)
        finally:
            with suppress(Unreadable):  # Leaving early cancels the statement, which is a call too.
                self.reader.call(rows.close)
