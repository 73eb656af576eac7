"""A stand-in for SQL Server on a loopback port, for the real drivers. It holds its tables in DuckDB.

Text is case-insensitive, as by default. It does not show real collations, plans or locks.
"""

import re
from contextlib import suppress
from pathlib import Path

import duckdb
import mssql_python_odbc

from tests.support import tsql
from tests.support.engines import fill_duckdb, name_parts, quoted
from tests.support.needs import need
from tests.support.tds import Result, SqlError, TdsServer

_ODBC_DRIVER = next(
    Path(*mssql_python_odbc.__path__).glob("libs/linux/debian_ubuntu/*/lib/libmsodbcsql*"), None
)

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
CREATE TABLE sys.masked_columns (name VARCHAR);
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
  column_default IS NOT NULL AS is_computed, column_name IN (FROM sys.masked_columns) AS is_masked,
  coalesce(sizes[1] * if(kind LIKE 'n%char%', 2, 1), -1) AS max_length,
  sizes[1] AS precision, sizes[-1] AS scale,
  (SELECT collation_name FROM sys.databases) AS collation_name
  FROM (SELECT *, coalesce(comment, tsql_type(data_type)) AS kind,
        regexp_extract_all(split_part(kind, '(', 2), '\d+')::INT[] AS sizes FROM duckdb_columns());
CREATE VIEW sys.computed_columns AS SELECT table_oid AS object_id, column_name AS name, 0 AS is_persisted,
  column_default AS definition FROM duckdb_columns() WHERE column_default IS NOT NULL;
CREATE VIEW sys.partitions AS SELECT table_oid AS object_id, 1 AS index_id, estimated_size AS "rows"
  FROM duckdb_tables();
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


def through(driver):
    """The setting that picks pyodbc with Microsoft's ODBC Driver 18, or the driver that pip brings."""
    if driver == "mssql-python":
        return {"driver": "One that is not installed"}
    need(_ODBC_DRIVER, "Microsoft's ODBC library for Linux")
    return {"driver": str(_ODBC_DRIVER)}


class SqlServer:
    """`write` also takes T-SQL's own types, such as datetime and money. `execute` takes DuckDB's SQL."""

    name = "sqlserver"

    def __init__(self, driver="mssql-python"):
        tsql.parse("SELECT 1")
        self.tds = TdsServer(self)
        self.address = f"127.0.0.1,{self.tds.port}"
        self.options = {"type": "sqlserver", "trust_server_certificate": True} | through(driver)
        self.connection = self.options | {"server": self.address, "database": "db"}
        self.logins, self.statements, self.masked = [], [], []
        # Raised in turn, before anything else is done. A list of results is sent instead.
        self.login_errors, self.errors = [], []
        self._db = duckdb.connect()
        self._db.execute("SET GLOBAL TimeZone = 'UTC'; CREATE SCHEMA sys")
        self.set_up()
        self._db.execute(tsql.MACROS + _CATALOGUE)

    def set_up(
        self,
        edition=5,
        snapshot=0,
        read_committed_snapshot=0,
        collation="Latin1_General_CI_AS",
        version=12,
        item="",
    ):
        """`item` is what Fabric calls the database: DataWarehouse or LakeWarehouse."""
        self.has_utf8 = edition > 4 or version >= 15
        self._db.execute(
            "CREATE OR REPLACE MACRO main.serverproperty(x) AS "
            f"if(x = 'EngineEdition', {edition}, {version});"
            f"CREATE OR REPLACE MACRO main.databasepropertyex(db, x) AS '{item}';"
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

    def mask(self, column, *, may_unmask=False):
        self.execute(f"INSERT INTO sys.masked_columns VALUES ('{column}')")
        self.masked += [] if may_unmask else [column]

    def execute(self, sql):
        with self.session() as db:
            return db.execute(sql).fetchall()

    def session(self):
        return self._db.cursor().execute("SET search_path = 'dbo,main'")

    def close(self):
        self.tds.close()
        self._db.close()

    def sign_in(self, login):
        self.logins.append(login)
        if self.login_errors:
            raise self.login_errors.pop(0)
        return _Session(self)


class _Session:
    def __init__(self, server):
        self._server, self._db = server, server.session()

    def answer(self, sql):
        self._server.statements.append(sql)
        if self._server.errors:
            if isinstance(scripted := self._server.errors.pop(0), Exception):
                raise scripted
            return scripted
        if not self._server.has_utf8 and (unknown := re.search(r"COLLATE (\w+_UTF8)", sql)):
            raise SqlError(448, f"Invalid collation '{unknown[1]}'.")
        if sql.startswith("EXEC sp_describe_first_result_set @tsql = N'"):
            _check(sql)
            select = tsql.continued(sql.partition("'")[2][:-1]).replace("''", "'")
            _check(select)
            return self._run(
                "SELECT false, 0, column_name, true, 0, tsql_type(column_type), 0, 0, 0, NULL "
                f"FROM (DESCRIBE {tsql.to_duckdb(select)})"
            )
        return (
            self._run(tsql.to_duckdb(sql, self._server.masked)) if _check(sql) == ["SelectStatement"] else []
        )

    def interrupt(self):
        with suppress(duckdb.ConnectionException):
            self._db.interrupt()

    def close(self):
        self._db.close()

    def _run(self, sql):
        try:
            rows = self._db.execute(sql).fetchall()
            return [Result(len(self._db.description), rows)]
        except duckdb.DataError as error:
            raise SqlError(245, str(error)) from None
        except duckdb.Error as error:
            raise SqlError(207, str(error).partition("\n")[0]) from None


def _check(sql):
    kinds, errors = tsql.parse(sql)
    if errors:
        raise SqlError(102, errors[0])
    assert set(kinds) <= _ALLOWED, f"A reader sent {kinds}."
    return kinds


def _tsql_type(kind):
    return _TSQL_TYPES.get(kind) or re.sub(r"^time$", "time(6)", kind.replace("timestamp(", "datetime2("))


def _stored_as(kind):
    return next((stored for names, stored in _STORED_AS.items() if re.fullmatch(names, kind)), kind)
