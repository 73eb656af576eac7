"""What the log says of one version's rows, with no data file read."""

from collections.abc import Callable
from functools import cached_property

from arro3.core import DataType
from deltalake import DeltaTable

from checks.columns import Family
from checks.tables import Field
from copywatch.engines.delta.statements import stored_step


class Statistics:
    def __init__(self, table: DeltaTable, count_deleted: Callable[[object], int]) -> None:
        self.version = table.version()
        self._table, self._count_deleted = table, count_deleted
        self._files = table.get_add_actions(flatten=True)

    @cached_property
    def rows(self) -> int | None:
        counts = self._numbers("num_records")
        return None if None in counts else sum(filter(None, counts)) - self._deleted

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
