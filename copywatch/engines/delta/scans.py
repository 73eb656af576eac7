"""A Delta table's rows, as Arrow streams for DuckDB."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError

from copywatch.engines.sql.dialect import quoted

if TYPE_CHECKING:
    import pyarrow as pa

# Of one table's columns, in memory. A key and a watermark fit for six million rows.
MOST_KEPT_BYTES = 100_000_000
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

    def in_memory(self) -> "pa.Table | None":
        """None if the rows do not fit."""
        import pyarrow as pa

        batches, size = [], 0
        # deltalake's own reader holds the GIL while it waits, so a stalled file would stop every timeout.
        reader = pa.RecordBatchReader.from_stream(self)
        try:
            for batch in reader:
                batches.append(batch)
                if (size := size + batch.get_total_buffer_size()) > MOST_KEPT_BYTES:
                    return None
        except (pa.ArrowException, OSError) as error:
            raise DeltaError(str(error).partition("\n")[0]) from None
        return pa.Table.from_batches(batches, schema=reader.schema)


@dataclass(frozen=True)
class Kept:
    """A survey's rows. They serve later statements for as long as the table has that version."""

    table: DeltaTable
    version: int
    tests: frozenset[str]
    rows: "pa.Table"

    def serves(self, table: DeltaTable, columns: Collection[str], tests: frozenset[str]) -> bool:
        is_current = table is self.table and table.version() == self.version
        return is_current and self.tests <= tests and {*columns} <= {*self.rows.column_names}

    def __arrow_c_schema__(self) -> object:
        return self.rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.__arrow_c_stream__()
