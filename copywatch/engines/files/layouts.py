"""Which columns each file has."""

import errno
import glob
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import duckdb

from checks.columns import ColumnType
from checks.tables import File, FileFault, Row
from copywatch.config.file_formats import FileFormat
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.files.lines import (
    BadFile,
    Fractional,
    csv_records,
    delimiter_of,
    format_of,
    is_gzip,
    json_records,
)
from copywatch.engines.files.store import Store
from copywatch.engines.scratch import unwritable

T = TypeVar("T")
DIALECT = DuckDbDialect()
_BATCH = 500


class Layout(NamedTuple):
    """Files that share one are read in one statement."""

    format: str
    names: tuple[str, ...]
    types: tuple[ColumnType, ...] = ()  # Only Parquet has its own.
    delimiter: str = ""
    gzip: bool = False
    header_line: int = 0
    laid_out: frozenset[str] = frozenset()  # Names of JSON values that can be spelt in several ways.


class Rejected(Exception):
    """DuckDB cannot read one of these files as it stands."""


@dataclass
class Shelf:
    """The files that a pattern matched. A file is known by its place among them."""

    store: Store
    engine: DuckDbSession
    declared: FileFormat
    files: Sequence[File]
    faults: dict[int, FileFault] = field(default_factory=dict)

    def urls(self, places: Sequence[int]) -> list[str]:
        return [self.store.url(self.files[place].path) for place in places]

    def run(self, sql: str) -> list[Row]:
        with self.engine.guarded():
            try:
                return self.engine.db.execute(sql).fetchall()
            except (duckdb.InterruptException, duckdb.OutOfMemoryException):
                raise
            except duckdb.Error as error:
                if os.strerror(errno.ENOSPC) in str(error):
                    raise unwritable() from None
                raise Rejected from None

    def tried(self, place: int, read: Callable[[str], T]) -> T | None:
        """None for a file that has gone, or that is put down as unreadable."""
        path = self.files[place].path
        with self.store.guarded():
            try:
                return read(path)
            except BadFile as bad:
                self.faults[place] = FileFault(path, bad.fault, bad.advice)
            except PermissionError:
                self.faults[place] = FileFault(path, "it may not be read", "Let copywatch's user read it.")
            except FileNotFoundError:
                pass
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    raise unwritable() from None
                raise
        return None


def listed(urls: Sequence[str]) -> str:
    return f"[{', '.join(DIALECT.string(glob.escape(url)) for url in urls)}]"


def in_batches(places: Sequence[int], read: Callable[[Sequence[int]], None]) -> Iterator[int]:
    """Reads many files at once, and yields those that are rejected even alone."""
    pending = [places[start : start + _BATCH] for start in range(0, len(places), _BATCH)]
    while pending:
        try:
            read(batch := pending.pop())
        except Rejected:
            if half := len(batch) // 2:
                pending += [batch[:half], batch[half:]]
            else:
                yield batch[0]


