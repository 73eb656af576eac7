"""A store that reads another, and keeps what is written to itself."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from uuid import uuid4

from copywatch.state.store import Conflict, Document, Store


class OverlayStore:
    def __init__(self, below: Store) -> None:
        self._below = below
        self._changed: dict[str, dict[str, Document | None]] = defaultdict(dict)  # None where deleted.
        self._lock = threading.RLock()

    def get(self, kind: str, key: str) -> Document | None:
        with self._lock:
            changed = self._changed[kind]
            return changed[key] if key in changed else self._below.get(kind, key)

    def put(self, kind: str, key: str, body: bytes, etag: str | None) -> str:
        with self._lock:
            stored = self.get(kind, key)
            if (stored and stored.etag) != etag:
                raise Conflict
            written = self._changed[kind][key] = Document(key, body, uuid4().hex)
            return written.etag

    def delete(self, kind: str, key: str, etag: str) -> None:
        with self._lock:
            if (stored := self.get(kind, key)) and stored.etag != etag:
                raise Conflict
            self._changed[kind][key] = None

    def scan(self, kind: str) -> Iterator[Document]:
        with self._lock:
            merged = {document.key: document for document in self._below.scan(kind)} | self._changed[kind]
        return iter(sorted(filter(None, merged.values())))

    def close(self) -> None:
        self._below.close()
