"""Typed, versioned records on top of a store."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from pydantic_core import from_json

from copywatch.base.errors import BadRecord, StateError
from copywatch.state.codecs import codec
from copywatch.state.migrations import migrated
from copywatch.state.store import LARGEST_BODY, Conflict, Document, Store

FORMAT = 2
_ATTEMPTS = 20

T = TypeVar("T")


class Records(Generic[T]):
    """All records of one kind. A field added to a record needs a default, so that stored ones still open."""

    def __init__(
        self,
        store: Store,
        kind: str,
        shape: type[T],
        *,
        disposable: bool = False,
        lighter: Callable[[T], T] = lambda record: record,
    ) -> None:
        """A damaged record that is `disposable` counts as absent. One too large is made `lighter`."""
        self._store = store
        self.kind = kind
        self._shape: Any = shape
        self._disposable = disposable
        self._lighter = lighter
        self.passed_over: dict[str, BadRecord] = {}  # The damaged ones that `items` has met.

    def get(self, key: str) -> T | None:
        return self._opened(self._store.get(self.kind, key))

    def peek(self, key: str) -> T | None:
        """For a reader that can do without a damaged record."""
        with suppress(BadRecord):
            return self.get(key)
        return None

    def items(self) -> Iterator[tuple[str, T]]:
        """Those that are not damaged."""
        for document in self._store.scan(self.kind):
            try:
                yield document.key, self._decode(document)
            except BadRecord as fault:
                if not self._disposable:
                    self.passed_over[document.key] = fault

    def starts(self, size: int, is_enough: Callable[[T], bool]) -> Iterator[tuple[str, T]]:
        """Like `items`, but a record is cut short after `size` bytes where what they hold is enough."""
        for document in self._store.scan(self.kind):
            try:
                yield document.key, self._start(document, size, is_enough) or self._decode(document)
            except BadRecord as fault:
                if not self._disposable:
                    self.passed_over[document.key] = fault

    def damaged(self) -> Iterator[tuple[Document, BadRecord]]:
        for document in self._store.scan(self.kind):
            try:
                self._decode(document)
            except BadRecord as fault:
                yield document, fault

    def update(self, key: str, change: Callable[[T | None], T | None]) -> T | None:
        """Read, change and write under the ETag; None deletes. `change` is called again if a race is lost."""
        for _ in range(_ATTEMPTS):
            document = self._store.get(self.kind, key)
            before = self._opened(document)
            after = change(before)
            try:
                if after is None and document:
                    self._store.delete(self.kind, key, document.etag)
                elif after is not None and after != before:
                    self._store.put(
                        self.kind, key, self._fitted(key, after), document.etag if document else None
                    )
            except Conflict:
                continue
            return after
        raise StateError(f"The {self.kind} record {key} kept changing under other writers. Try again.")

    def put(self, key: str, record: T) -> None:
        self.update(key, lambda _: record)

    def discard(self, key: str, record: T) -> None:
        """Leaves alone one that has changed since it was read."""
        self.update(key, lambda stored: None if stored == record else stored)

    def _opened(self, document: Document | None) -> T | None:
        try:
            return None if document is None else self._decode(document)
        except BadRecord:
            if self._disposable:
                return None
            raise

    def _fitted(self, key: str, record: T) -> bytes:
        while len(body := self._encode(record)) > LARGEST_BODY:
            record, heavier = self._lighter(record), record
            if record == heavier:
                raise BadRecord(
                    f"The {self.kind} record {key} is over the limit of {LARGEST_BODY:,} bytes.",
                    "Mend the table's differences, narrow it with `window`, or split its job in the config.",
                )
        return body

    def _encode(self, record: T) -> bytes:
        return zlib.compress(
            b'{"format":%d,"record":%b}' % (FORMAT, codec(self._shape).writer.to_json(record))
        )

    def _start(self, document: Document, size: int, is_enough: Callable[[T], bool]) -> T | None:
        with suppress(zlib.error, ValueError, KeyError, TypeError):  # `_decode` will say what is wrong.
            text = zlib.decompressobj().decompress(document.body, size)
            stored = from_json(text, cache_strings="keys", allow_partial=True)
            if stored["format"] == FORMAT and len(text) == size:
                record: T = codec(self._shape).reader.validate_python(stored["record"])
                return record if is_enough(record) else None
        return None

    def _decode(self, document: Document) -> T:
        try:
            stored = from_json(zlib.decompress(document.body), cache_strings="keys")
            if stored["format"] > FORMAT:
                raise StateError(
                    f"The state has format {stored['format']}, and this copywatch reads up to {FORMAT}. "
                    "Upgrade copywatch; nothing was changed."
                )
            record: T = codec(self._shape).reader.validate_python(
                migrated(self.kind, stored["record"], stored["format"])
            )
        except (zlib.error, ValueError, KeyError, TypeError):
            # Not chained: the host logs tracebacks, and a validation error quotes the record's row keys.
            raise BadRecord(
                f"The {self.kind} record {document.key} is damaged.",
                "Restore the state, or run `copywatch doctor --discard-damaged` to start that record afresh.",
            ) from None
        return record
