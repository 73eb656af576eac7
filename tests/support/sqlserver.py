"""A stand-in for SQL Server behind `pyodbc.connect`. It holds its tables in DuckDB.

Text is case-insensitive, as by default. It does not show real collations, plans or locks.
"""

import itertools
import re
import threading
from typing import ClassVar

import duckdb
import pyodbc

from tests.support import tsql
from tests.support.engines import fill_duckdb, name_parts, quoted

_TSQL_TYPES = {
    "text": "nvarchar(max)",
    "uuid": "uniqueidentifier",
    "timestamp": "datetime2(6)",
    "timestamptz": "datetimeoffset(6)",
    "double": "float",
    "bool": "bit",
    "binary": "varbinary(max)",
}
_STORED_AS = {
    "n?(var)?char.*|ntext|xml|sql_variant": "VARCHAR COLLATE NOCASE",
    "uniqueidentifier": "UUID",
    r"datetime2\(7\)": "TIMESTAMP_NS",
    "datetimeoffset.*": "TIMESTAMPTZ",
    "(small)?datetime.*": "TIMESTAMP",
    r"time\(.*": "TIME",
    "float": "DOUBLE",
    "bit": "BOOLEAN",
    "tinyint": "UTINYINT",
    "money": "DECIMAL(19,4)",
    "(var)?binary.*|image|rowversion": "BLOB",
}

# A column's T-SQL type is its comment. One that was added in DuckDB's own SQL gets the nearest.
# So is a view's T-SQL. A column with a default stands for a computed one.
_CATALOGUE = r"""
CREATE SCHEMA dbo;
CREATE MACRO type_name(x) AS x;
CREATE MACRO db_name() AS 'db';
CREATE MACRO tsql_type(x) AS coalesce(MAP {'INTEGER': 'int', 'VARCHAR': 'nvarchar(max)', 'DOUBLE': 'float',
  'FLOAT': 'real', 'BOOLEAN': 'bit', 'UUID': 'uniqueidentifier', 'BLOB': 'varbinary(max)',
  'HUGEINT': 'bigint', 'TIMESTAMP': 'datetime2(6)', 'TIMESTAMP_NS': 'datetime2(7)',
  'TIMESTAMP WITH TIME ZONE': 'datetimeoffset(6)'}[x], lower(x));
CREATE VIEW sys.schemas AS
  SELECT DISTINCT schema_name AS name, schema_name AS schema_id FROM duckdb_schemas();
CREATE VIEW sys.objects AS
  SELECT table_name AS name, table_oid AS object_id, schema_name AS schema_id, 'U' AS type
  FROM duckdb_tables()
  UNION ALL SELECT view_name, view_oid, schema_name, 'V' FROM duckdb_views() WHERE schema_name <> 'sys';
CREATE VIEW sys.columns AS SELECT table_oid AS object_id, column_index AS column_id, column_name AS name,
  split_part(kind, '(', 1) AS system_type_id, NULL AS user_type_id, is_nullable,
  column_default IS NOT NULL AS is_computed,
  coalesce(sizes[1] * if(kind LIKE 'n%char%', 2, 1), -1) AS max_length,
  sizes[1] AS precision, sizes[-1] AS scale,
  (SELECT collation_name FROM sys.databases) AS collation_name
  FROM (SELECT *, coalesce(comment, tsql_type(data_type)) AS kind,
        regexp_extract_all(split_part(kind, '(', 2), '\d+')::INT[] AS sizes FROM duckdb_columns());
CREATE VIEW sys.computed_columns AS SELECT table_oid AS object_id, column_name AS name, 0 AS is_persisted,
  column_default AS definition FROM duckdb_columns() WHERE column_default IS NOT NULL;
CREATE VIEW sys.sql_modules AS SELECT view_oid AS object_id, coalesce(comment, sql) AS definition
  FROM duckdb_views();
CREATE VIEW sys.indexes AS SELECT table_oid AS object_id, constraint_index AS index_id, 1 AS is_unique,
  constraint_type = 'PRIMARY KEY' AS is_primary_key, false AS is_disabled, 0 AS has_filter,
  constraint_column_indexes AS places
  FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE');
CREATE VIEW sys.index_columns AS SELECT object_id, index_id, unnest(places) + 1 AS column_id,
  generate_subscripts(places, 1) AS key_ordinal FROM sys.indexes;
"""
_ALLOWED = {
    "SelectStatement",
    "ExecuteStatement",
    "SetCommandStatement",
    "SetTransactionIsolationLevelStatement",
}


def odbc_error(state, text, number):
    """As pyodbc words it."""
    source = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"
    return pyodbc.Error(state, f"[{state}] {source}{text} ({number}) (SQLExecDirectW)")


