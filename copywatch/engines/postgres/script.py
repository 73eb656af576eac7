"""PostgreSQL's SQL for people."""

from collections.abc import Sequence

from checks.columns import Column, Family
from checks.tables import Field, Form
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.postgres.traits import TRAITS
from copywatch.engines.sql.postgres_like import PostgresLikeScript

_SAFE_TYPES = {
    Family.INTEGER: "bigint",
    Family.DECIMAL: "decimal",
    Family.FLOAT: "double precision",
    Family.BOOLEAN: "boolean",
    Family.GUID: "uuid",
    Family.ROWVERSION: "bytea",
    Family.BINARY: "bytea",
    Family.DATE: "date",
    Family.TIME: "time",
    Family.TIMESTAMP: "timestamp",
    Family.TEXT: "text",
}


class PostgresScript(PostgresLikeScript):
    traits = TRAITS
    dialect, product = "postgres", "PostgreSQL"
    bytes_literal = "decode('{}', 'hex')"
    safe_types, safe_instant = _SAFE_TYPES, "timestamptz"
    widening_caveat = ""

    def widest_decimal(self, scale: int) -> str:
        return "numeric"

    def number_in(self, text: str) -> str:
        return PostgresDialect().number_in(text)

    def instant_in(self, text: str) -> str:
        is_time = PostgresDialect().spells_time(text, Form.INSTANT)
        return f"CASE WHEN {is_time} THEN CAST({text} AS {self.instant_type}) END"

    def term(self, field: Field, alias: str = "") -> str:
        term = super().term(field, alias)
        return f"CAST({term} AS numeric)" if field.column.type.name == "money" else term

    def newest_first(self, field: Field) -> str:
        return f"{super().newest_first(field)} NULLS LAST"

    def row_id(self, columns: Sequence[Column]) -> str:
        return "tableoid, ctid"  # A ctid repeats across partitions.
