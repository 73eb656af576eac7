"""The embedded store: one SQLite file, safe across threads and processes on one machine."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from copywatch.base.errors import StateError
from copywatch.state.store import LARGEST_BODY, Conflict, Document

_SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS documents (
    kind TEXT NOT NULL, key TEXT NOT NULL, body BLOB NOT NULL, etag TEXT NOT NULL, PRIMARY KEY (kind, key)
);
"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SETUP)

    def get(self, kind: str, key: str) -> Document | None:
        with self._guarded():
            query = "SELECT key, body, etag FROM documents WHERE kind = ? AND key = ?"
            row = self._db.execute(query, (kind, key)).fetchone()
        return None if row is None else Document(*row)

    def put(self, kind: str, key: str, body: bytes, etag: str | None) -> str:
        if len(body) > LARGEST_BODY:
            raise StateError(f"The {kind} record {key} is over the limit of {LARGEST_BODY:,} bytes.")
        fresh = uuid4().hex
        with self._guarded():
            if etag is None:
                query = "INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)"
                written = self._db.execute(query, (kind, key, body, fresh))
            else:
                query = "UPDATE documents SET body = ?, etag = ? WHERE kind = ? AND key = ? AND etag = ?"
                written = self._db.execute(query, (body, fresh, kind, key, etag))
        if not written.rowcount:
            raise Conflict
        return fresh

    def delete(self, kind: str, key: str, etag: str) -> None:
        with self._guarded():
            query = "DELETE FROM documents WHERE kind = ? AND key = ? AND etag = ?"
            if not self._db.execute(query, (kind, key, etag)).rowcount and self.get(kind, key):
                raise Conflict

    def scan(self, kind: str) -> Iterator[Document]:
        with self._guarded():
            query = "SELECT key, body, etag FROM documents WHERE kind = ? ORDER BY key"
            return map(Document._make, self._db.execute(query, (kind,)).fetchall())

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise StateError(
                f"The state file {self._path} cannot be used: {error}. Check `state.path`."
            ) from error
