"""What the log says of one version's rows, with no data file read."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from urllib.parse import unquote

from arro3.core import DataType
from deltalake import DeltaTable
from deltalake._internal import DeltaFileSystemHandler
from deltalake.exceptions import DeltaError

from checks.columns import Family
from checks.tables import Field
from copywatch.engines.delta.statements import stored_step

_REQUESTS_AT_ONCE = 16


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
    def has_every_file(self) -> bool:
        """Whether each data file is there, at its logged size. It takes a HEAD request for each."""
        store = DeltaFileSystemHandler.from_table(self._table._table, self._table._storage_options, None)

        def size(path: str) -> int | None:
            try:
                return int(store.open_input_file(unquote(path)).size())
            except (DeltaError, OSError, ValueError):
                return None

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as requests:
            each = map if self._table.table_uri.startswith("file:") else requests.map
            return list(each(size, self.paths)) == self._numbers("size_bytes")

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
