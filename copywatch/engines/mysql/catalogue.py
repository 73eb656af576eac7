"""What the server says of a table, or of a query's result."""

from collections import defaultdict
from typing import Any

from pymysql.constants import FIELD_TYPE, FLAG

from checks.columns import Column
from copywatch.config.jobs import TableRef
from copywatch.engines.mysql.dialect import string
from copywatch.engines.mysql.session import MySqlSession
from copywatch.engines.mysql.traits import TRAITS
from copywatch.engines.sql.table import choose_table

Name = tuple[str, str]

_TABLE = "SELECT table_schema, table_name, table_type FROM information_schema.tables {}"
_NAMES = """
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
"""
_COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, is_nullable, character_set_name, collation_name
FROM information_schema.columns {} ORDER BY ordinal_position
"""
_KEYS = """
SELECT table_schema, table_name, index_name, column_name
FROM information_schema.statistics {} AND non_unique = 0 ORDER BY seq_in_index
"""
_VIEW = "SELECT table_schema, table_name, view_definition FROM information_schema.views {}"

_BINARY_CHARSET = 63
_NUMBERS = {
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
}
_CLOCKS = {FIELD_TYPE.TIME: "time", FIELD_TYPE.DATETIME: "datetime", FIELD_TYPE.TIMESTAMP: "timestamp"}
_UNSIZED = {
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.GEOMETRY: "geometry",
}


class Catalogue:
    def __init__(self, session: MySqlSession) -> None:
        self._session = session
        self._database = session.address.database

    def find(self, ref: TableRef) -> tuple[Name, bool]:
        """Its name, and whether it is a view. Another letter case takes a scan."""
        name = (ref.schema_name or self._database, str(ref.table))
        if not (found := self._about(_TABLE, name)):
            known = self._session.fetch(_NAMES)
            # A server that folds names does so to the URL's database too.
            name = choose_table(ref, known, [self._database, self._database.lower()])
            found = self._about(_TABLE, name)
        return name, found == [("VIEW",)]

    def columns(self, name: Name) -> list[Column]:
        columns = []
        for column, kind, nullable, charset, collation in self._about(_COLUMNS, name):
            spelling = kind + ("" if charset in (None, "utf8mb4") else f" character set {charset}")
            ignores_case = str(collation).endswith("_ci")
            columns.append(Column(column, TRAITS.parse_type(spelling), nullable == "YES", ignores_case))
        return columns

    def unique_keys(self, name: Name) -> dict[str, tuple[str, ...]]:
        """By index. A part that is an expression has no column."""
        parts = defaultdict(list)
        for index, column in self._about(_KEYS, name):
            parts[index].append(column)
        return {index: tuple(columns) for index, columns in parts.items() if all(columns)}

    def view(self, schema: str, table: str) -> str | None:
        return next((sql for (sql,) in self._about(_VIEW, (schema or self._database, table))), None)

    def result_columns(self, relation: str) -> list[Column]:
        fields = self._session.result_fields(f"SELECT * FROM {relation} LIMIT 0")
        return [Column(field.name, TRAITS.parse_type(_spelling(field))) for field in fields]

    def _about(self, select: str, name: Name) -> list[tuple[Any, ...]]:
        where = f"WHERE table_schema = {string(name[0])} AND table_name = {string(name[1])}"
        # The catalogue's own collation can take two tables for one.
        return [row[2:] for row in self._session.fetch(select.format(where)) if row[:2] == name]


def _spelling(field: Any) -> str:
    code, length, scale = field.type_code, field.length, field.scale
    unsigned = bool(field.flags & FLAG.UNSIGNED)
    if code in _NUMBERS or code == FIELD_TYPE.TINY:
        return _NUMBERS.get(code, "tinyint(1)" if length == 1 else "tinyint") + " unsigned" * unsigned
    if code == FIELD_TYPE.NEWDECIMAL:
        return f"decimal({length - bool(scale) - (not unsigned)},{scale})"  # Less the point and the sign.
    if code in _CLOCKS:
        return f"{_CLOCKS[code]}({min(scale, 6)})"
    if code in _UNSIZED or code == FIELD_TYPE.BIT:
        return _UNSIZED.get(code, f"bit({length})")
    is_large = code in range(FIELD_TYPE.TINY_BLOB, FIELD_TYPE.BLOB + 1) or not length
    if field.charsetnr == _BINARY_CHARSET and code != FIELD_TYPE.NULL:
        return "longblob" if is_large else f"varbinary({length})"
    # Lengths come in bytes of utf8mb4.
    return "longtext" if is_large else f"{'char' if code == FIELD_TYPE.STRING else 'varchar'}({length // 4})"
