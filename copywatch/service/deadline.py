"""Stops a check's reads in time for it to be recorded before the host ends the function."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.config.connections import Connection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool
from copywatch.engines.sql.table import Session, SqlTable
from copywatch.service.wiring import Clock
from copywatch.state.schedules import LEASE
from copywatch.watch.sides import Skipped

_LAST_READ_ENDS = LEASE - timedelta(minutes=5)
_LONGEST_STATEMENT = timedelta(minutes=20)
_ROWS_BETWEEN_LOOKS = 5_000


class OutOfTime(Skipped):
    """The step goes on in another invocation."""

    def __init__(self) -> None:
        super().__init__("Not finished: the check goes on where it stopped.")


class TimedOut(Unreadable):
    """One statement ran for its connection's whole `timeout`."""


class TimedPool(ReaderPool):
    """Starts no statement that could outlast the invocation."""

    def __init__(self, connections: Mapping[str, Connection], clock: Clock) -> None:
        self._timeouts = {name: min(each.timeout, _LONGEST_STATEMENT) for name, each in connections.items()}
        super().__init__(
            {n: c.model_copy(update={"timeout": self._timeouts[n]}) for n, c in connections.items()}
        )
        self._clock = clock
        self._began = clock()
        self.budget = _LAST_READ_ENDS - max(self._timeouts.values())
        self.shortest_timeout = min(self._timeouts.values())

    @property
    def spent(self) -> timedelta:
        return self._clock() - self._began

    def stop_if_late(self) -> None:
        if self.spent > self.budget:
            raise OutOfTime

    def open(
        self, connection: str, ref: TableRef, where: str | None = None, *, side: str = "source"
    ) -> SqlTable:
        self.stop_if_late()
        table = super().open(connection, ref, where, side=side)
        table.session = _TimedSession(table.session, self, self._timeouts[connection])
        return table


class _TimedSession:
    def __init__(self, session: Session, pool: TimedPool, timeout: timedelta) -> None:
        self._session = session
        self._pool = pool
        self._timeout = timeout

    def fetch(self, sql: str) -> list[Row]:
        with self._statement():
            return self._session.fetch(sql)

    def stream(self, sql: str) -> Iterator[Row]:
        with self._statement():
            for number, row in enumerate(self._session.stream(sql), 1):
                yield row
                if not number % _ROWS_BETWEEN_LOOKS:
                    self._pool.stop_if_late()

    @contextmanager
    def _statement(self) -> Iterator[None]:
        self._pool.stop_if_late()
        before = self._pool.spent
        try:
            yield
        except Unreadable as failure:
            # A lock that is given up on early is not a table that is too large.
            if failure.connection or self._pool.spent - before < self._timeout * 0.9:
                raise
            raise TimedOut(failure.cause, failure.advice, detail=failure.detail) from None
