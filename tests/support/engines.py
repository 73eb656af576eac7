"""One small writer for each engine that copywatch reads.

A test takes the `engine` fixture to run on every engine, or `engines("postgres")` for one by name. Rows hold
Python values: a `timestamptz` takes an aware datetime, or a naive one in UTC.
"""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from typing import ClassVar
from uuid import uuid4

ENGINES = ("postgres", "duckdb", "delta", "sqlserver")
MYSQLS = ("mysql", "mariadb")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def name_parts(table):
    """A table is "name", "schema.name", or a tuple of those parts where one holds a dot."""
    return table if isinstance(table, tuple) else tuple(table.split(".", 1))


def create_table(relation, types, key):
    parts = [f"{quoted(name)} {kind}" for name, kind in types.items()]
    parts += [f"PRIMARY KEY ({', '.join(map(quoted, key))})"] if key else []
    return f"CREATE TABLE {relation} ({', '.join(parts)})"


def _as_text(value):
    if isinstance(value, bytes):
        return "".join(f"\\x{byte:02x}" for byte in value)
    return None if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


def fill_duckdb(db, table, types, rows, key=()):
    """Through one JSON text, since binding rows one by one is slow."""
    *schema, _ = parts = name_parts(table)
    relation = ".".join(map(quoted, parts))
    for name in schema:
        db.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(name)}")
    db.execute(f"DROP TABLE IF EXISTS {relation}; {create_table(relation, types, key)}")
    cells = ", ".join(f"cells[{place + 1}]" for place in range(len(types)))
    text = json.dumps([list(map(_as_text, row)) for row in rows]).replace("'", "''")
    source = f"""SELECT unnest(from_json('{text}', '[["VARCHAR"]]')) AS cells"""
    db.execute(f"INSERT INTO {relation} SELECT {cells} FROM ({source})")


