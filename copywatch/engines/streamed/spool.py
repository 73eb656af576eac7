"""Some columns of a table, in a temporary Parquet file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from checks.columns import ColumnType
from checks.tables import Row
from copywatch.engines.scratch import Scratch, unwritable
from copywatch.engines.streamed.arrays import to_array

_GROUP_BYTES, _GROUP_ROWS = 8_000_000, 120_000


def row_groups(batches: Iterable[Sequence[Row]], kinds: Mapping[str, ColumnType]) -> Iterator[Any]:
    """Arrow tables of a bounded size. There is always one, so that an empty table has columns too."""

    def converted(rows: Sequence[Row]) -> Any:
        arrays = {
            name: to_array(kind, list(map(itemgetter(place), rows)))
            for place, (name, kind) in enumerate(kinds.items())
        }
        return pa.table(arrays or {"cw_row": pa.nulls(len(rows), pa.int8())})

    held, size, count = [converted([])], 0, 0
    for table in _meanwhile(converted, batches):
        held.append(table)
        size, count = size + table.nbytes, count + len(table)
        if size > _GROUP_BYTES or count >= _GROUP_ROWS:
            yield pa.concat_tables(held)
            held, size, count = [converted([])], 0, 0
    yield pa.concat_tables(held)


def _meanwhile(convert: Callable[[Sequence[Row]], Any], batches: Iterable[Sequence[Row]]) -> Iterator[Any]:
    """Converts each batch while the server works on the next. The driver stays on the caller's thread."""
    with ThreadPoolExecutor(1) as aside:
        pending = aside.submit(convert, [])
        for rows in batches:
            yield pending.result()
            pending = aside.submit(convert, rows)
        yield pending.result()


def write(scratch: Scratch, path: Path, groups: Iterable[Any]) -> None:
    try:
        with ExitStack() as stack:
            writer = None
            for group in groups:
                writer = writer or stack.enter_context(_writer(path, group.schema))
                writer.write_table(group)
                scratch.require_room()
    except BaseException as error:
        scratch.discard(path)
        if isinstance(error, OSError):
            raise unwritable() from None
        raise


def _writer(path: Path, schema: Any) -> Any:
    # Keys and times mostly rise, so their differences take a fraction of the room.
    rising = [each.name for each in schema if each.type == pa.int64() or pa.types.is_timestamp(each.type)]
    encodings = dict.fromkeys(rising, "DELTA_BINARY_PACKED")
    return pq.ParquetWriter(
        path, schema, compression="zstd", compression_level=1, use_dictionary=False, column_encoding=encodings
    )
