"""Names and values in SQL that a person pastes, into a session whose settings nobody knows."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from math import isfinite
from zoneinfo import ZoneInfo

from checks.columns import (
    FIRST_TICK,
    LAST_TICK,
    MICROSECOND,
    SECOND,
    Column,
    ColumnType,
    Family,
    from_ticks,
    to_ticks,
)
from checks.schema.safe_types import Target
from checks.tables import Field, Form
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.sql.dialect import NUMBER, TRUE_WORDS
from copywatch.engines.sqlserver.dialect import SqlServerDialect
from copywatch.repair.layout import listed

_DIALECTS = {"postgres": "postgres", "duckdb": "duckdb", "delta": "spark", "sqlserver": "tsql"}
# What a terminal obeys or a paste would change.
_UNPASTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]"
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.FLOAT)
_FALSE_WORDS = "('false', 'f', 'n', 'no')"
_TSQL = SqlServerDialect()


@dataclass(frozen=True)
class Sql:
    target: Target

    @property
    def dialect(self) -> str:
        return _DIALECTS[self.target.engine]

    def name(self, name: str, alias: str = "") -> str:
        return f"{alias}{'.' * bool(alias)}{self.target.quoted(name)}"

    def string(self, text: str) -> str:
        if self.dialect == "spark":
            # Spark expands ${name} even in a literal.
            escaped = re.sub(r"[\\']", r"\\\g<0>", text)
            return "'" + re.sub(rf"{_UNPASTABLE}|\$(?={{)", lambda m: f"\\u{ord(m[0]):04X}", escaped) + "'"
        joint, code = (" + ", "NCHAR") if self.dialect == "tsql" else (" || ", "CHR")
        prefix = "N" * (self.dialect == "tsql" and not text.isascii())
        pieces = enumerate(re.split(f"({_UNPASTABLE})", text.replace("'", "''")))
        return joint.join(f"{code}({ord(piece)})" if at % 2 else f"{prefix}'{piece}'" for at, piece in pieces)

    def term(self, field: Field, alias: str = "") -> str:
        """The column, as the comparison reads it."""
        column, kind = self.name(field.column.name, alias), field.column.type
        if kind.family is not Family.TEXT:
            return column
        if field.form is Form.INSTANT:
            instant = {"spark": "TIMESTAMP", "tsql": "DATETIMEOFFSET"}.get(self.dialect, "TIMESTAMPTZ")
            return f"CAST({column} AS {instant})"
        number = f"CAST({column} AS DECIMAL(38, 18))"
        if field.form is Form.MILLIONTHS:
            return number
        if field.form is Form.INTEGER:  # A counter, or in a key a flag.
            words = f"LOWER(RTRIM({column}))"
            flag = f"WHEN {words} IN {TRUE_WORDS} THEN 1 WHEN {words} IN {_FALSE_WORDS} THEN 0"
            return f"CASE {flag} ELSE {number} END"
        if field.form is Form.GUID:
            return f"LOWER(RTRIM({column}))"
        return f"RTRIM({column})" if field.trimmed and not kind.padded else column

    def is_loose(self, field: Field) -> bool:
        """T-SQL's own equality can take 'a', 'A' and 'a ' for one key."""
        return self.dialect == "tsql" and field.form is Form.TEXT

    def is_exactly(self, field: Field, value: int | str) -> str:
        if not self.is_loose(field):
            return self.equals(field, value)
        return (
            f"{self.exact(field)} = CAST(CAST({self.string(str(value))} AS NVARCHAR(MAX)) AS VARBINARY(MAX))"
        )

    def exact(self, field: Field, alias: str = "") -> str:
        if self.is_loose(field):
            return f"CAST({_TSQL.value(field, self.name(field.column.name, alias))} AS VARBINARY(MAX))"
        return self.term(field, alias)

    def is_true(self, column: Column, alias: str = "") -> str:
        name = self.name(column.name, alias)
        if column.type.family is Family.TEXT:
            return f"LOWER(RTRIM({name})) IN {TRUE_WORDS}"
        return f"{name} = {self.truth(column.type, True)}"

    def truth(self, kind: ColumnType, value: bool) -> str:
        is_boolean = kind.family is Family.BOOLEAN and self.dialect != "tsql"
        return str(value).upper() if is_boolean else str(int(value))

    def newest_first(self, field: Field) -> str:
        return f"{self.term(field)} DESC" + " NULLS LAST" * (self.dialect == "postgres")

    def literal(self, field: Field, value: int | str) -> str:
        """A value in the field's form, spelt to be held against its `term`."""
        kind = field.column.type
        if kind.family in (Family.BINARY, Family.ROWVERSION):
            return self._bytes(value if isinstance(value, str) else f"{value % 2**64:016x}")
        if _is_number_as_text(field):
            return self.string(str(value))
        if isinstance(value, str):
            return value if kind.family in _NUMBERS and NUMBER.fullmatch(value) else self.string(value)
        match field.form:
            case Form.INSTANT:
                return self._instant(field, value)
            case Form.TIME:
                return self.string(_clock(value).partition(" ")[2])
            case Form.MILLIONTHS:
                return f"{Decimal(value).scaleb(-6):f}"
            case Form.FLOAT:
                (number,) = struct.unpack(">d", struct.pack(">q", value))
                return repr(number) if isfinite(number) else self.string(repr(number))
        return self.truth(kind, bool(value)) if kind.family is Family.BOOLEAN else str(value)

    def at_least(self, field: Field, value: int) -> str:
        if field.form is Form.INSTANT and value <= FIRST_TICK:
            return f"{self.term(field)} IS NOT NULL"
        value = _from_wall_clock(field, value, fold=0) - _rounding(field)
        return f"{self.term(field)} >= {self.literal(field, value)}"

    def at_most(self, field: Field, value: int, alias: str = "") -> str:
        term, kind = self.term(field, alias), field.column.type
        if field.form is Form.INSTANT and value >= LAST_TICK:
            return f"{term} IS NOT NULL"
        value = _from_wall_clock(field, value, fold=1) + _rounding(field)
        if self.dialect == "duckdb" and kind.family is Family.TIMESTAMP and kind.unit == 1:
            return f"{term} < {self.literal(field, value + 1)}"  # It has nine digits, and a tick seven.
        return f"{term} <= {self.literal(field, value)}"

    def among(self, field: Field, values: Sequence[int | str]) -> str:
        test = f"{self.term(field)} IN ({listed([self.literal(field, value) for value in values])})"
        numbers = [str(value) for value in values if NUMBER.fullmatch(str(value))]
        if not (_is_number_as_text(field) and numbers):
            return test
        # The key 7 may be stored as '007' or '7.0'.
        column = self.name(field.column.name)
        number = f"TRY_CAST({column} AS DECIMAL(38, 18))"
        if self.dialect == "postgres":
            number = PostgresDialect().number_in(column)
        return f"({test}\n    OR {number} IN ({listed(numbers)}))"

    def equals(self, field: Field, value: int | str) -> str:
        if _is_number_as_text(field):
            return self.among(field, [value])
        if isinstance(value, str) or not is_cut(field):
            return f"{self.term(field)} = {self.literal(field, value)}"
        first, step = value - field.unit // 2 * field.rounds, field.column.type.unit
        first += -first % step
        last = first + field.unit - step
        return f"{self.at_least(field, first)} AND {self.at_most(field, last)}"

    def moment(self, column: Column, at: datetime, zone: str | None) -> str:
        """A time to store in a column. One without a zone gets the wall clock of `zone`."""
        wall = at.astimezone(ZoneInfo(zone) if zone and not column.type.zoned else UTC)
        ticks = to_ticks(wall.replace(tzinfo=UTC, microsecond=0))
        if column.type.family is Family.TEXT:
            return self.string(_clock(ticks))
        return self.literal(Field(column, Form.INSTANT), ticks - ticks % column.type.unit)

    def _instant(self, field: Field, ticks: int) -> str:
        kind = field.column.type
        zoned = kind.zoned or kind.family is Family.TEXT
        if kind.family is Family.DATE:
            return f"CAST('{_clock(ticks)[:10]}' AS DATE)"
        if self.dialect == "tsql" and kind.family is Family.TEXT:
            return f"CAST('{_clock(ticks)}+00:00' AS DATETIMEOFFSET)"
        if self.dialect == "tsql":
            return _TSQL.instant(field, ticks)
        if self.dialect == "duckdb" and kind.unit == 1 and not zoned:
            return f"CAST('{_clock(ticks)}' AS TIMESTAMP_NS)"
        plain, instant = (
            ("TIMESTAMP_NTZ", "TIMESTAMP") if self.dialect == "spark" else ("TIMESTAMP", "TIMESTAMPTZ")
        )
        text = _clock(ticks - ticks % MICROSECOND)
        return f"{instant} '{text}+00:00'" if zoned else f"{plain} '{text}'"

    def _bytes(self, digits: str) -> str:
        forms = {"spark": "X'{}'", "tsql": "0x{}", "postgres": "decode('{}', 'hex')", "duckdb": "unhex('{}')"}
        return forms[self.dialect].format(digits)


def is_cut(field: Field) -> bool:
    """Whether the other side keeps fewer digits of this time, so that one value stands for a range."""
    return field.form in (Form.INSTANT, Form.TIME) and field.unit > field.column.type.unit


def _is_number_as_text(field: Field) -> bool:
    return field.form is Form.NUMBER and field.column.type.family is Family.TEXT


def _rounding(field: Field) -> int:
    """How far the stored value can lie from the one that was read."""
    if field.form is Form.INSTANT and field.column.type.family is Family.TEXT:
        return MICROSECOND
    return int(field.form is Form.MILLIONTHS and (field.column.type.scale or 7) > 6)


def _from_wall_clock(field: Field, ticks: int, fold: int) -> int:
    if not field.zone:
        return ticks
    offset = from_ticks(ticks).replace(tzinfo=ZoneInfo(field.zone), fold=fold).utcoffset()
    return ticks - (int(offset.total_seconds()) * SECOND if offset else 0)


def _clock(ticks: int) -> str:
    at, seventh = from_ticks(ticks).replace(tzinfo=None), ticks % MICROSECOND
    return f"{at.isoformat(' ', 'microseconds')}{seventh}" if seventh else at.isoformat(" ")
