"""SQL Server, Azure SQL, Fabric Warehouse and the SQL analytics endpoint."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from checks.columns import Column
from checks.findings import Unreadable
from checks.tables import Row
from copywatch.config.connections import SqlServerConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.failures import NoSuchTable
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import Session, SqlTable, choose_table
from copywatch.engines.sql.user_sql import enclosed
from copywatch.engines.sql.volatility import changing_columns
from copywatch.engines.sqlserver.dialect import SqlServerDialect
from copywatch.engines.sqlserver.session import sign_in
from copywatch.engines.sqlserver.traits import TRAITS
from copywatch.engines.sqlserver.user_sql import tsql_derived_table

_DIALECT = SqlServerDialect()
_WAREHOUSE_EDITIONS = (6, 11)  # Synapse and Fabric.

_DATABASE = """
SELECT CAST(SERVERPROPERTY('EngineEdition') AS INT), SCHEMA_NAME(),
  (SELECT COUNT(*) FROM sys.databases
   WHERE name = DB_NAME() AND snapshot_isolation_state = 1 AND is_read_committed_snapshot_on = 0)
"""
_OBJECTS = """
SELECT s.name, o.name, o.object_id, RTRIM(o.type)
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V', 'SN', 'ET')
"""
_COLUMNS = """
SELECT name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)), max_length, [precision], scale,
  collation_name, is_nullable, is_computed
