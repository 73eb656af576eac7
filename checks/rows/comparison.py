"""The two sides of a table, set up to be compared."""

import struct
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, TypeVar

from checks.columns import Column
from checks.findings import Key
from checks.jobs import TableSpec, Write
from checks.pairing import Pair, key_pairs, watermark_pair
from checks.scope import RowScope, row_scope
from checks.tables import (
    KEY,
    Between,
    Buckets,
    Condition,
    Digest,
    Form,
    OneOf,
    Place,
    Row,
    Slice,
    Table,
    Versions,
    View,
)

T = TypeVar("T")
U = TypeVar("U")

# A thread starts only when none is idle. The limit is out of reach, so that no table waits for another.
_OTHER_SIDES = ThreadPoolExecutor(10_000)


@dataclass(frozen=True)
class KeyRange:
    """`above` < key <= `up_to`, for a key that is one integer."""

    above: int | None = None
    up_to: int | None = None


@dataclass(frozen=True)
class Side:
    table: Table
    view: View  # The rows that this comparison covers.
    always: tuple[Condition, ...] = ()  # The part of its filter that holds for a look-up by key too.

    @property
    def has_unique_key(self) -> bool:
        """The engine itself keeps the key, or a part of it, unique."""
        names = {field.column.name for field in self.view.key}
        return any(set(unique) <= names for unique in self.table.unique_keys)

    def anew(self, among: OneOf | None) -> "Side":
        return replace(self, view=replace(self.view, anew=True, among=among))

    def lookup(self, buckets: Buckets, keys: Collection[Key]) -> dict[Key, list[Row]]:
        rows = self.table.lookup(replace(self.view, where=self.always), buckets, keys)
        return by_key(rows, len(self.view.key))


