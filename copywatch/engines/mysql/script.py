"""SQL for people, that MySQL and MariaDB both take, under any `sql_mode` and session zone."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

from checks.columns import MICROSECOND, Column, ColumnType, Family
from checks.tables import Field, Form
from copywatch.config.jobs import TableRef
from copywatch.engines.mysql.dialect import MySqlDialect, string, ticks_in
from copywatch.engines.mysql.traits import TRAITS
from copywatch.engines.sql.layout import bracketed, listed, where_clause
from copywatch.engines.sql.merging import Action, Delete, Insert, Update
from copywatch.engines.sql.script import Script, Wider, clock

_DIALECT = MySqlDialect("utf8mb4_bin")
_SHORT = 255  # Dozens of columns this long fit a row, and each can be indexed.
_UNICODE = "CHARACTER SET utf8mb4"
_SAFE_TYPES = {
    Family.INTEGER: "bigint",
    Family.DECIMAL: "decimal",
    Family.FLOAT: "double",
    Family.BOOLEAN: "tinyint(1)",
    Family.GUID: "char(36)",
    Family.ROWVERSION: "varbinary(8)",
    Family.BINARY: "longblob",
    Family.DATE: "date",
    Family.TIME: "time(6)",
    Family.TIMESTAMP: "datetime(6)",
    Family.TEXT: f"longtext {_UNICODE}",
}


class MySqlScript(Script):
    traits = TRAITS
    dialect, product = "mysql", "MySQL"
    quotes = "``"
    bytes_literal = "X'{}'"
    instant_type = "DATETIME(6)"
    safe_types, safe_instant = _SAFE_TYPES, "datetime(6)"  # A TIMESTAMP ends in 2038.
    add_column = "ADD COLUMN"
    empty_table = "TRUNCATE TABLE"
    widening_caveat = "Add any DEFAULT, AUTO_INCREMENT, COLLATE or COMMENT that such a column has."

    def string(self, text: str) -> str:
        return string(text)

    def timestamp(self, field: Field, ticks: int) -> str:
        kind = field.column.type
        if kind.family is Family.TEXT:
            return str(ticks)
        if kind.zoned:
            return f"{Decimal(ticks // MICROSECOND).scaleb(-6):f}"
        return f"TIMESTAMP '{clock(ticks - ticks % MICROSECOND)}'"

    def moment(self, column: Column, at: datetime, zone: str | None) -> str:
        literal = super().moment(column, at, zone)
        return f"FROM_UNIXTIME({literal})" if column.type.zoned else literal

    def term(self, field: Field, alias: str = "") -> str:
        column, kind = self.name(field.column.name, alias), field.column.type
        if kind.zoned:  # It would be shown in the session's zone, where one hour a year comes twice.
            return f"UNIX_TIMESTAMP({column})"
        return super().term(field, alias)

    def instant_in(self, text: str) -> str:
        """In ticks, since no cast that both servers have reads an offset."""
        return f"CASE WHEN {_DIALECT.spells_time(text, Form.INSTANT)} THEN {ticks_in(text, Form.INSTANT)} END"

    def length(self, text: str) -> str:
        return _DIALECT.length(text)

    def bigint(self, number: str) -> str:
        return f"CAST({number} AS SIGNED)"

    def literal(self, field: Field, value: int | str) -> str:
        if field.column.type.family is Family.BOOLEAN and isinstance(value, int):
            return str(value)  # A tinyint(1) can hold more than 0 and 1.
        return super().literal(field, value)

    def number_in(self, text: str) -> str:
        return _DIALECT.number_in(text)

    def is_loose(self, field: Field) -> bool:
        return field.form is Form.TEXT

    def is_exactly(self, field: Field, value: int | str) -> str:
        if not self.is_loose(field):
            return self.equals(field, value)
        return f"{self.exact(field)} = {_utf8(self.string(str(value)))}"

    def exact(self, field: Field, alias: str = "") -> str:
        return _utf8(self.term(field, alias)) if self.is_loose(field) else self.term(field, alias)

    def same(self, field: Field) -> list[str]:
        """The loose test lets an index serve the join."""
        loose = f"{self.term(field, 'd')} = {self.term(field, 's')}"
        return [loose] * self.is_loose(field) + super().same(field)

    def safe_type(self, kind: ColumnType) -> str:
        if kind.length and kind.length <= _SHORT and kind.family in (Family.TEXT, Family.BINARY):
            return (
                f"varchar({kind.length}) {_UNICODE}"
                if kind.family is Family.TEXT
                else f"varbinary({kind.length})"
            )
        return super().safe_type(kind)

    def widest_decimal(self, scale: int) -> str:
        return f"decimal(65,{scale})"

    def table_options(self, names: Collection[str]) -> str:
        return f" {_UNICODE} COLLATE utf8mb4_bin"  # The default would take 'a', 'A' and 'á' for one key.

    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]:
        changes = []
        for column, (kind, allow_null) in wider.items():
            collation = " COLLATE utf8mb4_bin" * (kind.endswith(_UNICODE) and not column.ignores_case)
            null = "NULL" if column.nullable or allow_null else "NOT NULL"
            changes.append(f"MODIFY COLUMN {self.name(column.name)} {kind}{collation} {null}")
        # In one statement, since each one copies the table.
        return [f"ALTER TABLE {self.relation(ref)}\n  " + ",\n  ".join(changes) + ";"]

    def merge(self, relation: str, using: str, on: Sequence[str], actions: Sequence[Action]) -> list[str]:
        """There is no MERGE, and ON DUPLICATE KEY needs a key that a copy may lack."""
        joined = f"{relation} AS d\nJOIN {using} AS s\nON " + "\n  AND ".join(on)
        statements = []
        # Inserts come first, since an updated row may no longer match.
        for action in sorted(actions, key=lambda action: not isinstance(action, Insert)):
            match action:
                case Delete():
                    statements.append(f"DELETE d FROM {joined};")
                case Update(values, condition):
                    changes = listed(f"d.{name} = {value}" for name, value in values.items())
                    statements.append(
                        f"UPDATE {joined}\nSET {changes}{where_clause([condition] if condition else [])};"
                    )
                case Insert(values):
                    present = bracketed(f"SELECT 1 FROM {relation} AS d{where_clause(on)}")
                    select = (
                        f"SELECT {listed(values.values())}\nFROM {using} AS s\nWHERE NOT EXISTS {present}"
                    )
                    statements.append(f"INSERT INTO {relation} ({listed(values)})\n{select};")
        return statements


def _utf8(text: str) -> str:
    return f"CAST(CONVERT({text} USING utf8mb4) AS BINARY)"
