"""SQL that a person pastes, into a session whose settings nobody knows."""

import re
import struct
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from math import isfinite
from typing import NamedTuple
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
from checks.notation import Style
from checks.tables import Field, Form, Traits
from checks.type_fit import number_range
from copywatch.config.jobs import TableRef
from copywatch.engines.sql.dialect import NUMBER, TRUE_WORDS, quoted
from copywatch.engines.sql.layout import listed
from copywatch.engines.sql.merging import Action, when_clause
from copywatch.engines.sql.notation import as_iso, as_number
from copywatch.engines.sql.user_sql import enclosed

# What a terminal obeys or a paste would change.
UNPASTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]"
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.FLOAT)
_FALSE_WORDS = "('false', 'f', 'n', 'no')"
_MOST_DIGITS = 38


class Wider(NamedTuple):
    type: str
    allow_null: bool


class Script(ABC):
    """What is written here is standard SQL. Each engine gives the rest."""

    traits: Traits
    dialect: str  # As sqlglot names it.
    product: str  # Completes "At the source, in …".
    quotes: str  # Before and after a name.
    bytes_literal: str  # {} stands for the hex digits.
    instant_type: str  # To cast text to.
    safe_types: Mapping[Family, str]  # TEXT stands in for a family that it lacks.
    safe_instant: str
    add_column: str
    empty_table: str
    widening_caveat: str
    only_selects = False  # Too little is known of the engine to write statements that change it.

    @abstractmethod
    def string(self, text: str) -> str: ...

    @abstractmethod
    def timestamp(self, field: Field, ticks: int) -> str: ...

    @abstractmethod
    def number_in(self, text: str) -> str:
        """NULL where the text spells no number."""

    @abstractmethod
    def widen(self, ref: TableRef, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> list[str]: ...

    def delete_surplus(self, relation: str, columns: Sequence[Column], rank: str, rows: str) -> str | None:
        """Deletes where `SELECT rank rows` has a cw_rank above 1. None where copies cannot be told apart."""
        return None

    def merge(self, relation: str, using: str, on: Sequence[str], actions: Sequence[Action]) -> list[str]:
        """The table is `d`, and what it is merged with `s`."""
        lines = [f"MERGE INTO {relation} AS d", f"USING {using} AS s", "ON " + "\n  AND ".join(on)]
        return ["\n".join([*lines, *map(when_clause, actions)]) + ";"]

    def table_options(self, names: Collection[str]) -> str:
        """What follows CREATE TABLE, for a table with columns of these names."""
        return ""

    def created(self, relation: str, columns: str, rest: str, names: Collection[str]) -> str:
        """A table made from `SELECT columns rest`. It has columns of these names."""
        return f"CREATE TABLE {relation}{self.table_options(names)} AS\nSELECT {columns}\n{rest};"

    def users_sql(self, text: str) -> str:
        """A `where` or `query` from the config."""
        return str(enclosed(text, self.dialect)).strip()

    def derived_table(self, query: str) -> tuple[str, str]:
        """What has to precede our SELECT, and the query as a table."""
        return "", f"({self.users_sql(query)}\n) AS cw_query"

    def safe_type(self, kind: ColumnType) -> str:
        """It holds the values with room to grow: every integer gets 64 bits, in case the source widens it."""
        held, scale = number_range(kind), max(kind.scale or 0, 0)
        if kind.family is not Family.DECIMAL and not (held and held[1] >= 2**63):
            return (
                self.safe_instant
                if kind.zoned
                else self.safe_types.get(kind.family, self.safe_types[Family.TEXT])
            )
        digits = held and len(str(held[1]).lstrip("0")) + scale
        if digits is not None and digits <= _MOST_DIGITS:
            return f"{self.safe_types[Family.DECIMAL]}({digits},{scale})"
        return self.widest_decimal(18 if held is None else min(scale, 18))

    def widest_decimal(self, scale: int) -> str:
        return f"{self.safe_types[Family.DECIMAL]}({_MOST_DIGITS},{scale})"

    def name(self, name: str, alias: str = "") -> str:
        return f"{alias}{'.' * bool(alias)}{quoted(name, self.quotes)}"

    def relation(self, ref: TableRef, suffix: str = "") -> str:
        return ".".join(self.name(part) for part in (ref.schema_name, f"{ref.table}{suffix}") if part)

    def term(self, field: Field, alias: str = "") -> str:
        """The column, as the comparison reads it."""
        column, kind = self.name(field.column.name, alias), field.column.type
        if kind.family is not Family.TEXT:
            return column
        notation, text = field.column.notation, f"LTRIM(RTRIM({column}))"
        if field.form is Form.INSTANT:
            return self.instant_in(as_iso(notation, text) if notation and notation.pattern else column)
        if notation and field.form.is_integer:
            if notation.style in (Style.WHOLE, Style.FRACTION):
                return self.number_in(column)
            return as_number(notation, text, self.length, self.bigint, self.string)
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

    def instant_in(self, text: str) -> str:
        """NULL where the text spells no time."""
        return f"TRY_CAST(NULLIF({text}, '') AS {self.instant_type})"

    def length(self, text: str) -> str:
        return f"LENGTH({text})"

    def bigint(self, number: str) -> str:
        return f"CAST({number} AS BIGINT)"

    def is_null(self, field: Field) -> str:
        """Also true for a watermark's text that cannot be read."""
        return f"{self.term(field) if field.column.notation else self.name(field.column.name)} IS NULL"

    def stored(self, field: Field, value: int) -> str:
        """A counter to store in the field's column."""
        notation = field.column.notation
        if notation is None or field.column.type.family is not Family.TEXT:
            return self.literal(field, value)
        if notation.style is Style.CODE:
            return self.string(notation.code(value))
        if notation.style is Style.BASE64:
            return self.string(b64encode(value.to_bytes(8, signed=True)).decode())
        if notation.style is Style.HEX:
            return self.string(f"{notation.prefix}{value:016X}")
        return self.string(self.literal(field, value).zfill(len(notation.pattern)))

    def is_loose(self, field: Field) -> bool:
        """Whether the engine's own equality can take 'a', 'A' and 'a ' for one key."""
        return False

    def is_exactly(self, field: Field, value: int | str) -> str:
        return self.equals(field, value)

    def exact(self, field: Field, alias: str = "") -> str:
        return self.term(field, alias)

    def same(self, field: Field) -> list[str]:
        """Tests that a merge's two sides hold exactly the same value."""
        return [f"{self.exact(field, 'd')} = {self.exact(field, 's')}"]

    def is_true(self, column: Column, alias: str = "") -> str:
        name = self.name(column.name, alias)
        if column.type.family is Family.TEXT:
            return f"LOWER(RTRIM({name})) IN {TRUE_WORDS}"
        return f"{name} = {self.truth(column.type, True)}"

    def truth(self, kind: ColumnType, value: bool) -> str:
        return str(value).upper() if kind.family is Family.BOOLEAN else str(int(value))

    def newest_first(self, field: Field) -> str:
        return f"{self.term(field)} DESC"

    def literal(self, field: Field, value: int | str) -> str:
        """A value in the field's form, spelt to be held against its `term`."""
        kind = field.column.type
        if kind.family in (Family.BINARY, Family.ROWVERSION):
            return self.bytes_literal.format(value if isinstance(value, str) else f"{value % 2**64:016x}")
        if _is_number_as_text(field):
            return self.string(str(value))
        if isinstance(value, str):
            return value if kind.family in _NUMBERS and NUMBER.fullmatch(value) else self.string(value)
        match field.form:
            case Form.INSTANT if kind.family is Family.DATE:
                return f"CAST('{clock(value)[:10]}' AS DATE)"
            case Form.INSTANT:
                return self.timestamp(field, value)
            case Form.TIME:
                return self.string(clock(value).partition(" ")[2])
            case Form.MILLIONTHS:
                return f"{Decimal(value).scaleb(-6):f}"
            case Form.FLOAT:
                (number,) = struct.unpack(">d", struct.pack(">q", value))
                return repr(number) if isfinite(number) else self.string(repr(number))
        return self.truth(kind, bool(value)) if kind.family is Family.BOOLEAN else str(value)

    def at_least(self, field: Field, value: int, alias: str = "") -> str:
        term = self.term(field, alias)
        if field.form is Form.INSTANT and value <= FIRST_TICK:
            return f"{term} IS NOT NULL"
        value = _from_wall_clock(field, value, fold=0) - _rounding(field)
        return f"{term} >= {self.literal(field, value)}"

    def at_most(self, field: Field, value: int, alias: str = "") -> str:
        term = self.term(field, alias)
        if field.form is Form.INSTANT and value >= LAST_TICK:
            return f"{term} IS NOT NULL"
        value = _from_wall_clock(field, value, fold=1) + _rounding(field)
        return self.up_to(term, field, value)

    def up_to(self, term: str, field: Field, value: int) -> str:
        return f"{term} <= {self.literal(field, value)}"

    def among(self, field: Field, values: Sequence[int | str]) -> str:
        test = f"{self.term(field)} IN ({listed([self.literal(field, value) for value in values])})"
        numbers = [str(value) for value in values if NUMBER.fullmatch(str(value))]
        if not (_is_number_as_text(field) and numbers):
            return test
        # The key 7 may be stored as '007' or '7.0'.
        number = self.number_in(self.name(field.column.name))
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
        if column.notation and column.notation.pattern:
            return self.string(column.notation.time(wall))
        if column.type.family is Family.TEXT:
            return self.string(clock(ticks))
        return self.literal(Field(column, Form.INSTANT), ticks - ticks % column.type.unit)


def spliced(text: str, joint: str, code: str, prefix: str = "") -> str:
    """A literal, with each unpastable character given to the function `code` as a number."""
    pieces = enumerate(re.split(f"({UNPASTABLE})", text.replace("'", "''")))
    return joint.join(f"{code}({ord(piece)})" if at % 2 else f"{prefix}'{piece}'" for at, piece in pieces)


def typed_time(kind: ColumnType, ticks: int, plain: str, instant: str) -> str:
    text = clock(ticks - ticks % MICROSECOND)
    return f"{instant} '{text}+00:00'" if kind.zoned or kind.family is Family.TEXT else f"{plain} '{text}'"


def is_cut(field: Field) -> bool:
    """Whether the other side keeps fewer digits of this time, so that one value stands for a range."""
    return field.form in (Form.INSTANT, Form.TIME) and field.unit > field.column.type.unit


def _is_number_as_text(field: Field) -> bool:
    return field.form is Form.NUMBER and field.column.type.family is Family.TEXT


def _rounding(field: Field) -> int:
    """How far the stored value can lie from the one that was read."""
    if field.form is Form.INSTANT and field.column.type.family is Family.TEXT:
        return MICROSECOND
    if field.form is Form.INTEGER and field.column.notation and field.column.type.family in _NUMBERS:
        return int(field.column.type.scale != 0)  # Its fraction was dropped.
    return int(field.form is Form.MILLIONTHS and (field.column.type.scale or 7) > 6)


def _from_wall_clock(field: Field, ticks: int, fold: int) -> int:
    if not field.zone:
        return ticks
    offset = from_ticks(ticks).replace(tzinfo=ZoneInfo(field.zone), fold=fold).utcoffset()
    return ticks - (int(offset.total_seconds()) * SECOND if offset else 0)


def clock(ticks: int) -> str:
    at, seventh = from_ticks(ticks).replace(tzinfo=None), ticks % MICROSECOND
    return f"{at.isoformat(' ', 'microseconds')}{seventh}" if seventh else at.isoformat(" ")


def recast(script: Script, columns: Sequence[Column], wider: Mapping[Column, Wider]) -> str:
    """The SELECT list that writes a table anew, where a type cannot be changed in place."""
    names = {column: script.name(column.name) for column in columns}
    values = (
        f"CAST({name} AS {wider[c].type}) AS {name}" if c in wider else name for c, name in names.items()
    )
    return "SELECT\n    " + ",\n    ".join(values)
