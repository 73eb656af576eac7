"""Every engine, by the `type` of its connections."""

from typing import Any

from copywatch.config.connections import Connection
from copywatch.engines.anysql.engine import AnySql
from copywatch.engines.delta.engine import Delta
from copywatch.engines.duckdb.engine import DuckDb
from copywatch.engines.engine import Engine
from copywatch.engines.files.engine import Files
from copywatch.engines.mysql.engine import MySql
from copywatch.engines.postgres.engine import Postgres
from copywatch.engines.sql.script import Script
from copywatch.engines.sqlserver.engine import SqlServer

ENGINES: dict[str, Engine[Any]] = {
    "postgres": Postgres(),
    "mysql": MySql(),
    "sqlserver": SqlServer(),
    "delta": Delta(),
    "duckdb": DuckDb(),
    "sql": AnySql(),
    "files": Files(),
}


def script_for(connection: Connection) -> Script | None:
    return ENGINES[connection.type].script(connection)
