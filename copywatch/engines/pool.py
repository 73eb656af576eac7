"""Opens each connection once per pass, and remembers the ones that are dead."""

import threading
from collections.abc import Mapping

from checks.findings import Unreadable
from copywatch.config.connections import Connection
from copywatch.config.jobs import TableRef
from copywatch.engines.bounded import BoundedReader
from copywatch.engines.sql.table import Reader, SqlTable


class ReaderPool:
    def __init__(self, connections: Mapping[str, Connection]) -> None:
        self._connections = connections
        self._readers: dict[tuple[str, str, int], Reader] = {}
        self._dead: dict[str, Unreadable] = {}

    def open(
        self, connection: str, ref: TableRef, where: str | None = None, *, side: str = "source"
    ) -> SqlTable:
        try:
            return self.reader(connection, side).open(ref, where)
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
        while self._readers:
            self._readers.popitem()[1].close()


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
