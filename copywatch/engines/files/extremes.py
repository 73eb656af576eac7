"""The lowest and highest of a column, from only the row groups whose footers claim them."""

from collections.abc import Sequence
from typing import Self

from checks.tables import Condition, Form, Measure, Row
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.queries import Queries


class Extremes(str):
    """Still text, so that it passes through the sessions that time a table's reads."""

    column: str
    functions: list[str]

    def __new__(cls, sql: str, column: str, functions: list[str]) -> Self:
        statement = super().__new__(cls, sql)
        statement.column, statement.functions = column, functions
        return statement

    def within(self, engine: DuckDbSession, low: int, high: int) -> list[Row]:
        """A footer's bound may be one that no row reaches. Then every row is read."""
        name, stated = quoted(self.column), {"min": low, "max": high}
        rows = engine.fetch(f"{self} WHERE {name} <= {low} OR {name} >= {high}")
        return rows if rows == [tuple(map(stated.get, self.functions))] else engine.fetch(str(self))


class FileQueries(Queries):
    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> str:
        sql, field = super().measure(measures, where), measures[0].field
        if where or self._filters or not (field and field.is_plain and field.form is Form.INTEGER):
            return sql
        if all(m.function in ("min", "max", "nth") and m.field == field and not m.where for m in measures):
            return Extremes(sql, field.column.name, [each.function for each in measures])
        return sql