class SqlServer:
    """`write` also takes T-SQL's own types, such as datetime and money. `execute` takes DuckDB's SQL."""

    name = "sqlserver"
    _running: ClassVar = {}
    _numbers = itertools.count(1)

    def __init__(self, monkeypatch):
        tsql.parse("SELECT 1")
        monkeypatch.setattr(pyodbc, "connect", self._connect)
        database = f"db{next(self._numbers)}"
        self._running[database] = self
        self.connection = {"type": "sqlserver", "server": "127.0.0.1", "database": database}
        self.logins, self.statements = [], []
        self.login_errors, self.errors = [], []  # Raised in turn, before anything else is done.
        self._db = duckdb.connect()
        self._db.execute("SET GLOBAL TimeZone = 'UTC'; CREATE SCHEMA sys")
        self.set_up()
        self._db.execute(tsql.MACROS + _CATALOGUE)

    def set_up(self, edition=5, snapshot=0, read_committed_snapshot=0, collation="Latin1_General_CI_AS"):
        self._db.execute(
            f"CREATE OR REPLACE MACRO main.serverproperty(x) AS {edition};"
            f"CREATE OR REPLACE VIEW sys.databases AS SELECT 'db' AS name, '{collation}' AS collation_name, "
            f"{snapshot} AS snapshot_isolation_state, "
            f"{read_committed_snapshot} AS is_read_committed_snapshot_on"
        )

    def write(self, table, columns, rows, key=()):
        parts = ("dbo", *name_parts(table))[-2:]
        relation = ".".join(map(quoted, parts))
        kinds = {name: _tsql_type(kind) for name, kind in columns.items()}
        with self.session() as db:
            fill_duckdb(db, parts, {name: _stored_as(kind) for name, kind in kinds.items()}, rows, key)
            for name, kind in kinds.items():
                db.execute(f"COMMENT ON COLUMN {relation}.{quoted(name)} IS '{kind}'")
                if kind == "datetime":
                    db.execute(f"UPDATE {relation} SET {quoted(name)} = to_datetime({quoted(name)})")

    def execute(self, sql):
        with self.session() as db:
            return db.execute(sql).fetchall()

    def session(self):
        return self._db.cursor().execute("SET search_path = 'dbo,main'")

    def close(self):
        del self._running[self.connection["database"]]
        self._db.close()

    @classmethod
    def _connect(cls, address, **options):
        server = cls._running[re.search(r"Database=\{?(db\d+)", address)[1]]
        connection = _Connection(server, address, options)
        server.logins.append(connection)
        if server.login_errors:
            raise server.login_errors.pop(0)
        return connection


class _Connection:
    def __init__(self, server, address, options):
        self.server, self.address, self.options = server, address, options
        self.timeout, self.closed, self.busy = 0, False, False

    def cursor(self):
        return _Cursor(self)

    def close(self):
        self.closed = True


class _Cursor:
    def __init__(self, connection):
        self._connection, self._server = connection, connection.server
        self._db = self._server.session()
        self.description = None

    def execute(self, sql):
        assert not self._connection.busy, "Without MARS, a connection holds one result at a time."
        self._connection.busy = True
        self._server.statements.append(sql)
        if self._server.errors:
            raise self._server.errors.pop(0)
        if sql.startswith("EXEC sp_describe_first_result_set @tsql = N'"):
            _check(sql)
            select = tsql.continued(sql.partition("'")[2][:-1]).replace("''", "'")
            _check(select)
            self._run(
                "SELECT false, 0, column_name, true, 0, tsql_type(column_type), 0, 0, 0, NULL "
                f"FROM (DESCRIBE {tsql.to_duckdb(select)})"
            )
        elif _check(sql) == ["SelectStatement"]:
            self._run(tsql.to_duckdb(sql))

    def _run(self, sql):
        alarm = threading.Timer(self._connection.timeout or 600, self._db.interrupt)
        alarm.start()
        try:
            self._rows = iter(self._db.execute(sql).fetchall())
            self.description = self._db.description
        except duckdb.InterruptException:
            raise odbc_error("HYT00", "Query timeout expired", 0) from None
        except duckdb.DataError as error:
            raise odbc_error("22018", str(error), 245) from None
        except duckdb.Error as error:
            raise odbc_error("42000", str(error).partition("\n")[0], 207) from None
        finally:
            alarm.cancel()

    def fetchmany(self, size):
        return list(itertools.islice(self._rows, size))

    def close(self):
        self._connection.busy = False
        self._db.close()


def _check(sql):
    kinds, errors = tsql.parse(sql)
    if errors:
        raise odbc_error("42000", errors[0], 102)
    assert set(kinds) <= _ALLOWED, f"A reader sent {kinds}."
    return kinds


def _tsql_type(kind):
    return _TSQL_TYPES.get(kind) or re.sub(r"^time$", "time(6)", kind.replace("timestamp(", "datetime2("))


def _stored_as(kind):
    return next((stored for names, stored in _STORED_AS.items() if re.fullmatch(names, kind)), kind)
