"""DuckDB's SQL for people."""

from collections.abc import Sequence

from checks.columns import Column, Family
from checks.tables import Field
from copywatch.engines.duckdb.traits import TRAITS
from copywatch.engines.sql.postgres_like import PostgresLikeScript
from copywatch.engines.sql.script import clock

_SAFE_TYPES = {
    Family.INTEGER: "BIGINT",
    Family.DECIMAL: "DECIMAL",
    Family.FLOAT: "DOUBLE",
    Family.BOOLEAN: "BOOLEAN",
    Family.GUID: "UUID",
    Family.ROWVERSION: "BLOB",
    Family.BINARY: "BLOB",
    Family.DATE: "DATE",
    Family.TIME: "TIME",
    Family.TIMESTAMP: "TIMESTAMP",
    Family.TEXT: "VARCHAR",
}


class DuckDbScript(PostgresLikeScript):
    traits = TRAITS
    dialect, product = "duckdb", "DuckDB"
    bytes_literal = "unhex('{}')"
    safe_types, safe_instant = _SAFE_TYPES, "TIMESTAMPTZ"
    widening_caveat = "An index or key on such a column has to be dropped first."

    def number_in(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, 18))"

    def timestamp(self, field: Field, ticks: int) -> str:
        kind = field.column.type
        if kind.unit == 1 and not kind.zoned and kind.family is not Family.TEXT:
            return f"CAST('{clock(ticks)}' AS TIMESTAMP_NS)"
        return super().timestamp(field, ticks)

    def up_to(self, term: str, field: Field, value: int) -> str:
        if field.column.type.family is Family.TIMESTAMP and field.column.type.unit == 1:
            return f"{term} < {self.literal(field, value + 1)}"  # It has nine digits, and a tick seven.
        return super().up_to(term, field, value)

    def row_id(self, columns: Sequence[Column]) -> str | None:
        return None if any(column.name.lower() == "rowid" for column in columns) else "rowid"
