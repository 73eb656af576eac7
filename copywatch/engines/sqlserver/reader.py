"""SQL Server, Azure SQL, Fabric Warehouse and the SQL analytics endpoint."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from checks.columns import Column
from checks.findings import Unreadable
from checks.tables import Activity, Row
from copywatch.config.connections import SqlServerConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.failures import Denied, NoSuchTable
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import Session, SqlTable, choose_table
from copywatch.engines.sql.user_sql import enclosed
from copywatch.engines.sql.volatility import changing_columns
from copywatch.engines.sqlserver.address import Address
from copywatch.engines.sqlserver.before_utf8 import DialectBeforeUtf8
from copywatch.engines.sqlserver.dialect import SqlServerDialect, WarehouseDialect
from copywatch.engines.sqlserver.lakehouse import LakehouseEndpoint
from copywatch.engines.sqlserver.session import sign_in
from copywatch.engines.sqlserver.traits import TRAITS
from copywatch.engines.sqlserver.user_sql import tsql_derived_table

_SELF_HOSTED_EDITIONS = (2, 3, 4)  # Azure calls itself version 12, whatever it can do.
_SYNAPSE, _FABRIC = 6, 11
_FIRST_WITH_UTF8 = 15  # SQL Server 2019

_DATABASE = """
SELECT CAST(SERVERPROPERTY('EngineEdition') AS INT), SCHEMA_NAME(),
  (SELECT COUNT(*) FROM sys.databases
   WHERE name = DB_NAME() AND snapshot_isolation_state = 1 AND is_read_committed_snapshot_on = 0)
"""
_VERSION = "SELECT CAST(SERVERPROPERTY('ProductMajorVersion') AS INT)"
_FABRIC_ITEM = "SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Edition') AS NVARCHAR(128)), DB_NAME()"
_ANY_MASKS = "SELECT TOP (1) 1 FROM sys.masked_columns"
_OBJECTS = """
SELECT s.name, o.name, o.object_id, RTRIM(o.type)
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V', 'SN', 'ET')
"""
_COLUMNS = """
SELECT object_id, name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)), max_length,
  [precision], scale, collation_name, is_nullable, is_computed, is_masked
