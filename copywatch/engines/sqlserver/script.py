"""T-SQL for people."""

from collections.abc import Collection, Mapping, Sequence

from checks.columns import Column, ColumnType, Family
from checks.tables import Field, Form
from copywatch.config.jobs import TableRef
from copywatch.engines.sql.layout import bracketed
from copywatch.engines.sql.script import Script, Wider, clock, recast, spliced
from copywatch.engines.sqlserver.dialect import SqlServerDialect
from copywatch.engines.sqlserver.traits import TRAITS
from copywatch.engines.sqlserver.user_sql import tsql_derived_table

_DIALECT = SqlServerDialect()
_MOST_BYTES = 8_000

_SAFE_TYPES = {
    Family.INTEGER: "bigint",
    Family.DECIMAL: "decimal",
    Family.FLOAT: "float",
    Family.BOOLEAN: "bit",
    Family.GUID: "uniqueidentifier",
    Family.ROWVERSION: "varbinary(8)",
    Family.BINARY: "varbinary(max)",
    Family.DATE: "date",
    Family.TIME: "time(7)",
    Family.TIMESTAMP: "datetime2(7)",
    Family.TEXT: "nvarchar(max)",
}


class SqlServerScript(Script):
    traits = TRAITS
    dialect, product = "tsql", "T-SQL"
    quotes = "[]"
    bytes_literal = "0x{}"
    instant_type = "DATETIMEOFFSET"
    safe_types, safe_instant = _SAFE_TYPES, "datetimeoffset(7)"
    add_column = "ADD"
    empty_table = "TRUNCATE TABLE"
    widening_caveat = "An index or key on such a column has to be dropped first."
    _sized_text = ("nvarchar", 2)  # And the most of its units that a character takes.

    def string(self, text: str) -> str:
        return spliced(text, " + ", "NCHAR", "" if text.isascii() else "N")

    def timestamp(self, field: Field, ticks: int) -> str:
        if field.column.type.family is Family.TEXT:
            return f"CAST('{clock(ticks)}+00:00' AS DATETIMEOFFSET)"
        return _DIALECT.instant(field, ticks)

    def length(self, text: str) -> str:
        return f"LEN({text})"

    def number_in(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, 18))"

    def truth(self, kind: ColumnType, value: bool) -> str:
        return str(int(value))

    def is_loose(self, field: Field) -> bool:
        return field.form is Form.TEXT

    def is_exactly(self, field: Field, value: int | str) -> str:
        if not self.is_loose(field):
            return self.equals(field, value)
        text = f"CAST({self.string(str(value))} AS NVARCHAR(MAX))"
        return f"{self.exact(field)} = CAST({text} AS VARBINARY(MAX))"

    def exact(self, field: Field, alias: str = "") -> str:
        if self.is_loose(field):
            return f"CAST({_DIALECT.value(field, self.name(field.column.name, alias))} AS VARBINARY(MAX))"
        return self.term(field, alias)

    def safe_type(self, kind: ColumnType) -> str:
        if kind.family is Family.BINARY and kind.length and kind.length <= _MOST_BYTES:
            return f"varbinary({kind.length})"
        # A character takes up to four bytes, in UTF-8 and in UTF-16.
        if kind.family is Family.TEXT and kind.length and 4 * kind.length <= _MOST_BYTES:
            name, units = self._sized_text
            return f"{name}({units * kind.length})"
        return super().safe_type(kind)

    def derived_table(self, query: str) -> tuple[str, str]:
        return tsql_derived_table(query)

    def created(self, relation: str, columns: str, rest: str, names: Collection[str]) -> str:
        return f"SELECT {columns}\nINTO {relation}\n{rest};"

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        return [
            f"ALTER TABLE {self.relation(ref)} ALTER COLUMN {self.name(column.name)} {kind} "
            f"{_kept_collation(column, kind)}"
            f"{'NULL' if column.nullable or allow_null else 'NOT NULL'};"
            for column, (kind, allow_null) in wider.items()
        ]

    def delete_surplus(self, relation: str, columns: Sequence[Column], rank: str, rows: str) -> str | None:
        ranked = bracketed(f"SELECT {rank}\n{rows}")
        return f"WITH ranked AS {ranked}\nDELETE FROM ranked WHERE cw_rank > 1;"


class WarehouseScript(SqlServerScript):
    product = "T-SQL (a Lakehouse's SQL endpoint can only read)"
    safe_types = _SAFE_TYPES | {
        Family.GUID: "varchar(36)",
        Family.TIME: "time(6)",
        Family.TIMESTAMP: "datetime2(6)",
        Family.TEXT: "varchar(max)",
    }
    safe_instant = "datetime2(6)"
    widening_caveat = "Then repeat its grants and constraints, and drop the _before table."
    _sized_text = ("varchar", 4)

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        table, new = self.relation(ref), self.relation(ref, "_widened")
        return [
            f"{recast(self, columns, wider)}\nINTO {new}\nFROM {table};",
            f"EXEC sp_rename {_literal(table)}, {_literal(f'{ref.table}_before')};",
            f"EXEC sp_rename {_literal(new)}, {_literal(str(ref.table))};",
        ]

    def delete_surplus(self, relation: str, columns: Sequence[Column], rank: str, rows: str) -> str | None:
        return None


def _kept_collation(column: Column, kind: str) -> str:
    """Without it, the column would take the database's."""
    is_text = TRAITS.parse_type(kind).family is Family.TEXT
    return f"COLLATE {column.collation} " if column.collation and is_text else ""


def _literal(text: str) -> str:
    return "N'" + text.replace("'", "''") + "'"
