"""What differs between engines' SQL. Everything here returns SQL text, with names and values quoted."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol

from checks.columns import FIRST_TICK, Column, ColumnType, Family
from checks.findings import Key
from checks.notation import Notation, Style
from checks.notation_survey import MOST_IN_MILLIONTHS
from checks.tables import Buckets, Field, Form
from copywatch.engines.sql.notation import as_iso, as_number

TRUE_WORDS = "('true', 't', '1', 'y', 'yes')"
_FALSE_WORDS = "('false', 'f', '0', 'n', 'no')"
_BIGINT = Column("", ColumnType(Family.INTEGER, "bigint", bits=64))
_NO_TIME = 2 * FIRST_TICK
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")

# A field, and the SQL that stands for its column.
Read = tuple[Field, str]


def quoted(name: str, marks: str = '""') -> str:
    return marks[0] + name.replace(marks[1], marks[1] * 2) + marks[1]


def is_stored_time(field: Field) -> bool:
    """True where the field is the column's own time, so that a literal can be held against the column."""
    is_time = field.column.type.family in (Family.DATE, Family.TIMESTAMP)
    return is_time and field.form is Form.INSTANT and not field.zone


class RowHash(Protocol):
    def key_number(self, key: Sequence[Read]) -> str: ...

    def linear(self, key_number: str, watermark: Read | None, values: Sequence[Read]) -> str: ...

    def mixed(self, linear: str) -> str: ...


