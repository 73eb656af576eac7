"""T-SQL, for SQL Server from 2016, Azure SQL, Fabric Warehouse and the SQL analytics endpoint."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime

from checks.columns import (
    FIRST_TICK,
    LAST_TICK,
    MICROSECOND,
    MILLISECOND,
    ColumnType,
    Family,
    from_ticks,
    to_ticks,
)
from checks.findings import Key, Unreadable
from checks.tables import Field, Form, Value
from copywatch.engines.sql.dialect import GUID, NUMBER, Dialect, is_stored_time, quoted

_UTF8_COLLATION = "Latin1_General_100_BIN2_UTF8"

_FIRST_DATETIME = to_ticks(datetime(1753, 1, 1, tzinfo=UTC))
_WITHOUT_EQUALITY = ("text", "ntext", "xml", "json")
# Many thousands of constants in one IN exhaust the planner (error 8623).
_LONGEST_LIST = 1_000


class SqlServerDialect(Dialect):
    count_function = "COUNT_BIG"
    keys_per_query = _LONGEST_LIST
    counts_characters = "Latin1_General_100_CI_AS_KS_WS_SC_UTF8"  # Most collations count an emoji as two.

    def quote(self, name: str) -> str:
        return quoted(name, "[]")

    def string(self, text: str) -> str:
        # N'' makes the server convert a varchar column instead of seeking it, so ASCII goes without.
        prefix = "" if text.isascii() else "N"
        # In a literal, a backslash and the line break after it would both be dropped.
        pieces = re.split(r"(?<=\\)(?=[\r\n])|(\0)", text.replace("'", "''"))
        return " + ".join(
            "CHAR(0)" if piece == "\0" else f"{prefix}'{piece}'" for piece in pieces if piece is not None
        )

    def integer(self, number: int) -> str:
        # A bare literal past 32 bits is numeric, and dividing by that keeps the fraction.
        return str(number) if abs(number) < 2**31 else f"CAST({number} AS BIGINT)"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} / {self.integer(divisor)})"

    def number_in(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, 9))"

    def limit(self, select: str, rows: int) -> str:
        return f"SELECT TOP ({rows}) {select.removeprefix('SELECT ')}"

    def fence(self, select: str) -> str:
        # The planner copies an expression to each of its uses, but not across a TOP.
        return self.limit(select, 10**18) if "HASHBYTES(" in select else select

    def left(self, text: str, characters: int) -> str:
        return f"LEFT({text} COLLATE {self.counts_characters}, {characters})"

    def record(self, texts: Sequence[str]) -> str:
        return self._concat([f"ISNULL('v' + {text}, 'n')" for text in texts])

    def _concat(self, texts: Sequence[str]) -> str:
        # CONCAT takes 254 arguments, and cuts at 8,000 bytes unless one of them is MAX.
        if len(texts) > 100:
            texts = [self._concat(texts[start : start + 100]) for start in range(0, len(texts), 100)]
        return f"CONCAT(CAST('' AS VARCHAR(MAX)), {', CHAR(31), '.join(texts)})"

    def or_else(self, number: str, stand_in: int) -> str:
        # COALESCE computes its argument twice.
        return f"ISNULL({number}, {stand_in})"

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS VARCHAR(50))"

    def in_utf8(self, field: Field, text: str) -> str:
        # The other forms are ASCII, which spares them a collation that came with SQL Server 2019.
        return f"CAST({text} COLLATE {_UTF8_COLLATION} AS VARCHAR(MAX))" if field.form is Form.TEXT else text

    def exact(self, field: Field) -> str:
        # Even a binary collation ignores trailing spaces.
        value = self.value(field)
        return f"CAST({value} AS VARBINARY(MAX))" if field.form is Form.TEXT else value

    def length(self, text: str, in_bytes: bool = False) -> str:
        utf8 = f"CAST({text} COLLATE {_UTF8_COLLATION} AS VARCHAR(MAX))"
        return f"DATALENGTH({utf8})" if in_bytes else f"LEN({text})"

    def cut(self, number: str, places: int) -> str:
        return f"ROUND({number}, {places}, 1)"

    def spells_time(self, text: str, form: Form) -> str:
        # A blank would be read as midnight, in 1900.
        kind = "TIME" if form is Form.TIME else "DATETIMEOFFSET"
        return f"{text} <> '' AND TRY_CAST({text} AS {kind}) IS NOT NULL"

    def xor(self, left: str, right: str) -> str:
        return f"({left} ^ {right})"

    def text_hash(self, text: str) -> str:
        return f"CAST(SUBSTRING(HASHBYTES('MD5', {text}), 1, 7) AS BIGINT)"

    def among(self, number: str, numbers: Collection[int]) -> str:
        if len(numbers) <= _LONGEST_LIST:
            return f"{number} IN ({', '.join(map(self.integer, numbers)) or 'NULL'})"
        rows = ", ".join(f"({self.integer(each)})" for each in numbers)
        return f"{number} IN (SELECT cw_one FROM (VALUES {rows}) AS cw_list (cw_one))"

    def has_key(self, key: Sequence[Field], keys: Sequence[Key]) -> str:
        *leading, (last_column, last_literal) = map(self._seek, key)
        ends: dict[Key, list[str]] = defaultdict(list)
        for each in keys:
            ends[each[:-1]].append(last_literal(each[-1]))
        groups = []
        for start, literals in ends.items():
            tests = [f"{sql} = {literal(part)}" for (sql, literal), part in zip(leading, start, strict=True)]
            groups.append(" AND ".join([*tests, f"{last_column} IN ({', '.join(literals)})"]))
        return f"({' OR '.join(groups)})"

    def compare(self, field: Field, operator: str, bound: int) -> str:
        kind = field.column.type
        if (
            field.form is Form.INTEGER
            and bound >= 0
            and (kind.family is Family.ROWVERSION or kind.name == "binary(8)")
        ):
            return f"{self.quote(field.column.name)} {operator} 0x{bound:016X}"
        return super().compare(field, operator, bound)

    def has_instant(self, kind: ColumnType, ticks: int) -> bool:
        return (_FIRST_DATETIME if kind.uneven else FIRST_TICK) <= ticks < LAST_TICK + MICROSECOND

    def instant(self, field: Field, ticks: int) -> str:
        """The latest time that the column can hold and that is not spelt later than `ticks`."""
        kind = field.column.type
        at = from_ticks(ticks).replace(tzinfo=None)
        if kind.uneven:
            # Held against any other type, .003 counts as .0033333. The T keeps SET LANGUAGE out of it.
            last_digit = ticks // MILLISECOND % 10
            step = max(digit for digit in (0, 3, 7) if digit <= last_digit)
            return f"CAST('{at.isoformat(timespec='milliseconds')[:-1]}{step}' AS DATETIME)"
        text, digits = at.isoformat(timespec="microseconds"), 6
        if kind.unit == 1 and ticks % MICROSECOND:
            text, digits = f"{text}{ticks % MICROSECOND}", 7
        if kind.zoned:
            return f"CAST('{text}+00:00' AS DATETIMEOFFSET({digits}))"
        return f"CAST('{text}' AS DATETIME2({digits}))"

    def spell(self, field: Field, sql: str) -> str:
        kind = field.column.type
        if kind.name.endswith("money"):
            # As text, money has two digits of its four.
            sql = f"CAST({sql} AS DECIMAL(19, 4))"
        match field.form:
            case Form.INTEGER if kind.family is Family.TEXT:
                return self.integer_in(sql)
            case Form.INTEGER:
                return f"CAST({sql} AS BIGINT)"
            case Form.INSTANT:
                return self._ticks(field, sql)
            case Form.TIME:
                return f"(DATEDIFF_BIG(nanosecond, CAST('00:00:00' AS TIME), CAST({sql} AS TIME)) / 100)"
            case Form.MILLIONTHS:
                return self.millionths(kind, sql)
            case Form.FLOAT:
                double = self.double(field, sql)
                return f"CASE WHEN {double} = 0 THEN 0 ELSE CAST(CAST({double} AS BINARY(8)) AS BIGINT) END"
            case Form.NUMBER:
                return self._number(kind, sql)
        return self._text(field, sql)

    def _text(self, field: Field, sql: str) -> str:
        family = field.column.type.family
        if family in (Family.BINARY, Family.ROWVERSION):
            return f"LOWER(CONVERT(VARCHAR(MAX), CAST({sql} AS VARBINARY(MAX)), 2))"
        if family is Family.GUID:
            return f"LOWER({self.as_text(sql)})"
        if field.form is Form.GUID:
            return f"LOWER(RTRIM(CAST({sql} AS VARCHAR(MAX))))"
        text = f"CAST({sql} AS NVARCHAR(MAX))"
        return f"RTRIM({text})" if field.trimmed else text

    def _number(self, kind: ColumnType, sql: str) -> str:
        if kind.family is Family.FLOAT:
            # CAST keeps six digits. R keeps as many as it takes to read the number back.
            shortest = self.as_text(f"FORMAT({sql}, 'R', 'en-US')")
            return self.float_text(kind, sql, f"LOWER({shortest})")
        if kind.family is Family.TEXT:
            return self.shortest_number(f"RTRIM(CAST({sql} AS VARCHAR(MAX)))")
        return _without_trailing_zeros(self.as_text(sql)) if kind.scale else self.as_text(sql)

    def shortest_number(self, text: str) -> str:
        # With no regular expressions, the cast to a decimal is what drops leading zeros.
        as_decimal = f"TRY_CAST({text} AS DECIMAL(38, 18))"
        starts = " OR ".join(f"{text} LIKE '{start}%'" for start in ("0", "-0", ".", "-."))
        padded = f"({starts}) AND {text} NOT LIKE '%.{'_' * 19}%' AND {as_decimal} IS NOT NULL"
        return (
            f"CASE WHEN {padded} THEN {_without_trailing_zeros(self.as_text(as_decimal))} "
            f"WHEN {text} LIKE '%.%' AND LOWER({text}) NOT LIKE '%e%' THEN {_without_trailing_zeros(text)} "
            f"ELSE {text} END"
        )

    def _ticks(self, field: Field, sql: str) -> str:
        kind, clock = field.column.type, sql
        zoned = kind.zoned or kind.family is Family.TEXT
        if kind.family is Family.TEXT:
            clock = f"CAST({sql} AS DATETIMEOFFSET)"
        elif kind.uneven or (kind.unit > MILLISECOND and not kind.zoned):
            # Rounds a datetime's 300ths of a second to the milliseconds that a copy of it holds.
            clock = f"CAST({sql} AS DATETIME2(3))"
        if field.zone:
            # In the calendar's first and last day, the shift could overflow.
            shifted = f"{clock} AT TIME ZONE {self.string(_windows_zone(field.zone))}"
            clock = f"CASE WHEN {clock} BETWEEN '0001-01-02' AND '9999-12-31' THEN {shifted} ELSE {clock} END"
        if zoned != bool(field.zone):
            clock = f"SWITCHOFFSET({clock}, '+00:00')"
        if zoned or field.zone:
            clock = f"CAST({clock} AS DATETIME2)"
        # In nanoseconds the difference overflows after 292 years, so the seventh digit is added apart.
        ticks = f"DATEDIFF_BIG(microsecond, CAST('1970-01-01' AS DATETIME2(6)), {clock}) * 10"
        if kind.family is Family.TIMESTAMP and kind.unit == 1:
            return f"({ticks} + DATEPART(nanosecond, {sql}) % 1000 / 100)"
        return f"({ticks})"

    def _seek(self, field: Field) -> tuple[str, Callable[[Value], str]]:
        """What to match a key's part with, and its literal: the bare column, where that misses no row."""
        column, kind, form = self.quote(field.column.name), field.column.type, field.form
        if form in (Form.INTEGER, Form.NUMBER) and kind.family in (Family.INTEGER, Family.DECIMAL):
            return column, _number_literal
        if form is Form.GUID and kind.family is Family.GUID:
            return column, lambda value: f"'{value}'" if GUID.fullmatch(str(value)) else "NULL"
        if is_stored_time(field) and field.unit <= kind.unit:
            return column, lambda value: self._time_literal(field, int(value or 0))
        if form is Form.TEXT and kind.family is Family.TEXT and kind.name not in _WITHOUT_EQUALITY:
            return column, lambda value: self.string(str(value))
        return self.value(field), str if form.is_integer else lambda value: self.string(str(value))

    def _time_literal(self, field: Field, ticks: int) -> str:
        return self.instant(field, ticks) if self.has_instant(field.column.type, ticks) else "NULL"


class WarehouseDialect(SqlServerDialect):
    def fence(self, select: str) -> str:
        """A TOP would gather every row on one node."""
        return select


def _without_trailing_zeros(text: str) -> str:
    for last in "0.":
        text = f"REPLACE(RTRIM(REPLACE({text}, '{last}', ' ')), ' ', '{last}')"
    return text


def _number_literal(value: Value) -> str:
    text = str(value)
    digits = len(text.lstrip("-0").replace(".", ""))
    return text if NUMBER.fullmatch(text) and digits <= 38 else "NULL"


def _windows_zone(zone: str) -> str:
    from tzlocal.windows_tz import tz_win

    if zone not in tz_win:
        raise Unreadable(
            f"SQL Server has no name for the time zone {zone}.",
            "Set the connection's `timezone` to a large city with the same clock, such as Europe/Berlin.",
        )
    return tz_win[zone]
