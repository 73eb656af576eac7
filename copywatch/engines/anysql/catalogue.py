"""A table's columns and keys, from SQLAlchemy's inspector. A query's columns, from what it returns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from checks.columns import MICROSECOND, Column, ColumnType, Family, find_name
from checks.findings import Unreadable
from copywatch.config.jobs import TableRef
from copywatch.engines.anysql.session import SqlSession
from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.failures import NoSuchTable
from copywatch.engines.sql.table import choose_table, no_such_table

_SAMPLE = 200
_BY_CLASS: dict[type, str] = {
    bool: "boolean",
    int: "bigint",
    Decimal: "numeric",
    float: "double",
    str: "text",
    bytes: "blob",
    bytearray: "blob",
    UUID: "uuid",
    date: "date",
    time: "time",
    datetime: "timestamp",
}


@dataclass(frozen=True)
class Entry:
    name: tuple[str, str]
    columns: list[Column]
    primary_key: tuple[str, ...]
    unique_keys: list[tuple[str, ...]]


def table_entry(session: SqlSession, ref: TableRef) -> Entry:
    dialect = session.dialect

    def real(name: str) -> str:
        """SQLAlchemy shows in lower case what Oracle and its like keep in upper case."""
        return str(dialect.denormalize_name(name) if getattr(dialect, "requires_name_normalize", 0) else name)

    with session.reading() as connection:
        inspector = sa.inspect(connection)
        schema, table = _found(inspector, ref)
        columns = [
            Column(
                real(each["name"]),
                _declared(session, each["type"]),
                each["nullable"],
                _ignores_case(session, each),
            )
            for each in inspector.get_columns(table, schema)
        ]
        if session.backend == "sqlite":
            columns = _as_declared(connection, schema, table, columns)
        primary, unique = [], []
        with suppress(NotImplementedError, sa.exc.NoSuchTableError):
            primary = inspector.get_pk_constraint(table, schema)["constrained_columns"]
            unique = [each["column_names"] for each in inspector.get_unique_constraints(table, schema)]
    keys = [tuple(map(real, key)) for key in (primary, *unique) if key]
    enforced = keys if session.vendor.enforces_keys else []
    return Entry((real(schema or ""), real(table)), columns, tuple(map(real, primary)), enforced)


def _as_declared(
    connection: sa.Connection, schema: str | None, table: str, columns: list[Column]
) -> list[Column]:
    """SQLAlchemy takes every SQLite type that it does not know for a number, be it TIMESTAMPTZ or UUID."""
    described = connection.exec_driver_sql("SELECT name, type FROM pragma_table_xinfo(?, ?)", (table, schema))
    kinds = {name: _of_sqlite(kind) for name, kind in described}
    return [replace(c, type=kinds[c.name]) if c.type.family is Family.DECIMAL else c for c in columns]


def _found(inspector: sa.Inspector, ref: TableRef) -> tuple[str | None, str]:
    def tables(schema: str | None) -> Iterator[str]:
        for names in (
            inspector.get_table_names,
            inspector.get_view_names,
            inspector.get_materialized_view_names,
        ):
            with suppress(NotImplementedError):
                yield from names(schema)

    schema = inspector.default_schema_name
    if ref.schema_name:
        schema = find_name(ref.schema_name, inspector.get_schema_names())
        if schema is None:
            raise no_such_table(ref, tables(None))
    known = {(schema or "", table): table for table in tables(schema)}
    try:
        return schema, known[choose_table(ref, known, [schema or ""])]
    except NoSuchTable:
        if inspector.has_table(str(ref.table), schema):  # A kind that is not listed, such as a foreign table.
            return schema, str(ref.table)
        raise


def _ignores_case(session: SqlSession, column: Any) -> bool:
    collation = str(getattr(column["type"], "collation", None) or "").lower()
    is_text = isinstance(column["type"], sa.String)
    by_default = session.vendor.syntax == "mysql" and not collation
    return is_text and (by_default or "_ci" in collation or collation == "nocase")


def _declared(session: SqlSession, kind: Any) -> ColumnType:
    if session.backend == "sqlite":
        return _of_sqlite("" if isinstance(kind, sa.types.NullType) else str(kind))
    name = type(kind).__name__.upper().removeprefix("_CUSTOM_")
    sizes = [getattr(kind, size, None) for size in ("length", "fsp", "precision", "scale")]
    if hasattr(kind, "fsp"):
        sizes = [kind.fsp or 0]
    elif isinstance(kind, sa.Float | sa.Enum) or (
        name in ("NUMBER", "NUMERIC", "DECIMAL") and not kind.precision
    ):
        sizes = []
    size = f"({','.join(str(n) for n in sizes if n is not None)})".removesuffix("()")
    if name in session.vendor.types:
        return _parsed(session.vendor.types[name].format(size))
    if isinstance(kind, sa.DateTime | sa.Time) and (kind.timezone or getattr(kind, "local_timezone", False)):
        return _parsed(f"{'timetz' if isinstance(kind, sa.Time) else 'timestamptz'}{size}")
    unsigned = " unsigned" * (isinstance(kind, sa.Integer) and getattr(kind, "unsigned", False))
    parsed = _parsed(f"{name.lower().replace('double_', 'double ')}{size}{unsigned}")
    if parsed.family is Family.OTHER:
        with suppress(NotImplementedError, KeyError):
            return replace(_parsed(_BY_CLASS[kind.python_type]), name=parsed.name)
    return parsed


def _of_sqlite(declared: str) -> ColumnType:
    """SQLite holds a column to no size: every integer has 64 bits, and text is never cut or padded."""
    kind = _parsed(declared.lower() or "text")
    loose = {Family.INTEGER: "bigint", Family.FLOAT: "double", Family.TEXT: "text", Family.OTHER: "text"}
    if kind.family is Family.DECIMAL and not kind.scale:
        return _parsed("numeric")
    return _parsed(loose[kind.family]) if kind.family in loose else kind


def _parsed(spelling: str) -> ColumnType:
    """Python keeps six digits of a second, so no more are compared."""
    kind = TRAITS.parse_type(spelling)
    is_time = kind.family in (Family.TIME, Family.TIMESTAMP)
    return replace(kind, unit=max(kind.unit, MICROSECOND)) if is_time else kind


def query_columns(session: SqlSession, relation: Any, query: str) -> list[Column]:
    select: sa.Select[Any] = sa.select(sa.literal_column("*")).select_from(relation)
    with session.reading(query) as connection:
        result = connection.execute(select.limit(0 if session.dialect.driver == "psycopg" else _SAMPLE))
        described = list(result.cursor.description)
        rows, names = result.fetchall(), [str(each[0]) for each in described]
        if len(set(names)) < len(names):
            raise Unreadable("The `query` returns two columns of one name.", "Give each its own, with AS.")
        declared = _sqlite_types(connection, query) if session.backend == "sqlite" else {}
        columns = []
        for place, name in enumerate(names):
            kind = declared.get(place) or _described(session, described[place])
            values = [row[place] for row in rows if row[place] is not None]
            if not kind and not values and len(rows) == _SAMPLE:
                column = sa.column(sa.quoted_name(name, True))  # type: ignore[var-annotated]
                some = sa.select(column).select_from(relation).where(column.is_not(None)).limit(_SAMPLE)
                values = list(connection.scalars(some))
            columns.append(Column(name, kind or _inferred(values)))
    return columns


def _sqlite_types(connection: sa.Connection, query: str) -> dict[int, ColumnType]:
    """Only a view tells them. A temporary one is no part of the file."""
    connection.exec_driver_sql(f"CREATE TEMP VIEW cw_described AS SELECT * FROM ({query}\n)")
    try:
        described = connection.exec_driver_sql("PRAGMA temp.table_info(cw_described)").fetchall()
    finally:
        connection.exec_driver_sql("DROP VIEW temp.cw_described")
    return {row[0]: _of_sqlite(row[2]) for row in described if row[2] not in ("", "BLOB")}


def _described(session: SqlSession, column: Any) -> ColumnType | None:
    """Where the driver names the type: psycopg and python-oracledb do, and some give a code."""
    if spelling := getattr(column, "type_display", None):
        return _parsed(spelling)
    name = str(getattr(column[1], "name", "")).removeprefix("DB_TYPE_").lower()
    name = name or session.vendor.type_codes.get(column[1], "")
    if name == "varchar" and (length := column[2] or column[3]):
        return _parsed(f"varchar({length})")
    if name == "decimal":  # PyMySQL counts the sign and the point among the digits.
        return _parsed(f"decimal({column[4] - 1 - bool(column[5])},{column[5]})")
    if name == "number":
        return _parsed(f"number({column[4]},{column[5]})" if column[4] and column[5] >= 0 else "number")
    kind = _parsed("timestamp(0)" if name == "date" else name)
    return None if kind.family is Family.OTHER else kind


def _inferred(values: Sequence[Any]) -> ColumnType:
    names = {_BY_CLASS.get(type(value), "text") for value in values}
    if names == {"timestamp"} and values[0].tzinfo:
        return _parsed("timestamptz")
    if len(names) > 1 and names <= {"bigint", "numeric", "double"}:
        return _parsed("numeric")
    return _parsed(names.pop() if len(names) == 1 else "text")
