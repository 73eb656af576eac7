"""A DuckDB file. Fabric has no connector for it."""

from copywatch.config.connections import DuckDbConnection
from copywatch.engines.duckdb.script import DuckDbScript
from copywatch.engines.duckdb.traits import TRAITS
from copywatch.engines.engine import Engine
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader


class DuckDb(Engine[DuckDbConnection]):
    traits = TRAITS

    def connect(self, name: str, settings: DuckDbConnection) -> Reader:
        from copywatch.engines.duckdb.reader import DuckDbReader

        return DuckDbReader(name, settings)

    def script(self, settings: DuckDbConnection) -> Script:
        return DuckDbScript()
