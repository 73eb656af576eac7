"""Standard SQL for people, for a database whose own SQL copywatch does not know."""

from collections.abc import Mapping, Sequence

from checks.columns import Column, Family
from checks.tables import Field, Form
from copywatch.config.jobs import TableRef
from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.anysql.vendors import Vendor
from copywatch.engines.sql.script import Script, Wider, clock, spliced, typed_time


class StandardScript(Script):
    traits = TRAITS
    only_selects = True
    bytes_literal = "X'{}'"
    instant_type = safe_instant = "TIMESTAMP"
    safe_types: Mapping[Family, str] = {Family.TEXT: "VARCHAR(4000)", Family.DECIMAL: "DECIMAL"}
    add_column, empty_table, widening_caveat = "ADD", "DELETE FROM", ""

    def __init__(self, vendor: Vendor) -> None:
        self.dialect, self.product, self.quotes = vendor.syntax, vendor.product, vendor.quotes
        if self.dialect == "oracle":
            self.bytes_literal = "HEXTORAW('{}')"

    def string(self, text: str) -> str:
        if self.dialect == "mysql" and not (text.isprintable() and "\\" not in text):
            return f"_utf8mb4 X'{text.encode().hex()}'"  # A backslash means what the session says.
        if self.dialect in ("snowflake", "redshift", "bigquery", "databricks"):
            text = text.replace("\\", "\\\\")
        return spliced(text, " || ", "CHAR" if self.dialect == "sqlite" else "CHR")

    def term(self, field: Field, alias: str = "") -> str:
        if self.dialect == "sqlite" and field.form is Form.INSTANT:
            return _sqlite_time(self.name(field.column.name, alias))
        return super().term(field, alias)

    def literal(self, field: Field, value: int | str) -> str:
        if field.form is Form.INSTANT and isinstance(value, int):
            if self.dialect == "sqlite":
                return _sqlite_time(f"'{clock(value)}'")
            if field.column.type.family is Family.DATE:
                return f"DATE '{clock(value)[:10]}'"
        return super().literal(field, value)

    def timestamp(self, field: Field, ticks: int) -> str:
        instant = "TIMESTAMPTZ" if self.dialect in ("postgres", "redshift") else "TIMESTAMP"
        text = typed_time(field.column.type, ticks, "TIMESTAMP", instant)
        if self.dialect == "mysql" and text.endswith("+00:00'"):
            return f"CONVERT_TZ({text.replace('+00:00', '')}, '+00:00', @@time_zone)"
        if self.dialect == "snowflake" and text.endswith("+00:00'"):
            return f"TO_TIMESTAMP_TZ({text.removeprefix('TIMESTAMP ')})"
        return text.replace("+00:00", " +00:00") if self.dialect == "oracle" else text

    def number_in(self, text: str) -> str:
        return f"CAST({text} AS DECIMAL(31, 9))"

    def derived_table(self, query: str) -> tuple[str, str]:
        return "", f"({self.users_sql(query)}\n) cw_query"

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        return []


def _sqlite_time(text: str) -> str:
    """It keeps times as text in several spellings, and reads them to the millisecond."""
    return f"strftime('%Y-%m-%d %H:%M:%f', {text})"