class Postgres:
    name = "postgres"
    types: ClassVar = {"double": "double precision", "binary": "bytea"}

    def __init__(self, dsn):
        import psycopg

        self.connection = {"type": "postgres", "dsn": dsn}
        self._db = psycopg.connect(dsn, autocommit=True, options="-c TimeZone=UTC")

    def write(self, table, columns, rows, key=()):
        *schema, _ = parts = name_parts(table)
        relation = ".".join(map(quoted, parts))
        for name in schema:
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(name)}")
        types = {name: self.types.get(kind, kind) for name, kind in columns.items()}
        self.execute(f"DROP TABLE IF EXISTS {relation} CASCADE; {create_table(relation, types, key)}")
        self.append(table, columns, rows)

    def append(self, table, columns, rows):
        relation = ".".join(map(quoted, name_parts(table)))
        with self._db.cursor().copy(f"COPY {relation} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)

    def execute(self, sql):
        cursor = self._db.execute(sql.encode())
        return cursor.fetchall() if cursor.description else []

    def close(self):
        self._db.close()


class MySql:
    """A schema is another database. `execute` takes names in double quotes, and backslashes as they are."""

    types: ClassVar = {
        "text": "longtext",
        "binary": "longblob",
        "real": "float",
        "uuid": "char(36)",
        "timestamp": "datetime(6)",
        "timestamp(3)": "datetime(3)",
        "timestamp(6)": "datetime(6)",
        "timestamptz": "timestamp(6) NULL",
    }

    def __init__(self, name, server):
        self.name, self.server, self.database = name, server, server.create_database()
        self.connection = {"type": "mysql", "url": server.url(self.database)}
        self._databases = {self.database}
        self._db = server.connect(self.database)
        self.execute(
            "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES', time_zone = '+00:00'"
        )

    def write(self, table, columns, rows, key=()):
        *schema, _ = parts = name_parts(table)
        relation = ".".join(map(quoted, parts))
        for name in schema:
            self.execute(f"CREATE DATABASE IF NOT EXISTS {quoted(name)} CHARACTER SET utf8mb4")
            self._databases.add(name)
        types = {name: self.types.get(kind, kind) for name, kind in columns.items()}
        # Under the default collation a key would refuse 'A' beside 'a'.
        exact = "utf8mb4_0900_bin" if self.name == "mysql" else "utf8mb4_nopad_bin"
        types |= {name: f"varchar(200) COLLATE {exact}" for name in key if columns[name] == "text"}
        self.execute(f"DROP TABLE IF EXISTS {relation}")
        self.execute(create_table(relation, types, key))
        self.insert(relation, rows)

    def insert(self, relation, rows):
        if values := ", ".join(f"({', '.join(map(self._literal, row))})" for row in rows):
            self.execute(f"INSERT INTO {relation} VALUES {values}")

    def execute(self, sql):
        with self._db.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def close(self):
        for name in self._databases:
            self.execute(f"DROP DATABASE {quoted(name)}")
        self._db.close()

    def _literal(self, value):
        if isinstance(value, datetime) and value.tzinfo:
            # A TIMESTAMP starts in 1970, and its zero stands for the year 1.
            value = "0000-00-00" if value.year == 1 else value.astimezone(UTC)
        return f"X'{value.hex()}'" if isinstance(value, bytes) else self._db.escape(value)


class DuckDb:
    """Holds the file only while it writes, so close a reader before the next write."""

    name = "duckdb"
    types: ClassVar = {"timestamp(6)": "timestamp", "timestamp(7)": "timestamp_ns"}

    def __init__(self, folder):
        self.path = folder / "tables.duckdb"
        self.connection = {"type": "duckdb", "path": str(self.path)}
        self.execute("SELECT 1")

    def write(self, table, columns, rows, key=()):
        with self._opened() as db:
            fill_duckdb(db, table, {name: self.types.get(k, k) for name, k in columns.items()}, rows, key)

    def execute(self, sql):
        with self._opened() as db:
            return db.execute(sql).fetchall()

    def close(self):
        pass

    @contextmanager
    def _opened(self):
        name = f"written_{uuid4().hex}"
        with _duckdb().cursor() as db:
            db.execute(f"SET TimeZone = 'UTC'; ATTACH '{self.path}' AS {name}; USE {name}")
            try:
                yield db
            finally:
                db.execute(f"USE memory; DETACH {name}")


@cache
def _duckdb():
    """Starting DuckDB takes longer than most writes."""
    import duckdb

    return duckdb.connect()


class Delta:
    """Delta has no keys, GUIDs or padding, and every time has six digits."""

    name = "delta"

    def __init__(self, folder):
        self.path = folder / "lake"
        self.path.mkdir()
        self.connection = {"type": "delta", "path": str(self.path)}

    def write(self, table, columns, rows, key=()):
        # deltalake reads folders with names that it cannot write to.
        self.append("_new", columns, rows)
        shutil.rmtree(self.folder(table), ignore_errors=True)
        self.folder(table).parent.mkdir(exist_ok=True)
        self.folder("_new").rename(self.folder(table))

    def append(self, table, columns, rows):
        from deltalake import write_deltalake

        write_deltalake(self.folder(table).as_uri(), arrow_table(columns, rows), mode="append")

    def folder(self, table):
        return self.path.joinpath(*name_parts(table))

    def close(self):
        pass


def arrow_table(columns, rows):
    import pyarrow as pa

    rows = list(rows)
    return pa.table(
        {
            name: pa.array([_for_arrow(kind, row[place]) for row in rows], _arrow_type(kind))
            for place, (name, kind) in enumerate(columns.items())
        }
    )


def _for_arrow(kind, value):
    if value is None:
        return None
    if kind.startswith("decimal"):
        return Decimal(str(value))
    if isinstance(value, str) and kind.startswith(("date", "timestamp")):
        value = (date if kind == "date" else datetime).fromisoformat(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return str(value) if kind == "uuid" else value


def _arrow_type(kind):
    import pyarrow as pa

    name, _, sizes = kind.rstrip(")").partition("(")
    if name == "decimal":
        return pa.decimal128(*map(int, sizes.split(",")))
    if name.startswith("timestamp"):
        return pa.timestamp("us", "UTC" if name == "timestamptz" else None)
    aliases = {"smallint": "int16", "int": "int32", "bigint": "int64", "real": "float32", "date": "date32"}
    return pa.type_for_alias(
        "string" if name in ("text", "char", "varchar", "uuid") else aliases.get(name, name)
    )
