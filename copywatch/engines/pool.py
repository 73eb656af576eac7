"""Opens each connection once per pass, and remembers the ones that are dead."""

import threading
from collections.abc import Mapping, Sequence
from time import monotonic

from checks.findings import Unreadable
from copywatch.config.connections import Connection
from copywatch.config.jobs import JobConfig, TableConfig, TableRef
from copywatch.engines.bounded import BoundedReader
from copywatch.engines.sql.table import Prefetching, Reader, SqlTable

_TABLES_AT_ONCE = 250
_DESCRIPTION_LASTS = 30  # Seconds. A statement that is built on an older one could meet a changed table.


class ReaderPool:
    def __init__(self, connections: Mapping[str, Connection]) -> None:
        self._connections = connections
        self._readers: dict[tuple[str, str, int], Reader] = {}
        self._dead: dict[str, Unreadable] = {}
        self._expected: dict[tuple[str | None, str], list[TableRef]] = {}
        self._prefetched: dict[Prefetching, tuple[float, list[TableRef]]] = {}

    def expect(self, tables: Sequence[tuple[JobConfig, TableConfig]]) -> None:
        """The tables that will be opened, in order, so that one catalogue query can describe many."""
        self._expected = {}
        for job, table in tables:
            sides = (job.source, "source", table.source), (job.destination, "destination", table.destination)
            for connection, side, ref in sides:
                if ref and ref.table:
                    self._expected.setdefault((connection, side), []).append(ref)

    def open(
        self, connection: str, ref: TableRef, where: str | None = None, *, side: str = "source"
    ) -> SqlTable:
        try:
            reader = self.reader(connection, side)
            if isinstance(reader, Prefetching):
                self._prefetch(reader, ref, self._expected.get((connection, side), []))
            return reader.open(ref, where)
        except Unreadable as failure:
            self.note(failure)
            raise

    def reader(self, connection: str, side: str = "source") -> Reader:
        """Each side and thread gets its own session, because both sides of a table are read at once."""
        if connection in self._dead:
            raise self._dead[connection]
        slot = (connection, side, threading.get_ident())
        if slot not in self._readers:
            self._readers[slot] = _connect(connection, self._connections[connection])
        return self._readers[slot]

    def note(self, failure: Unreadable) -> None:
        """Spare the other tables behind a dead connection the wait for its timeout."""
        if failure.connection:
            self._dead[failure.connection] = failure

    def close(self) -> None:
        self._prefetched.clear()
        while self._readers:
            self._readers.popitem()[1].close()

    def _prefetch(self, reader: Prefetching, ref: TableRef, expected: list[TableRef]) -> None:
        until, described = self._prefetched.get(reader, (0.0, []))
        if len(expected) < 2 or (monotonic() < until and any(each is ref for each in described)):
            return
        place = next((place for place, each in enumerate(expected) if each is ref), None)
        if place is not None:
            refs = expected[place : place + _TABLES_AT_ONCE]
            self._prefetched[reader] = monotonic() + _DESCRIPTION_LASTS, refs
            try:
                reader.prefetch(refs)
            except Unreadable as failure:  # Each table then asks for itself, and meets only its own fault.
                if failure.connection:
                    raise


def _connect(name: str, config: Connection) -> Reader:
    from copywatch.engines.registry import ENGINES

    if config.unset:
        raise Unreadable(config.unset, connection=name)
    engine = ENGINES[config.type]
    try:
        return BoundedReader(name, config.timeout, lambda: engine.connect(name, config))
    except ImportError as error:
        cause = f"The driver cannot be loaded: {error}"
        raise Unreadable(cause, engine.install_advice, connection=name) from None
