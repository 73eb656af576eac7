"""A DuckDB file."""

import re
from dataclasses import replace

import duckdb

from copywatch.base.redaction import redact
from copywatch.config.connections import DuckDbConnection
from copywatch.config.jobs import TableRef
from copywatch.engines import failures
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.duckdb.traits import TRAITS
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable, choose_table
from copywatch.engines.sql.user_sql import derived_table, enclosed
from copywatch.engines.sql.volatility import changing_columns

_DIALECT = DuckDbDialect()

_TABLES = """
SELECT schema_name, table_name, sql, NULL FROM duckdb_tables() WHERE database_name = 'cw_file'
UNION ALL SELECT schema_name, view_name, NULL, sql FROM duckdb_views() WHERE database_name = 'cw_file'
"""
_NOCASE = re.compile(r'[( ](?:"((?:[^"]|"")+)"|(\w+)) VARCHAR[^,]* COLLATE [\w."]*nocase', re.IGNORECASE)
_KEYS = """
SELECT schema_name, table_name, constraint_type = 'PRIMARY KEY', constraint_column_names
FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE')
"""


class DuckDbReader:
    """While the file is attached no other process can write to it, so its catalogue is read once."""

    def __init__(self, name: str, config: DuckDbConnection) -> None:
        self._session = DuckDbSession(name, config.timeout)
        try:
            path = _DIALECT.string(str(config.path))
            self._session.db.execute(f"ATTACH {path} AS cw_file (READ_ONLY, TYPE DUCKDB); USE cw_file")
        except duckdb.Error as error:
            self.close()
            raise failures.unreachable(name, redact(error)) from None
        self._tables = {row[:2]: row[2:] for row in self._session.fetch(_TABLES)}
        self._keys = self._session.fetch(_KEYS)

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        keys, name, created, query = [], None, None, ref.query
        if ref.query:
            relation = derived_table(ref.query, "duckdb")
        else:
            name = choose_table(ref, self._tables, ["main"])
            relation = ".".join(map(_DIALECT.quote, ("cw_file", *name)))
            keys = [(row[2], tuple(row[3])) for row in self._keys if row[:2] == name]
            created, query = self._tables[name]
        nocase = {bare or in_quotes.replace('""', '"') for in_quotes, bare in _NOCASE.findall(created or "")}
        columns = [replace(c, ignores_case=c.name in nocase) for c in self._session.describe(relation)]
        return SqlTable(
            traits=TRAITS,
            session=self._session,
            queries=Queries(_DIALECT, relation, enclosed(where, "duckdb")),
            columns=columns,
            changing_columns=lambda: changing_columns(query, columns, "duckdb", self._view),
            name=name,
            primary_key=next((key for primary, key in keys if primary), ()),
            unique_keys=[key for _, key in keys],
            untouched=lambda: True,
        )

    def close(self) -> None:
        self._session.close()

    def _view(self, schema: str, name: str) -> str | None:
        wanted = [(schema or "main").casefold(), name.casefold()]
        return next(
            (sql for at, (_, sql) in self._tables.items() if [*map(str.casefold, at)] == wanted), None
        )
