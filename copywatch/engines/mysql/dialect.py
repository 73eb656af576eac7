"""The SQL of MySQL from 8.0.17 and MariaDB from 10.5. It means the same under any `sql_mode` that is kept."""

from collections.abc import Callable, Collection, Sequence

from checks.columns import FIRST_TICK, LAST_TICK, SECOND, ColumnType, Family, from_ticks
from checks.findings import Key
from checks.tables import Field, Form, Value
from copywatch.engines.mysql.zones import offset_at
from copywatch.engines.sql.dialect import NUMBER, Dialect, is_stored_time, quoted

_CLOCK = "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_OFFSET = "[+-][01][0-9](:?[0-5][0-9])?"
_TO_MICROSECONDS = _CLOCK.replace("[0-9]+", "[0-9]{1,6}")  # A cast would round a seventh digit.
# No group is referred to, since the two servers spell that differently.
_SPARE_ZEROS = "^0+(?=[0-9])|(?<=^-)0+(?=[0-9])|[.]0*$"
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.BOOLEAN)


def string(text: str) -> str:
    if "\\" in text or not text.isprintable():
        return f"_utf8mb4 X'{text.encode(errors='replace').hex()}'"
    return "'" + text.replace("'", "''") + "'"


class MySqlDialect(Dialect):
    count_function = "COUNT"
    integer_type, double_type, single_type = "SIGNED", "DOUBLE", "FLOAT"
    keys_per_query = 5_000  # More would outgrow the range optimiser's memory, and take a scan.
    most_ranges = 64

    def __init__(self, collation: str) -> None:
        """The collation tells all texts apart, by trailing spaces too."""
        self._collation = collation

    def quote(self, name: str) -> str:
        return quoted(name, "``")

    def string(self, text: str) -> str:
        return string(text)

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} DIV {divisor})"

    def reused(self, number: str) -> tuple[str, str]:
        # A merged subquery is computed at each use, and the only fence copies the table to disk.
        return f"(@cw_again := {number})", "@cw_again"

    def limit(self, select: str, rows: int) -> str:
        return f"{select} LIMIT {rows}"

    def record(self, texts: Sequence[str]) -> str:
        tagged = (f"COALESCE(CONCAT('v', {text}), 'n')" for text in texts)
        return f"CONCAT_WS({string(chr(31))}, {', '.join(tagged)})"

    def as_text(self, sql: str) -> str:
        return f"(CONVERT({sql} USING utf8mb4) COLLATE {self._collation})"

    def length(self, text: str, in_bytes: bool = False) -> str:
        return f"{'' if in_bytes else 'CHAR_'}LENGTH({text})"

    def number_in(self, text: str) -> str:
        spells = f"{text} REGEXP '^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+) *$'"
        return f"(CASE WHEN {spells} THEN CAST({text} AS DECIMAL(65, 18)) END)"

    def shortest_number(self, text: str) -> str:
        text = f"REGEXP_REPLACE(REGEXP_REPLACE({text}, '^[.]', '0.'), '^-[.]', '-0.')"
        text = f"REGEXP_REPLACE({text}, '{_SPARE_ZEROS}', '')"
        return f"IF({text} REGEXP '[.][0-9]+$', TRIM(TRAILING '0' FROM {text}), {text})"

    def cut(self, number: str, places: int) -> str:
        return f"TRUNCATE({number}, {places})"

    def is_true(self, sql: str) -> str:
        return f"({super().is_true(sql)} OR HEX({sql}) IN ('1', '01'))"  # A bit's text is its byte.

    def spells_time(self, text: str, form: Form) -> str:
        if form is Form.TIME:
            return f"{text} REGEXP '^ *{_CLOCK} *$'"
        shape = f"{text} REGEXP '^ *([0-9]{{8}}|{_DAY}([ T]{_CLOCK}( ?(Z|UTC|{_OFFSET}))?)?) *$'"
        return f"({shape} AND TO_DAYS(LEFT(LTRIM({text}), 10)) IS NOT NULL)"

    def compare(self, field: Field, operator: str, bound: int) -> str:
        if _is_year_or_bits(field.column.type):
            return f"{self.value(field)} {operator} {bound}"
        return super().compare(field, operator, bound)

    def has_instant(self, kind: ColumnType, ticks: int) -> bool:
        # Beyond a TIMESTAMP's range, an index can take a bound for zero.
        return SECOND <= ticks < (2**31 - 1) * SECOND if kind.zoned else FIRST_TICK < ticks < LAST_TICK

    def instant(self, field: Field, ticks: int) -> str:
        return _timestamp(ticks)

    def xor(self, left: str, right: str) -> str:
        return f"CAST({left} ^ {right} AS SIGNED)"

    def text_hash(self, text: str) -> str:
        return f"CAST(CONV(LEFT(MD5({text}), 14), 16, 10) AS SIGNED)"

    def among(self, number: str, numbers: Collection[int]) -> str:
        return f"{number} IN ({', '.join(map(str, numbers))})" if numbers else "FALSE"

    def has_key(self, key: Sequence[Field], keys: Sequence[Key]) -> str:
        columns, literals = [], []
        for field, values in zip(key, zip(*keys, strict=True), strict=True):
            column, spell = self._seek(field, values)
            columns.append(column)
            literals.append(map(spell, values))
        rows = (f"({', '.join(row)})" for row in zip(*literals, strict=True))
        return f"({', '.join(columns)}) IN ({', '.join(rows)})"

    def spell(self, field: Field, sql: str) -> str:
        kind = field.column.type
        match field.form:
            case Form.INTEGER:
                return self._integer(kind, sql)
            case Form.INSTANT | Form.TIME:
                return self._time(field, sql)
            case Form.MILLIONTHS:
                return self.millionths(kind, sql)
            case Form.FLOAT:
                return _bits(self.double(field, sql))
            case Form.NUMBER:
                return self._number(kind, sql)
            case Form.GUID:
                return f"LOWER(RTRIM({self.as_text(sql)}))"
        if field.form is Form.BINARY or kind.family in (Family.BINARY, Family.OTHER):
            return self.as_text(f"LOWER(HEX({sql}))")
        text = self.as_text(f"{sql} + 0" if kind.family in _NUMBERS else sql)
        return f"RTRIM({text})" if field.trimmed else text

    def _seek(self, field: Field, values: Sequence[Value]) -> tuple[str, Callable[[Value], str]]:
        """What to match a key's part with, and its spelling: the bare column, where that misses no row."""
        column, kind, form = self.quote(field.column.name), field.column.type, field.form
        if form in (Form.INTEGER, Form.NUMBER) and kind.family in _NUMBERS and not _is_year_or_bits(kind):
            return column, lambda value: str(value) if NUMBER.fullmatch(str(value)) else "0"
        exact_time = is_stored_time(field) and field.unit <= kind.unit
        if exact_time and all(self.has_instant(kind, int(ticks or 0)) for ticks in values):
            return column, lambda ticks: _timestamp(int(ticks or 0))
        if form.is_integer:
            return self.value(field), str
        is_char = kind.name.startswith(("char", "varchar")) and (kind.padded or not field.trimmed)
        as_stored = field.column.ignores_case or (form is Form.TEXT and not field.folded)
        # The server refuses a literal that the column's character set cannot hold.
        storable = not kind.code_page or all(str(value).isascii() for value in values)
        is_text = form is Form.TEXT or (form is Form.GUID and kind.padded)
        bare = is_text and is_char and as_stored and storable
        return column if bare else self.value(field), lambda value: string(str(value))

    def _integer(self, kind: ColumnType, sql: str) -> str:
        if kind.family is Family.BINARY:
            return f"CAST(CAST(CONV(HEX({sql}), 16, 10) AS UNSIGNED) AS SIGNED)"
        if kind.family is Family.TEXT:
            return self.integer_in(sql)
        return f"CAST({sql}{' + 0' * _is_year_or_bits(kind)} AS SIGNED)"

    def _number(self, kind: ColumnType, sql: str) -> str:
        if kind.family is Family.TEXT:
            return self.shortest_number(f"RTRIM({self.as_text(sql)})")
        if kind.family is Family.FLOAT:
            return self.float_text(kind, sql, self.shortest_number(self.as_text(sql)))
        text = self.as_text(f"{sql} + 0")  # Without ZEROFILL's zeros.
        return f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))" if kind.scale else text

    def _time(self, field: Field, sql: str) -> str:
        if field.column.type.family is Family.TEXT:
            text = self.as_text(sql)
            # A failed cast is only a warning here, and an overflow an error.
            refusal = f"WHEN {sql} IS NOT NULL THEN {2**63 - 1} + CAST(1 + LENGTH({sql}) AS SIGNED)"
            spells = self.spells_time(text, field.form)
            ticks = f"CASE WHEN {spells} THEN {ticks_in(text, field.form)} {refusal} END"
        elif field.form is Form.TIME:
            ticks = _time_ticks(sql)
        else:
            # A zero date is read as Fabric's connector converts it: the first day of the year 1.
            ticks = (
                f"COALESCE(GREATEST({_ticks(sql)}, {FIRST_TICK}), IF({sql} IS NOT NULL, {FIRST_TICK}, NULL))"
            )
        if not field.zone:
            return ticks
        seconds = f"({ticks} + {-FIRST_TICK}) DIV {SECOND} - {-FIRST_TICK // SECOND}"
        return f"({ticks} + {offset_at(seconds, field.zone)} * {SECOND})"


