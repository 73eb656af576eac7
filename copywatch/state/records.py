"""Typed, versioned records on top of a store."""

import json
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from copywatch.base.errors import StateError
from copywatch.state.store import Conflict, Document, Store

FORMAT = 1
_ATTEMPTS = 20

T = TypeVar("T")


class Records(Generic[T]):
    """All records of one kind. A field added to a record needs a default, so that stored ones still open."""

    def __init__(self, store: Store, kind: str, shape: type[T]) -> None:
        self._store = store
        self.kind = kind
        self._shape: Any = shape

    def get(self, key: str) -> T | None:
        document = self._store.get(self.kind, key)
        return None if document is None else self._decode(document)

    def items(self) -> Iterator[tuple[str, T]]:
        return ((document.key, self._decode(document)) for document in self._store.scan(self.kind))

    def update(self, key: str, change: Callable[[T | None], T | None]) -> T | None:
        """Read, change and write under the ETag; None deletes. `change` is called again if a race is lost."""
        for _ in range(_ATTEMPTS):
            document = self._store.get(self.kind, key)
            before = None if document is None else self._decode(document)
            after = change(before)
            try:
                if after is None and document:
                    self._store.delete(self.kind, key, document.etag)
                elif after is not None and after != before:
                    self._store.put(self.kind, key, self._encode(after), document.etag if document else None)
            except Conflict:
                continue
            return after
        raise StateError(f"The {self.kind} record {key} kept changing under other writers. Try again.")

    def put(self, key: str, record: T) -> None:
        self.update(key, lambda _: record)

    def discard(self, key: str, record: T) -> None:
        """Leaves alone one that has changed since it was read."""
        self.update(key, lambda stored: None if stored == record else stored)

    def _encode(self, record: T) -> bytes:
        return zlib.compress(b'{"format":%d,"record":%b}' % (FORMAT, _adapter(self._shape).dump_json(record)))

    def _decode(self, document: Document) -> T:
        try:
            stored = json.loads(zlib.decompress(document.body))
            if stored["format"] > FORMAT:
                raise StateError(
                    f"The state has format {stored['format']}, and this copywatch reads up to {FORMAT}. "
                    "Upgrade copywatch; nothing was changed."
                )
            record: T = _adapter(self._shape).validate_python(stored["record"])
        except (zlib.error, ValueError, KeyError, TypeError):
            # Not chained: the host logs tracebacks, and a validation error quotes the record's row keys.
            raise StateError(
                f"The {self.kind} record {document.key} is damaged. Restore the state, or delete the record."
            ) from None
        return record


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
