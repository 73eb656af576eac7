"""Spark SQL, in which people write to Delta tables."""

import re
from collections.abc import Collection, Mapping, Sequence

from checks.columns import Column, Family
from checks.tables import Field
from copywatch.config.jobs import TableRef
from copywatch.engines.delta.traits import TRAITS
from copywatch.engines.sql.script import UNPASTABLE, Script, Wider, recast, typed_time
from copywatch.engines.sql.user_sql import enclosed

_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
_COLUMN_MAPPING = "\nTBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
# Delta has no time of day, and Spark reads a uniqueidentifier as bytes: both are kept as text.
_SAFE_TYPES = {
    Family.INTEGER: "BIGINT",
    Family.DECIMAL: "DECIMAL",
    Family.FLOAT: "DOUBLE",
    Family.BOOLEAN: "BOOLEAN",
    Family.ROWVERSION: "BINARY",
    Family.BINARY: "BINARY",
    Family.DATE: "DATE",
    Family.TIMESTAMP: "TIMESTAMP",
    Family.TEXT: "STRING",
}


class SparkScript(Script):
    traits = TRAITS
    dialect, product = "spark", "a notebook's Spark SQL"
    quotes = "``"
    bytes_literal = "X'{}'"
    instant_type = "TIMESTAMP"
    safe_types, safe_instant = _SAFE_TYPES, "TIMESTAMP"
    add_column = "ADD COLUMN"
    empty_table = "DELETE FROM"
    widening_caveat = "Add PARTITIONED BY and any table properties that it has."

    def string(self, text: str) -> str:
        # Spark expands ${name} even in a literal.
        escaped = re.sub(r"[\\']", r"\\\g<0>", text)
        return "'" + re.sub(rf"{UNPASTABLE}|\$(?={{)", lambda m: f"\\u{ord(m[0]):04X}", escaped) + "'"

    def timestamp(self, field: Field, ticks: int) -> str:
        return typed_time(field.column.type, ticks, "TIMESTAMP_NTZ", "TIMESTAMP")

    def number_in(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, 18))"

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        table, using = self.relation(ref), self.table_options([column.name for column in columns])
        return [f"CREATE OR REPLACE TABLE {table}{using} AS\n{recast(self, columns, wider)}\nFROM {table};"]

    def table_options(self, names: Collection[str]) -> str:
        return " USING DELTA" + _COLUMN_MAPPING * any(map(_NEEDS_COLUMN_MAPPING.search, names))

    def users_sql(self, text: str) -> str:
        from sqlglot import transpile
        from sqlglot.errors import SqlglotError

        # The config speaks of Delta tables in DuckDB's SQL.
        text = str(enclosed(text, "duckdb")).strip()
        try:
            return transpile(text, "duckdb", "spark")[0]
        except SqlglotError:
            return text