def _is_year_or_bits(kind: ColumnType) -> bool:
    """Held against a year, 26 means 2026, and against bits a negative number is a large one."""
    return kind.name.startswith(("year", "bit"))


def _timestamp(ticks: int) -> str:
    return f"TIMESTAMP '{from_ticks(ticks).replace(tzinfo=None).isoformat(' ')}'"


def _ticks(time: str) -> str:
    return f"TIMESTAMPDIFF(MICROSECOND, {_timestamp(0)}, {time}) * 10"


def _time_ticks(time: str) -> str:
    """A TIME may be negative, or longer than a day."""
    return f"({_ticks(f'ADDTIME({_timestamp(0)}, {time})')})"


def ticks_in(text: str, form: Form) -> str:
    if form is Form.TIME:
        return _time_ticks(f"CAST(REGEXP_SUBSTR({text}, '{_TO_MICROSECONDS}') AS TIME(6))")
    clock = f"CAST(REGEXP_SUBSTR({text}, '[0-9]{{8}}|{_DAY}([ T]{_TO_MICROSECONDS})?') AS DATETIME(6))"
    offset = f"REPLACE(REGEXP_SUBSTR(SUBSTRING(TRIM({text}), 11), '{_OFFSET}$'), ':', '')"
    hhmm = f"CAST(RPAD(COALESCE({offset}, ''), 5, '0') AS SIGNED)"
    return f"({_ticks(clock)} - ({hhmm} DIV 100 * 60 + {hhmm} % 100) * {60 * SECOND})"


def _bits(double: str) -> str:
    """No function gives a double's bits. Scaling by a power of two is exact, and the nearest one is sure."""
    power = f"LEAST(GREATEST(ROUND(LOG2(ABS({double}))), -1022), 1023)"
    rest = f"(ABS({double}) / POW(2, {power}) - 1)"
    fraction = f"CAST({rest} * IF({rest} < 0 AND {power} > -1022, {2**53}, {2**52}) AS SIGNED)"
    magnitude = f"(CAST({power} AS SIGNED) + 1023) * {2**52} + {fraction}"
    return f"IF({double} = 0, 0, {magnitude} + IF({double} < 0, {-(2**63) + 1} - 1, 0))"
