"""A set of files as one table, which DuckDB queries."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

from checks.columns import Column, find_name
from checks.tables import Field, FileSet, Form, Row
from copywatch.config.connections import FilesConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.files.columns import Columns, find_columns
from copywatch.engines.files.conversion import TEXT, conversion
from copywatch.engines.files.extremes import Extremes, FileQueries
from copywatch.engines.files.layouts import DIALECT, Layout, Shelf, find_layouts, listed, partitions
from copywatch.engines.files.probe import open_store, position_of
from copywatch.engines.files.repeats import latest_rows, ranges_apart
from copywatch.engines.files.store import fixed_part
from copywatch.engines.files.text_rows import TextRows
from copywatch.engines.files.traits import TRAITS
from copywatch.engines.sql.table import Partner, SqlTable
from copywatch.engines.sql.user_sql import enclosed

_BIGINT = TRAITS.parse_type("BIGINT")
_PLACE = Field(Column("cw_file", _BIGINT, nullable=False), Form.INTEGER)


class FilesReader:
    def __init__(self, name: str, config: FilesConnection) -> None:
        self._store = open_store(name, config)
        self._engine = DuckDbSession(
            name, config.timeout, preserve_insertion_order="false", enable_external_file_cache="false"
        )
        if self._store.filesystem:
            self._engine.db.register_filesystem(self._store.filesystem)
        self._numbers = count()
        self._in_use: _Rows | None = None

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        pattern, view = str(ref.files), f"cw_files{next(self._numbers)}"
        shelf = Shelf(self._store, self._engine, ref, self._store.matching(pattern))
        rows = _Rows(shelf, pattern, view, self._turn_to)

        def fit(partner: Partner | None) -> None:
            table.columns = rows.fit(partner)
            table.unique_keys = [rows.key] if rows.key else []

        table = SqlTable(
            traits=TRAITS,
            session=rows,
            queries=FileQueries(DIALECT, view, enclosed(where, "duckdb")),
            columns=(),
            primary_key=("path",) if ref.format == "binary" else (),
            last_write=lambda: shelf.files[-1].modified if shelf.files else None,
            files=FileSet(
                pattern,
                shelf.files,
                _PLACE,
                shelf.faults,
                lambda: self._store.matching(pattern),
                rows.has_layout,
                lambda: rows.share_keys,
            ),
            position=position_of(pattern, shelf.files),
            fit=fit,
        )
        fit(None)
        return table

    def close(self) -> None:
        self._engine.close()
        self._turn_to(None)

    def _turn_to(self, rows: "_Rows | None") -> None:
        """Only one table at a time keeps its converted text."""
        if self._in_use:
            self._in_use.release()
        self._in_use = rows


class _Rows:
    """A session that reads no row before its first statement, since most checks need only the columns."""

    def __init__(self, shelf: Shelf, pattern: str, view: str, take_turn: Callable[["_Rows"], None]) -> None:
        self._shelf, self._pattern, self._view = shelf, pattern, view
        self._take_turn = take_turn
        self._is_binary = shelf.declared.format == "binary"
        self._layouts = {} if self._is_binary else find_layouts(shelf)
        self._partner: Partner | None = None
        self._columns = Columns()
        self._text: TextRows | None = None
        self.key: tuple[str, ...] = ()
        self._key_ranges: list[tuple[int, int]] = []
        self.share_keys = False

    def has_layout(self) -> bool:
        return bool(self._columns.names)

    def fit(self, partner: Partner | None) -> list[Column]:
        self.release()
        self._partner = partner
        if self._is_binary:
            self.key = ("path",)
            return [Column("path", TEXT, nullable=False), Column("size", _BIGINT, nullable=False)]
        self._columns = find_columns(self._shelf, self._layouts, partner)
        named = partner.spec.key or () if partner and partner.is_destination else ()
        key = [find_name(name, self._columns.types) for name in named]
        self.key = tuple(filter(None, key)) if all(key) else ()
        return [Column(name, kind) for name, kind in self._columns.types.items()]

    def release(self) -> None:
        if self._text:
            self._text.discard()
        self._text = None

    def fetch(self, sql: str) -> list[Row]:
        self._prepare()
        engine, ranges = self._shelf.engine, self._key_ranges
        if isinstance(sql, Extremes) and ranges and sql.column == self.key[0]:
            return sql.within(engine, ranges[0][0], ranges[-1][1])
        return engine.fetch(str(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        self._prepare()
        yield from self._shelf.engine.stream_aside(sql)

    def _prepare(self) -> None:
        if self._text is None:
            self._take_turn(self)
            self._text = TextRows(self._shelf, self._columns.types, self.key)
            try:
                self._define_view(self._text)
            except BaseException:
                self.release()
                raise

    def _define_view(self, text: TextRows) -> None:
        shelf, view = self._shelf, self._view
        rows = self._paths() if self._is_binary else self._records(text)
        self._key_ranges = self._ranges_apart() if self.key and not self._is_binary else []
        if self.key and len(shelf.files) > 1 and not self._is_binary and not self._key_ranges:
            key = {name: self._columns.types[name] for name in self.key}
            shelf.engine.fetch(f"CREATE OR REPLACE VIEW {view}_all AS {rows}")
            latest = latest_rows(shelf.engine, f"{view}_all", key, "cw_repeats")
            rows, self.share_keys = latest or f"SELECT * FROM {view}_all", latest is not None
        shelf.engine.fetch(f"CREATE OR REPLACE VIEW {view} AS {rows}")

    def _ranges_apart(self) -> list[tuple[int, int]]:
        layouts = {
            layout: (dict(zip(names, layout.names, strict=True)).get(self.key[0]), self._layouts[layout])
            for layout, names in self._columns.names.items()
        }
        return ranges_apart(self._shelf, layouts)

    def _records(self, text: TextRows) -> str:
        shelf, columns, quote = self._shelf, self._columns, DIALECT.quote
        stored = {name for layout, names in columns.names.items() if layout.types for name in names}
        blank = (
            f"{conversion('NULL::TEXT', kind, shelf.declared).sql} AS {quote(name)}"
            for name, kind in columns.types.items()
            if name not in stored
        )
        selects = [f"SELECT {', '.join(['0 AS cw_file', *blank])} WHERE false"]
        for layout, names in columns.names.items():
            places = self._layouts[layout]
            own = [self._parquet(layout, names)] if layout.types else text.selects(layout, names, places)
            added = "".join(
                f", {self._from_folders(name)}" for name in columns.in_folders if name not in names
            )
            selects += (f"SELECT *{added} FROM ({select})" for select in own)
        return _united(selects)

    def _parquet(self, layout: Layout, names: Sequence[str]) -> str:
        places, quote = self._layouts[layout], DIALECT.quote
        columns = ", ".join(
            f"{quote(own)} AS {quote(name)}" for own, name in zip(layout.names, names, strict=True)
        )
        files = f"read_parquet({listed(self._shelf.urls(places))}, hive_partitioning = false)"
        return f"SELECT {places}[file_index::BIGINT + 1] AS cw_file, {columns} FROM {files}"

    def _from_folders(self, name: str) -> str:
        found = (partitions(file.path) for file in self._shelf.files)
        values = ", ".join(DIALECT.string(each.get(find_name(name, each) or "", "")) for each in found)
        read = conversion("nullif(cw_part, '')", self._columns.types[name], self._shelf.declared).sql
        typed = f"list_transform([{values}], lambda cw_part: {read})"
        return f"{typed}[cw_file + 1] AS {DIALECT.quote(name)}"

    def _paths(self) -> str:
        """Each below its pattern's folder. A single file may be copied under another name."""
        top, partner = fixed_part(self._pattern), self._partner

        def below(path: str) -> str:
            if path != top:
                return path.removeprefix(f"{top}/") if top else path
            renamed = partner and not partner.is_destination and partner.single_file
            return PurePosixPath(renamed or path).name

        files = [
            {"cw_file": n, "path": below(f.path), "size": f.size} for n, f in enumerate(self._shelf.files)
        ]
        shape = '[{"cw_file": "BIGINT", "path": "VARCHAR", "size": "BIGINT"}]'
        return f"SELECT unnest(from_json({DIALECT.string(json.dumps(files))}, '{shape}'), recursive := true)"


def _united(selects: Sequence[str]) -> str:
    """In halves, since each UNION nests one deeper."""
    half = len(selects) // 2
    return (
        f"({_united(selects[:half])}) UNION ALL BY NAME ({_united(selects[half:])})" if half else selects[0]
    )