def partitions(path: str) -> dict[str, str]:
    """Hive's folders, such as year=2026."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, _, value in pairs
        if _
    }


def find_layouts(shelf: Shelf) -> dict[Layout, list[int]]:
    """An empty file has none."""
    formats: dict[str | None, list[int]] = {"csv": [], "parquet": [], "jsonl": [], None: []}
    for place, file in enumerate(shelf.files):
        if file.size:
            formats[shelf.tried(place, lambda path: format_of(path, shelf.declared))].append(place)
    with ThreadPoolExecutor(8) as pool:
        headers = pool.map(lambda place: shelf.tried(place, lambda path: _csv(shelf, path)), formats["csv"])
        found = dict(zip(formats["csv"], headers, strict=True))
    found |= _parquet(shelf, formats["parquet"]) | _json(shelf, formats["jsonl"])
    layouts: dict[Layout, list[int]] = {}
    for place, layout in sorted(found.items()):
        if layout and layout.names != ():
            layouts.setdefault(layout, []).append(place)
    return layouts


def _csv(shelf: Shelf, path: str) -> Layout | None:
    declared = shelf.declared
    for line, cells in csv_records(shelf.store, path, declared):
        # Prop_0 is Fabric's name for a first column that has none.
        names = [cell.strip() if declared.header else f"Prop_{n}" for n, cell in enumerate(cells)]
        if len({name.casefold() for name in names if name}) < sum(map(bool, names)):
            raise BadFile(
                f"line {line} names a column twice", "Mend it, or set `header: false` if it is a row."
            )
        return Layout(
            "csv", tuple(names), (), delimiter_of(path, declared), is_gzip(path), line * declared.header
        )
    return None


def _parquet(shelf: Shelf, places: Sequence[int]) -> dict[int, Layout | None]:
    found: dict[int, Layout | None] = {}
    by_schema: dict[object, Layout] = {}

    def read(batch: Sequence[int]) -> None:
        urls = shelf.urls(batch)
        fields = "list([name, type, converted_type, logical_type, scale::TEXT] ORDER BY column_id)"
        rows = shelf.run(f"SELECT file_name, {fields}::TEXT FROM parquet_schema({listed(urls)}) GROUP BY ALL")
        schemas: dict[str, str] = dict(rows)
        for place, url in zip(batch, urls, strict=True):
            if (schema := schemas.get(url, url)) not in by_schema:
                columns = shelf.engine.describe(f"read_parquet({listed([url])}, hive_partitioning = false)")
                by_schema[schema] = Layout(
                    "parquet", tuple(c.name for c in columns), tuple(c.type for c in columns)
                )
            found[place] = by_schema[schema]

    def refuse(path: str) -> None:
        with shelf.store.open(path):
            raise BadFile("it is not a whole Parquet file")

    for place in in_batches(places, read):
        shelf.tried(place, refuse)
    return found


def json_lines(urls: Sequence[str], gzip: bool) -> str:
    compression = "gzip" if gzip else "uncompressed"
    return f"read_ndjson_objects({listed(urls)}, compression = '{compression}', hive_partitioning = false)"


def _json(shelf: Shelf, places: Sequence[int]) -> dict[int, Layout | None]:
    """Any line may bring a new name, so all are read."""
    found: dict[int, Layout | None] = {}

    def layout(path: str, seen: Collection[tuple[str, bool]]) -> Layout:
        names, laid_out = {name for name, _ in seen}, frozenset(name for name, varies in seen if varies)
        return Layout("jsonl", tuple(sorted(names)), gzip=is_gzip(path), laid_out=laid_out)

    def read(batch: Sequence[int]) -> None:
        if shelf.declared.encoding != "utf-8":
            raise Rejected
        paths = [shelf.files[place].path for place in batch]
        keys = "CASE WHEN json LIKE '{%' THEN json_keys(json) ELSE error('') END"
        shapes = (
            f"SELECT DISTINCT file_index, {keys} AS keys, json_type(json, '$.*') AS types "
            f"FROM {json_lines(shelf.urls(batch), is_gzip(paths[0]))}"
        )
        varies = "unnest(types) IN ('OBJECT', 'ARRAY', 'DOUBLE')"
        rows = shelf.run(f"SELECT DISTINCT file_index, unnest(keys), {varies} FROM ({shapes})")
        for index, place in enumerate(batch):
            found[place] = layout(paths[index], [row[1:] for row in rows if row[0] == index])

    def by_line(path: str) -> Layout:
        members = (
            each for _, _, row in json_records(shelf.store, path, shelf.declared) for each in row.items()
        )
        return layout(path, {(name, isinstance(value, dict | list | Fractional)) for name, value in members})

    for zipped in (False, True):
        for place in in_batches([p for p in places if is_gzip(shelf.files[p].path) == zipped], read):
            found[place] = shelf.tried(place, by_line)
    return found