@dataclass(frozen=True, kw_only=True)
class Comparison:
    spec: TableSpec
    source_table: Table
    destination_table: Table
    key: tuple[Pair, ...]
    watermark: Pair | None
    values: tuple[Pair, ...] = ()
    scope: RowScope
    after: int | None = None  # Cover only rows above this watermark.
    part: tuple[int, int] | KeyRange | None = None  # Cover only slice n of m, or these keys.
    remarks: tuple[str, ...] = ()  # On the columns that a digest leaves out.

    @cached_property
    def keyless(self) -> bool:
        """Whole rows are compared: the key is a row's digest, after its place where it has one."""
        return bool(self.key) and isinstance(self.key[-1].source, Digest)

    @property
    def has_places(self) -> bool:
        return self.keyless and isinstance(self.key[0].source, Place)

    @property
    def key_is_number(self) -> bool:
        return [part.form for part in self.key] == [Form.INTEGER] and not self.keyless

    @property
    def digested(self) -> tuple[Pair, ...]:
        """The columns that make a whole row."""
        ours, theirs = self.key[-1].source, self.key[-1].destination
        if isinstance(ours, Digest) and isinstance(theirs, Digest):
            return tuple(map(Pair, ours.of, theirs.of))
        return ()

    def row_key(self, key: Key) -> Key:
        """What to look up. The key of a missing copy of a whole row ends in that copy's number."""
        return key[: len(self.key)]

    @property
    def current(self) -> Column | None:
        """SCD2's flag."""
        return self.scope.current

    @property
    def window(self) -> tuple[Between, Between] | None:
        """Look-ups by key ignore it, so that rows at its edge compare equal when they are read again."""
        return self.scope.window

    @property
    def has_unread_files(self) -> bool:
        """A row that a side does not show may then still be there."""
        return bool(self.source_table.files and self.source_table.files.faults) or self.has_unread_copies

    @property
    def has_unread_copies(self) -> bool:
        return bool(self.destination_table.files and self.destination_table.files.faults)

    @cached_property
    def by_day(self) -> bool:
        return self.watermark is not None and self.watermark.source.column.holds_days

    @cached_property
    def versions(self) -> Versions:
        if self.spec.write in (Write.MERGE, Write.OVERWRITE) or self.scope.marks_current:
            return Versions.ALL_SURPLUS
        if self.watermark is None:
            return Versions.SNAPSHOTS
        return Versions.ALL_SURPLUS if self.keyless else Versions.BY_WATERMARK

    @property
    def collapses(self) -> bool:
        """Whether the destination's digest must look at each key's rows together.

        It must where versions are kept, and where the source does not enforce the key: a key that repeats
        on both sides then shows as a difference, at no cost to the source.
        """
        if self.keyless:
            return self.versions is Versions.SNAPSHOTS
        names = {part.name for part in self.key}
        enforced = any(set(unique) <= names for unique in self.source_table.unique_keys)
        return self.versions is not Versions.ALL_SURPLUS or not enforced

    @property
    def native(self) -> bool:
        family = self.source_table.hash_family
        pairs = (*self.key, *self.values, *([self.watermark] if self.watermark else []))
        alike = all(p.source.column.type == p.destination.column.type and p.source.unit == 1 for p in pairs)
        return (
            alike and not self.keyless and family is not None and family == self.destination_table.hash_family
        )

    @cached_property
    def source(self) -> Side:
        return Side(self.source_table, self._view("source", self.scope.source), self.scope.live[0])

    @cached_property
    def destination(self) -> Side:
        view = self._view("destination", self.scope.destination)
        view = replace(view, versions=self.versions if self.collapses else None)
        return Side(self.destination_table, view, self.scope.live[1])

    @property
    def key_order(self) -> Callable[[Key], tuple[Any, ...]]:
        """What to sort keys by. A decimal comes as text and a float as its bits, and neither sorts so."""
        forms = [part.form for part in self.key]
        nullable = any(part.source.column.nullable or part.destination.column.nullable for part in self.key)
        if self.keyless or not (nullable or Form.NUMBER in forms or Form.FLOAT in forms):
            return tuple
        return lambda key: tuple(map(_rank, forms, key))

    def on_both(self, read: Callable[[Side], T]) -> tuple[T, T]:
        """Read the source and the destination at the same time."""
        destination = _OTHER_SIDES.submit(read, self.destination)
        try:
            return read(self.source), destination.result()
        finally:
            destination.exception()  # Its session is busy until then.

    def _view(self, side: str, where: tuple[Condition, ...]) -> View:
        key = tuple(getattr(part, side) for part in self.key)
        watermark = getattr(self.watermark, side) if self.watermark else None
        if watermark and self.after is not None:
            where += (Between(watermark, above=self.after),)
        if isinstance(self.part, KeyRange):
            where += (Between(key[0], self.part.above, self.part.up_to),)
        elif self.part:
            where += (Slice(key, *self.part),)
        return View(key, watermark, tuple(getattr(value, side) for value in self.values), where)


def compare(
    spec: TableSpec, key: Sequence[str], source: Table, destination: Table, now: datetime
) -> Comparison:
    scope = row_scope(spec, source, destination, now)
    return Comparison(
        spec=spec,
        source_table=source,
        destination_table=destination,
        key=key_pairs(spec, key, source.columns, destination.columns),
        watermark=watermark_pair(spec, source.columns, destination.columns),
        scope=scope,
    )


def read_ahead(read: Callable[[T], U], items: Sequence[T]) -> Generator[U, None, None]:
    """One read at a time, and the next while the caller works on the last."""
    coming: Future[U] | None = None
    try:
        for place, item in enumerate(items):
            answer = coming.result() if coming else read(item)
            coming = _OTHER_SIDES.submit(read, items[place + 1]) if place + 1 < len(items) else None
            yield answer
    finally:
        if coming:
            coming.exception()  # Its session is busy until then.


def _rank(form: Form, value: Any) -> tuple[int, Any]:
    if value is None:
        return -1, 0
    if form not in (Form.NUMBER, Form.FLOAT):
        return False, value
    try:
        number = Decimal(struct.unpack(">d", struct.pack(">q", value))[0] if form is Form.FLOAT else value)
    except InvalidOperation:
        return True, value
    return (True, value) if number.is_nan() else (False, number)


def by_key(rows: Iterable[Row], parts: int) -> dict[Key, list[Row]]:
    grouped: dict[Key, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row[KEY : KEY + parts], []).append(row)
    return grouped
