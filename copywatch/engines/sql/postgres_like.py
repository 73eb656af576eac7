"""The syntax that DuckDB took over from PostgreSQL."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from checks.columns import FIRST_TICK, LAST_TICK, Column, ColumnType, Family, from_ticks
from checks.tables import Field
from copywatch.config.jobs import TableRef
from copywatch.engines.sql.dialect import Dialect, quoted
from copywatch.engines.sql.layout import bracketed
from copywatch.engines.sql.script import Script, Wider, spliced, typed_time

_SPARE_ZEROS = ((r"^(-?)\.", r"\10."), (r"^(-?)0+(\d)", r"\1\2"), (r"(\.\d*[1-9])0+$|\.0*$", r"\1"))


class PostgresLikeDialect(Dialect):
    count_function = "COUNT"

    def quote(self, name: str) -> str:
        return quoted(name)

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def limit(self, select: str, rows: int) -> str:
        return f"{select} LIMIT {rows}"

    def record(self, texts: Sequence[str]) -> str:
        # Joined to the tag, the separator costs nothing for each row.
        later = (f"COALESCE(chr(31) || 'v' || {text}, chr(31) || 'n')" for text in texts[1:])
        parts = [f"COALESCE('v' || {texts[0]}, 'n')", *later]
        # Each || nests one deeper, and parsers have a limit.
        groups = (" || ".join(parts[start : start + 40]) for start in range(0, len(parts), 40))
        return f"(({') || ('.join(groups)}))"

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS TEXT)"

    def shortest_number(self, text: str) -> str:
        for pattern, replacement in _SPARE_ZEROS:
            text = f"regexp_replace({text}, '{pattern}', '{replacement}')"
        return text

    def cut(self, number: str, places: int) -> str:
        return f"trunc({number}, {places})"

    def has_instant(self, kind: ColumnType, ticks: int) -> bool:
        return kind.unit > 1 and FIRST_TICK < ticks < LAST_TICK

    def instant(self, field: Field, ticks: int) -> str:
        kind = "TIMESTAMPTZ" if field.column.type.zoned else "TIMESTAMP"
        return f"{kind} '{from_ticks(ticks).replace(tzinfo=None).isoformat(' ')}'"


class PostgresLikeScript(Script):
    quotes = '""'
    instant_type = "TIMESTAMPTZ"
    add_column = "ADD COLUMN"
    empty_table = "TRUNCATE TABLE"

    @abstractmethod
    def row_id(self, columns: Sequence[Column]) -> str | None: ...

    def string(self, text: str) -> str:
        return spliced(text, " || ", "CHR")

    def timestamp(self, field: Field, ticks: int) -> str:
        return typed_time(field.column.type, ticks, "TIMESTAMP", "TIMESTAMPTZ")

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        statements = []
        for column, (kind, allow_null) in wider.items():
            name = self.name(column.name)
            change = f"ALTER TABLE {self.relation(ref)} ALTER COLUMN {name}"
            # PostgreSQL has no cast from boolean to bigint.
            value = f"CAST({name} AS integer)" if column.type.family is Family.BOOLEAN else name
            statements.append(f"{change} TYPE {kind} USING CAST({value} AS {kind});")
            statements += [f"{change} DROP NOT NULL;"] * allow_null
        return statements

    def delete_surplus(self, relation: str, columns: Sequence[Column], rank: str, rows: str) -> str | None:
        if not (row_id := self.row_id(columns)):
            return None
        ranked = bracketed(f"SELECT {row_id}, {rank}\n{rows}")
        surplus = f"SELECT {row_id} FROM {ranked} AS ranked WHERE cw_rank > 1"
        return f"DELETE FROM {relation}\nWHERE ({row_id}) IN ({surplus});"