FROM sys.columns WHERE object_id IN ({}) ORDER BY object_id, column_id
"""
_COMPUTED = "SELECT name, definition FROM sys.computed_columns WHERE object_id = {} AND is_persisted = 0"
_VIEW = "SELECT definition FROM sys.sql_modules WHERE object_id = {}"
_ROWS = "SELECT SUM([rows]) FROM sys.partitions WHERE object_id = {} AND index_id IN (0, 1)"
_KEYS = """
SELECT i.object_id, i.index_id, i.is_primary_key, i.is_disabled, c.name
FROM sys.indexes AS i
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id IN ({}) AND i.is_unique = 1 AND i.has_filter = 0 AND k.key_ordinal > 0
ORDER BY i.object_id, i.index_id, k.key_ordinal
"""


class SqlServerReader:
    def __init__(self, name: str, config: SqlServerConnection) -> None:
        self._session = sign_in(name, config)
        self._objects: dict[tuple[str, str], Row] = {}
        self._prefetched: dict[int, tuple[list[Row], list[Row]]] = {}
        self._dialect = SqlServerDialect()
        self._endpoint: LakehouseEndpoint | None = None
        try:
            [(edition, self._schema, needs_snapshot)] = self._session.fetch(_DATABASE)
            # A warehouse always reads a snapshot, and supports none of these settings.
            self._is_warehouse = edition in (_SYNAPSE, _FABRIC)
            self._learn_product(edition, Address.of(config).host)
            if not self._is_warehouse:
                snapshot = "; SET TRANSACTION ISOLATION LEVEL SNAPSHOT" if needs_snapshot else ""
                self._session.fetch(f"SET LOCK_TIMEOUT 30000; SET DEADLOCK_PRIORITY LOW{snapshot}")
        except Unreadable as failure:
            self.close()
            raise Unreadable(failure.cause, failure.advice, connection=name, detail=failure.detail) from None

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        table = self._open(ref, where)
        return self._endpoint.adapt(table) if self._endpoint else table

    def prefetch(self, refs: Sequence[TableRef]) -> None:
        self._prefetched, ids = {}, set[int]()
        self._list_objects()
        for ref in refs:
            with suppress(Unreadable):
                object_id, kind = self._objects[choose_table(ref, self._objects, [self._schema, "dbo"])]
                ids |= {object_id} if kind == "U" else set()
        self._prefetched = self._columns_and_keys(*ids) if ids else {}

    def _columns_and_keys(self, *object_ids: int) -> dict[int, tuple[list[Row], list[Row]]]:
        found: dict[int, tuple[list[Row], list[Row]]] = {each: ([], []) for each in object_ids}
        for place, query in enumerate((_COLUMNS, _KEYS)):
            for row in self._session.fetch(query.format(", ".join(map(str, object_ids)))):
                found[row[0]][place].append(row[1:])
        return found

    def _list_objects(self) -> None:
        self._objects = {row[:2]: row[2:] for row in self._session.fetch(_OBJECTS)}

    def _learn_product(self, edition: int, host: str) -> None:
        if self._is_warehouse:
            self._dialect = WarehouseDialect()
        if edition == _FABRIC:
            [(kind, database)] = self._session.fetch(_FABRIC_ITEM)
            self._endpoint = LakehouseEndpoint(host, database) if kind == "LakeWarehouse" else None
        elif (
            edition in _SELF_HOSTED_EDITIONS and (self._session.fetch(_VERSION)[0][0] or 0) < _FIRST_WITH_UTF8
        ):
            self._dialect = DialectBeforeUtf8()

    def _open(self, ref: TableRef, where: str | None) -> SqlTable:
        where = enclosed(where, "tsql")
        if ref.query:
            common, relation = tsql_derived_table(ref.query)
            columns = self._described(f"{common}SELECT * FROM {relation}")
            table = self._table(_Prefixed(self._session, common), relation, where, columns)
            table.changing_columns = lambda: changing_columns(ref.query, columns, "tsql", self._view)
            return table
        name = self._find(ref)
        object_id, kind = self._objects[name]
        relation = ".".join(map(self._dialect.quote, name))
        if kind != "U":
            # The catalogue has no columns for a synonym, and for a view those of the day it was made.
            columns = self._described(f"SELECT * FROM {relation}")
            table = replace(self._table(self._session, relation, where, columns), name=name)
            table.changing_columns = lambda: changing_columns(self._view(*name), columns, "tsql", self._view)
            return table
        described = self._prefetched if object_id in self._prefetched else self._columns_and_keys(object_id)
        listed, keyed = described.pop(object_id)
        columns = [
            _column(column, _sized(type_name, *sizes), collation, nullable)
            for column, type_name, *sizes, collation, nullable, _, _ in listed
        ]
        masks = [column for column, *_, is_masked in listed if is_masked]
        table = replace(self._table(self._session, relation, where, columns, masks), name=name)
        if any(is_computed for *_, is_computed, _ in listed):
            table.changing_columns = lambda: self._changing(object_id, columns)
        indexes = groupby(keyed, lambda row: row[:3])
        keys = [(primary, off, tuple(row[3] for row in rows)) for (_, primary, off), rows in indexes]
        table.primary_key = next((key for primary, _, key in keys if primary), ())
        if not self._is_warehouse:
            table.activity = lambda *_: self._activity(object_id)
        # A warehouse declares keys without enforcing them.
        table.unique_keys = [key for _, off, key in keys if not off and not self._is_warehouse]
        return table

    def fetch(self, sql: str) -> list[Row]:
        return self._session.fetch(sql)

    def close(self) -> None:
        self._session.close()

    def _table(
        self,
        session: Session,
        relation: str,
        where: str | None,
        columns: list[Column],
        masks: list[str] | None = None,
    ) -> SqlTable:
        """The catalogue names a table's `masks`. Any column of a view or query can inherit one."""
        if masks is None:
            masks = [column.name for column in columns] if self._has_masks else []
        if masked := self._masked(session, relation, masks):
            columns = [replace(column, masked=column.name in masked) for column in columns]
        queries = Queries(self._dialect, relation, where)
        return SqlTable(traits=TRAITS, session=session, queries=queries, columns=columns)

    @cached_property
    def _has_masks(self) -> bool:
        return bool(self._session.fetch(_ANY_MASKS))

    def _masked(self, session: Session, relation: str, names: list[str]) -> set[str]:
        """UNMASK can be granted in many ways. Without it, a number made of a masked column reads as 0."""
        tests = ", ".join(
            f"CASE WHEN {self._dialect.quote(name)} IS NULL THEN 1 ELSE 2 END" for name in names
        )
        try:
            rows = session.fetch(f"SELECT TOP (1) {tests} FROM {relation}") if names else []
        except Denied:  # The login may read only some of the columns.
            return (
                set(names)
                if len(names) == 1
                else set().union(*(self._masked(session, relation, [n]) for n in names))
            )
        return {name for row in rows for name, shown in zip(names, row, strict=True) if not shown}

    def _find(self, ref: TableRef) -> tuple[str, str]:
        """Lists the tables once, and again before saying that one is not there."""
        schemas = [self._schema, "dbo"]
        try:
            return choose_table(ref, self._objects, schemas)
        except Unreadable:
            self._list_objects()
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

    def _activity(self, object_id: int) -> Activity | None:
        """A memory-optimised table shows no rows there."""
        [(rows,)] = self._session.fetch(_ROWS.format(object_id))
        return Activity(str(object_id), int(rows)) if rows else None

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


def _column(name: str, spelling: str, collation: str | None, nullable: bool) -> Column:
    kind = TRAITS.parse_type(spelling)
    if "_UTF8" in (collation or "").upper():
        kind = replace(kind, code_page=False)
    ignores_case = "CI" in (collation or "").upper().split("_")
    return Column(name, kind, bool(nullable), ignores_case=ignores_case, collation=collation)


def _sized(name: str, size_in_bytes: int, precision: int, scale: int) -> str:
    if name in ("char", "varchar", "binary", "varbinary", "nchar", "nvarchar"):
        length = size_in_bytes // 2 if name.startswith("n") else size_in_bytes
        return f"{name}({'max' if size_in_bytes < 0 else length})"
    if name in ("decimal", "numeric"):
        return f"{name}({precision},{scale})"
    return f"{name}({scale})" if name in ("time", "datetime2", "datetimeoffset") else name
