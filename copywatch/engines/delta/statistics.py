"""What the log says of one version's rows, with no data file read."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from arro3.core import DataType
from deltalake import DeltaTable
from deltalake._internal import DeltaFileSystemHandler
from deltalake.exceptions import DeltaError

from checks.columns import Family
from checks.tables import Field
from copywatch.engines.delta.statements import stored_step

_CLOCKS_APART = 300_000  # Milliseconds, between a writer's and the storage's.


class Stored(NamedTuple):
    size: int
    milliseconds: int  # Of its last change.


class Statistics:
    def __init__(self, table: DeltaTable, count_deleted: Callable[[object], int]) -> None:
        self.version = table.version()
        self._table, self._count_deleted = table, count_deleted
        self._files = table.get_add_actions(flatten=True)

    @cached_property
    def rows(self) -> int | None:
        counts = self._numbers("num_records")
        return None if None in counts else sum(filter(None, counts)) - self._deleted

    @cached_property
    def paths(self) -> list[str]:
        return self._files.column("path").to_pylist() if self._files.num_rows else []

    @cached_property
    def stored(self) -> tuple[Stored | None, ...]:
        """Each data file as the storage lists it. It takes a request for each folder."""
        store = DeltaFileSystemHandler.from_table(self._table._table, self._table._storage_options, None)
        paths = list(map(unquote, self.paths))
        listed: dict[str, Stored] = {}
        for folder in {path.rpartition("/")[0] for path in paths}:
            with suppress(DeltaError, OSError, ValueError):
                files = (each for each in store.get_file_info_selector(folder, False, False) if each.is_file)
                listed |= {each.path: Stored(each.size, each.mtime_ns // 10**6) for each in files}
        return tuple(map(listed.get, paths))

    @property
    def has_every_file(self) -> bool:
        """Whether each data file is there, at its logged size."""
        return [file and file.size for file in self.stored] == self._numbers("size_bytes")

    @property
    def has_rewritten_file(self) -> bool:
        """No writer of Delta changes a data file. A copy of the whole table looks the same, though."""
        logged = zip(self.stored, self._numbers("modification_time"), strict=True)
        return any(file and file.milliseconds > (written or 0) + _CLOCKS_APART for file, written in logged)

    def bound(self, function: str, field: Field) -> int | None:
        """The `min` or `max` of the files that state one, in the field's form."""
        stated = [each for each in self._numbers(f"{function}.{field.column.name}") if each is not None]
        return (min if function == "min" else max)(stated) * (stored_step(field) or 1) if stated else None

    def is_exact(self, function: str, field: Field) -> bool:
        """Writers cut times to milliseconds, and a deletion vector leaves a file's bounds as they were."""
        is_mapped = self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        if field.column.type.family is not Family.INTEGER or is_mapped or self._deleted:
            return False
        return None not in self._numbers(f"{function}.{field.column.name}")

    @cached_property
    def _deleted(self) -> int:
        if "deletionVectors" not in (self._table.protocol().reader_features or ()):
            return 0
        return self._count_deleted(self._table.deletion_vectors())

    def _numbers(self, name: str) -> list[int | None]:
        if name not in self._files.column_names or not self._files.num_rows:
            return [None] * self._files.num_rows
        numbers: list[int | None] = self._files.column(name).cast(DataType.int64()).to_pylist()
        return numbers
