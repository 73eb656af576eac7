"""A DuckDB file."""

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

_DIALECT = DuckDbDialect()

_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'cw_file'"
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
        self._tables = self._session.fetch(_TABLES)
        self._keys = self._session.fetch(_KEYS)

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        keys, name = [], None
        if ref.query:
            relation = derived_table(ref.query, "duckdb")
        else:
            name = choose_table(ref, self._tables, ["main"])
            relation = ".".join(map(_DIALECT.quote, ("cw_file", *name)))
            keys = [(row[2], tuple(row[3])) for row in self._keys if row[:2] == name]
        return SqlTable(
            traits=TRAITS,
            session=self._session,
            queries=Queries(_DIALECT, relation, enclosed(where, "duckdb")),
            columns=self._session.describe(relation),
            name=name,
            primary_key=next((key for primary, key in keys if primary), ()),
            unique_keys=[key for _, key in keys],
            untouched=lambda: True,
        )

    def close(self) -> None:
        self._session.close()