FROM sys.columns WHERE object_id = {} ORDER BY column_id
"""
_COMPUTED = "SELECT name, definition FROM sys.computed_columns WHERE object_id = {} AND is_persisted = 0"
_VIEW = "SELECT definition FROM sys.sql_modules WHERE object_id = {}"
_KEYS = """
SELECT i.index_id, i.is_primary_key, i.is_disabled, c.name
FROM sys.indexes AS i
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = {} AND i.is_unique = 1 AND i.has_filter = 0 AND k.key_ordinal > 0
ORDER BY i.index_id, k.key_ordinal
"""


class SqlServerReader:
    def __init__(self, name: str, config: SqlServerConnection) -> None:
        self._session = sign_in(name, config)
        self._objects: dict[tuple[str, str], Row] = {}
        try:
            [(edition, self._schema, needs_snapshot)] = self._session.fetch(_DATABASE)
            # A warehouse always reads a snapshot, and supports none of these settings.
            self._is_warehouse = edition in _WAREHOUSE_EDITIONS
            if not self._is_warehouse:
                snapshot = "; SET TRANSACTION ISOLATION LEVEL SNAPSHOT" if needs_snapshot else ""
                self._session.fetch(f"SET LOCK_TIMEOUT 30000; SET DEADLOCK_PRIORITY LOW{snapshot}")
        except Unreadable as failure:
            self.close()
            raise Unreadable(failure.cause, failure.advice, connection=name, detail=failure.detail) from None

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        where = enclosed(where, "tsql")
        if ref.query:
            common, relation = tsql_derived_table(ref.query)
            columns = self._described(f"{common}SELECT * FROM {relation}")
            table = _table(_Prefixed(self._session, common), relation, where, columns)
            table.changing_columns = lambda: changing_columns(ref.query, columns, "tsql", self._view)
            return table
        name = self._find(ref)
        object_id, kind = self._objects[name]
        relation = ".".join(map(_DIALECT.quote, name))
        if kind != "U":
            # The catalogue has no columns for a synonym, and for a view those of the day it was made.
            columns = self._described(f"SELECT * FROM {relation}")
            table = replace(_table(self._session, relation, where, columns), name=name)
            table.changing_columns = lambda: changing_columns(self._view(*name), columns, "tsql", self._view)
            return table
        listed = self._session.fetch(_COLUMNS.format(object_id))
        columns = [
            _column(column, _sized(type_name, *sizes), collation, nullable)
            for column, type_name, *sizes, collation, nullable, _ in listed
        ]
        table = replace(_table(self._session, relation, where, columns), name=name)
        if any(is_computed for *_, is_computed in listed):
            table.changing_columns = lambda: self._changing(object_id, columns)
        indexes = groupby(self._session.fetch(_KEYS.format(object_id)), lambda row: row[:3])
        keys = [(primary, off, tuple(row[3] for row in rows)) for (_, primary, off), rows in indexes]
        table.primary_key = next((key for primary, _, key in keys if primary), ())
        # A warehouse declares keys without enforcing them.
        table.unique_keys = [key for _, off, key in keys if not off and not self._is_warehouse]
        return table

    def fetch(self, sql: str) -> list[Row]:
        return self._session.fetch(sql)

    def close(self) -> None:
        self._session.close()

    def _find(self, ref: TableRef) -> tuple[str, str]:
        """Lists the tables once, and again before saying that one is not there."""
        schemas = [self._schema, "dbo"]
        try:
            return choose_table(ref, self._objects, schemas)
        except Unreadable:
            self._objects = {row[:2]: row[2:] for row in self._session.fetch(_OBJECTS)}
            return choose_table(ref, self._objects, schemas)

    def _view(self, schema: str, name: str) -> str | None:
        """None too where the login lacks VIEW DEFINITION."""
        try:
            listed = self._find(TableRef(schema=schema or None, table=name))
        except (NoSuchTable, ValueError):  # A query's own WITH, or a function.
            return None
        object_id, kind = self._objects[listed]
        found = self._session.fetch(_VIEW.format(object_id)) if kind == "V" else []
        return found[0][0] if found else None

    def _changing(self, object_id: int, columns: list[Column]) -> list[str]:
        formulas = {row[0]: row[1] for row in self._session.fetch(_COMPUTED.format(object_id))}
        select = "SELECT " + ", ".join(formulas.get(column.name) or "NULL" for column in columns)
        return changing_columns(select, columns, "tsql", self._view)

    def _described(self, select: str) -> list[Column]:
        # An argument of EXEC must be one literal, so a line continuation is undone by doubling it.
        text = select.replace("'", "''").replace("\\\r\n", "\\\\\r\n\r\n").replace("\\\n", "\\\\\n\n")
        rows = self._session.fetch(f"EXEC sp_describe_first_result_set @tsql = N'{text}'")
        # name, system_type_name, collation_name and is_nullable
        return [_column(row[2], row[5] or "unknown", row[9], row[3]) for row in rows]


@dataclass
class _Prefixed:
    """T-SQL allows WITH only at the start of a statement, so a query's own goes before each of ours."""

    session: Session
    common: str

    def fetch(self, sql: str) -> list[Row]:
        return self.session.fetch(self.common + sql)

    def stream(self, sql: str) -> Iterator[Row]:
        return self.session.stream(self.common + sql)


def _table(session: Session, relation: str, where: str | None, columns: list[Column]) -> SqlTable:
    queries = Queries(_DIALECT, relation, where)
    return SqlTable(traits=TRAITS, session=session, queries=queries, columns=columns)


def _column(name: str, spelling: str, collation: str | None, nullable: bool) -> Column:
    kind = TRAITS.parse_type(spelling)
    if "_UTF8" in (collation or "").upper():
        kind = replace(kind, code_page=False)
    return Column(name, kind, bool(nullable), ignores_case="CI" in (collation or "").upper().split("_"))


def _sized(name: str, size_in_bytes: int, precision: int, scale: int) -> str:
    if name in ("char", "varchar", "binary", "varbinary", "nchar", "nvarchar"):
        length = size_in_bytes // 2 if name.startswith("n") else size_in_bytes
        return f"{name}({'max' if size_in_bytes < 0 else length})"
    if name in ("decimal", "numeric"):
        return f"{name}({precision},{scale})"
    return f"{name}({scale})" if name in ("time", "datetime2", "datetimeoffset") else name
