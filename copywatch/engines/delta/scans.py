"""A Delta table's rows, as Arrow streams for DuckDB."""

from collections.abc import Collection
from dataclasses import dataclass

from deltalake import DeltaTable, QueryBuilder

from copywatch.engines.sql.dialect import quoted

# Of one table's columns, in memory. A key and a watermark fit for six million rows.
MOST_KEPT_BYTES = 120_000_000
# By default half a megabyte is read of each file, only to learn that none of its row groups is needed.
_FOOTER = "SET datafusion.execution.parquet.metadata_size_hint = 65536"


class Scan:
    """Reads the files anew each time DuckDB asks."""

    def __init__(self, table: DeltaTable, columns: Collection[str], tests: Collection[str]) -> None:
        self._tables = QueryBuilder().register("t", table)
        self._tables.execute(_FOOTER)
        select = f"SELECT {', '.join(map(quoted, columns))} FROM t"
        self._select = f"{select} WHERE {' AND '.join(sorted(tests))}" if tests else select
        self._schema = self._tables.execute(f"{select} LIMIT 0").schema

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._tables.execute(self._select).__arrow_c_stream__()


@dataclass(frozen=True)
class Kept:
    """A survey's rows, in a table of DuckDB's. They serve later statements about the same version."""

    table: DeltaTable
    version: int
    tests: frozenset[str]
    columns: frozenset[str]

    def serves(self, table: DeltaTable, columns: Collection[str], tests: frozenset[str]) -> bool:
        is_current = table is self.table and table.version() == self.version
        return is_current and self.tests <= tests and {*columns} <= self.columns