class Dialect(ABC):
    count_function: str  # One that counts past 32 bits.
    integer_type, double_type, single_type = "BIGINT", "DOUBLE PRECISION", "REAL"  # To cast to.
    keys_per_query = 100_000
    most_ranges = 200  # In one WHERE. More take `for_each_range`, or one scan.

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def string(self, text: str) -> str: ...

    def integer(self, number: int) -> str:
        """A literal that keeps arithmetic in 64-bit integers."""
        return str(number)

    @abstractmethod
    def divide(self, dividend: str, divisor: int) -> str:
        """Integer division, toward zero."""

    def fence(self, select: str) -> str:
        """Keeps the planner from computing the select's expressions anew at each use."""
        return select

    def or_else(self, number: str, stand_in: int) -> str:
        return f"COALESCE({number}, {stand_in})"

    def reused(self, number: str) -> tuple[str, str]:
        """For an engine without a fence: the number at its first use in an expression, and at later ones."""
        return number, number

    @abstractmethod
    def limit(self, select: str, rows: int) -> str: ...

    def addend(self, number: str) -> str:
        """A number below 2^31, in the type that the engine sums fastest without overflow."""
        return number

    @abstractmethod
    def record(self, texts: Sequence[str]) -> str:
        """Each text after a `v`, or an `n` for NULL, with U+001F between them. It is never cut."""

    @abstractmethod
    def as_text(self, sql: str) -> str: ...

    def in_utf8(self, field: Field, text: str) -> str:
        """The field's text, ready to be joined to others and hashed."""
        return text

    def exact(self, field: Field) -> str:
        """Something that is equal only where the field's values are, whatever the collation."""
        return self.value(field)

    @abstractmethod
    def length(self, text: str, in_bytes: bool = False) -> str:
        """In characters, or in bytes of UTF-8."""

    @abstractmethod
    def number_in(self, text: str) -> str:
        """NULL where the text spells no number."""

    @abstractmethod
    def shortest_number(self, text: str) -> str:
        """A number's text without spare zeros, and with one before a bare point."""

    def integer_in(self, text: str) -> str:
        """The whole number that a text spells, or 1 and 0 for the words of a flag."""
        flag = f"CASE WHEN {self.is_true(text)} THEN 1 WHEN {text} IS NOT NULL THEN 0 END"
        return f"CAST(COALESCE({self.number_in(self.as_text(text))}, {flag}) AS {self.integer_type})"

    @abstractmethod
    def cut(self, number: str, places: int) -> str:
        """Toward zero, since rounding up could overflow the number's type."""

    def is_true(self, sql: str) -> str:
        return f"LOWER(RTRIM({self.as_text(sql)})) IN {TRUE_WORDS}"

    def value(self, field: Field, sql: str | None = None) -> str:
        """The field in its form. `sql` stands in for the column, where that has an alias."""
        sql = sql or self.quote(field.column.name)
        if field.form is Form.PRESENCE:
            return f"CASE WHEN {sql} IS NOT NULL THEN 'v' END"
        if field.lenient:
            spelt = self._leniently(field, sql)
        elif field.column.notation and field.form.is_integer:
            spelt = self._noted(field, field.column.notation, sql)
        else:
            spelt = self.spell(field, sql)
        if field.blank_is_null:
            spelt = f"CASE WHEN {self.length(spelt)} > 0 THEN {spelt} END"
        if field.cut_at:
            spelt = self._up_to_cut(spelt, field.cut_at)
        if field.folded:
            return f"LOWER({spelt})"
        if field.unit == 1:
            return spelt
        # Counted from the year 1, because division rounds toward zero and times before 1970 are negative.
        shifted = f"({spelt} + {self.integer(-FIRST_TICK + (field.unit // 2 if field.rounds else 0))})"
        steps = self.divide(shifted, field.unit)
        return f"({steps} * {self.integer(field.unit)} - {self.integer(-FIRST_TICK)})"

    def left(self, text: str, characters: int) -> str:
        return f"LEFT({text}, {characters})"

    def is_ascii(self, text: str) -> str:
        solid = f"REPLACE({text}, ' ', '_')"  # Not every engine counts trailing spaces.
        return f"{self.length(text, in_bytes=True)} = {self.length(solid)}"

    def _up_to_cut(self, text: str, cut: int) -> str:
        """The same for a text, and for what is left of it after a cut, which can fall inside a character."""
        sure = cut - 4
        start, shorter = self.left(text, sure), self.left(text, sure // 4)
        return f"CASE WHEN {self.is_ascii(start)} THEN {start} ELSE {shorter} END"

    def _leniently(self, field: Field, sql: str) -> str:
        text = self.as_text(sql)
        if field.form is Form.INTEGER:
            known = f"WHEN {self.is_true(sql)} THEN 1 WHEN LOWER(RTRIM({text})) IN {_FALSE_WORDS} THEN 0"
        else:
            known = f"WHEN {self.spells_time(text, field.form)} THEN {self.spell(field, text)}"
        # In a key, two such texts must stay two.
        as_text = Field(field.column, Form.TEXT)
        own = self.text_hash(self.in_utf8(as_text, self.spell(as_text, sql)))
        return f"CASE {known} WHEN {sql} IS NOT NULL THEN {self.integer(_NO_TIME)} - {own} END"

    def _noted(self, field: Field, notation: Notation, sql: str) -> str:
        """NULL for a value that does not follow the notation, or that 64 bits cannot hold."""
        is_text = field.column.type.family is Family.TEXT
        text = f"LTRIM(RTRIM({self.as_text(sql)}))"
        if notation.style is Style.TIME:
            text = as_iso(notation, text)
            return f"CASE WHEN {self.spells_time(text, Form.INSTANT)} THEN {self.spell(field, text)} END"
        if notation.style not in (Style.WHOLE, Style.FRACTION):
            number = (
                as_number(notation, text, self.length, self._bigint, self.string)
                if notation.has_order
                else "NULL"
            )
            return self._bigint(number)
        number = self.number_in(text) if is_text else sql
        if field.column.type.name.endswith("money"):
            number = f"CAST({sql} AS DECIMAL(38, 4))"
        if field.form is Form.MILLIONTHS:
            most, spelt = MOST_IN_MILLIONTHS, self.millionths(field.column.type, number)
        else:
            most, spelt = 2**63 - 1024, self._bigint(f"FLOOR({number})")
        return f"CASE WHEN {number} BETWEEN {-most} AND {most} THEN {spelt} END"

    def _bigint(self, number: str) -> str:
        return self.spell(Field(_BIGINT, Form.INTEGER), f"({number})")

    @abstractmethod
    def spells_time(self, text: str, form: Form) -> str:
        """True where `spell` can read the text as an instant, or as a time of day."""

    def millionths(self, kind: ColumnType, sql: str) -> str:
        if kind.family is Family.FLOAT:
            # Engines round a float's half in different directions.
            return f"CAST(FLOOR(CAST({sql} AS {self.double_type}) * 1000000 + 0.5) AS {self.integer_type})"
        return f"CAST(ROUND(CAST({sql} AS DECIMAL(38, 18)) * 1000000, 0) AS {self.integer_type})"

    def double(self, field: Field, sql: str) -> str:
        double = f"CAST({sql} AS {self.double_type})"
        if not field.single or field.column.type.bits == 32:
            return double
        single = f"CAST(CAST({sql} AS {self.single_type}) AS {self.double_type})"
        return f"CASE WHEN ABS({sql}) BETWEEN 1.2e-38 AND 3.4028235e38 THEN {single} ELSE {double} END"

    def float_text(self, kind: ColumnType, sql: str, shortest: str) -> str:
        """A whole double is spelt as an integer is, where engines would turn to an exponent."""
        whole = f"{sql} = 0" if kind.bits == 32 else f"ABS({sql}) < 9.2e18 AND {sql} = FLOOR({sql})"
        digits = self.as_text(f"CAST({sql} AS {self.integer_type})")
        return f"CASE WHEN {whole} THEN {digits} ELSE {shortest} END"

    def compare(self, field: Field, operator: str, bound: int) -> str:
        """`>` or `<=` on the field's whole value, written so that an index on the column can serve it."""
        column, family = self.quote(field.column.name), field.column.type.family
        if field.form is Form.INTEGER and family is Family.INTEGER:
            return f"{column} {operator} {bound}"
        if is_stored_time(field) and self.has_instant(field.column.type, bound):
            return f"{column} {operator} {self.instant(field, bound)}"
        return f"{self.value(replace(field, unit=1))} {operator} {bound}"

    @abstractmethod
    def has_instant(self, kind: ColumnType, ticks: int) -> bool:
        """Whether `instant` is exact here. The two ends stand for infinity too."""

    @abstractmethod
    def instant(self, field: Field, ticks: int) -> str:
        """A literal to hold against the field's column. Sessions run in UTC."""

    def native_hash(self, buckets: Buckets) -> RowHash:
        """The engine's own hash. Only a dialect whose tables have a `hash_family` needs it."""
        raise NotImplementedError

    def for_each_range(self, select: str, ranges: Sequence[tuple[int, int]]) -> str:
        """Runs the select for each (cw_low, cw_high). Only a reader that names indexed columns needs it."""
        raise NotImplementedError

    @abstractmethod
    def spell(self, field: Field, sql: str) -> str:
        """`sql` in the field's form, as a 64-bit integer or as text. `unit` is applied by the caller."""

    @abstractmethod
    def xor(self, left: str, right: str) -> str: ...

    @abstractmethod
    def text_hash(self, text: str) -> str:
        """The first 56 bits of the MD5 of the text in UTF-8, as a 64-bit integer."""

    @abstractmethod
    def among(self, number: str, numbers: Collection[int]) -> str: ...

    @abstractmethod
    def has_key(self, key: Sequence[Field], keys: Sequence[Key]) -> str:
        """True for rows with one of these keys. It may be true for more: the caller looks again."""
