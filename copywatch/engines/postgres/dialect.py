"""PostgreSQL's SQL, from version 14."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from checks.columns import ColumnType, Family, from_ticks
from checks.findings import Key
from checks.tables import Buckets, Field, Form, Value
from copywatch.engines.postgres.hashing import NativeHash
from copywatch.engines.sql.dialect import GUID, NUMBER, is_stored_time
from copywatch.engines.sql.postgres_like import PostgresLikeDialect

# Before version 16 nothing tries a cast, so these say which text it will take.
_CLOCK = r"(([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?|24:00:00)"
_DAY = (
    r"(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
_COMPACT_DAY = re.sub(r"(?<=[)}2])-(?=[(23]|02)", "", _DAY)
_INSTANT = rf"(-?infinity|{_COMPACT_DAY}|{_DAY}([ T]{_CLOCK}( ?(Z|UTC|[+-](0\d|1[0-5])(:?[0-5]\d)?))?)?)"


class PostgresDialect(PostgresLikeDialect):
    most_ranges = 64  # Its JIT compiler takes seconds over hundreds of ORs.

    def __init__(self, encoding: str | None = None) -> None:
        """`encoding` is the database's."""
        self._is_utf8 = encoding == "UTF8"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} / {self.integer(divisor)})"

    def fence(self, select: str) -> str:
        # Unquoted, the 0 needs a cast, and the planner then rules out parallel workers.
        return f"{select} OFFSET '0'"

    def addend(self, number: str) -> str:
        # A sum of bigint is kept as numeric, which is slower.
        return f"({number})::int"

    def length(self, text: str, in_bytes: bool = False) -> str:
        return f"octet_length(convert_to({text}, 'UTF8'))" if in_bytes else f"length({text})"

    def number_in(self, text: str) -> str:
        return f"(CASE WHEN {text} ~ '^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+) *$' THEN {text}::numeric END)"

    def spells_time(self, text: str, form: Form) -> str:
        return f"""{text} COLLATE "C" ~ '^ *{_CLOCK if form is Form.TIME else _INSTANT} *$'"""

    def xor(self, left: str, right: str) -> str:
        return f"({left} # {right})"

    def text_hash(self, text: str) -> str:
        encoded = text if self._is_utf8 else f"convert_to({text}, 'UTF8')"
        return f"('x' || md5({encoded}))::bit(56)::bigint"

    def among(self, number: str, numbers: Collection[int]) -> str:
        return f"{number} = ANY({_bigints(numbers)})"

    def for_each_range(self, select: str, ranges: Sequence[tuple[int, int]]) -> str:
        # The outermost ranges can reach past the ends of bigint.
        lows = _bigints(max(low, -(2**63)) for low, _ in ranges)
        highs = _bigints(min(high, 2**63 - 1) for _, high in ranges)
        return (
            f"SELECT cw_sought.* FROM unnest({lows}, {highs}) AS cw_ranges(cw_low, cw_high), "
            f"LATERAL ({self.fence(select)}) AS cw_sought"
        )

    def spell(self, field: Field, sql: str) -> str:
        family = field.column.type.family
        match field.form:
            case Form.INTEGER:
                return self._integer(family, sql)
            case Form.INSTANT:
                return self._ticks(field, sql)
            case Form.TIME:
                return f"(extract(epoch FROM {sql}::time) * 10000000)::bigint"
            case Form.MILLIONTHS:
                return self.millionths(field.column.type, sql)
            case Form.FLOAT:
                double = f"({self.double(field, sql)} + 0)"
                bits = f"('x' || encode(float8send({double}), 'hex'))::bit(64)::bigint"
                return f"CASE WHEN {double} = 'NaN' THEN -1 ELSE {bits} END"
            case Form.NUMBER:
                return self._number(field.column.type, sql)
            case Form.GUID if family is not Family.GUID:
                return f"lower(rtrim({sql}::text))"
            case Form.BINARY:
                return f"encode({sql}, 'hex')"
        if field.column.type.name == "inet":
            # The cast adds /32 to an address, which no client shows.
            return f"abbrev({sql})"
        return f"rtrim({sql}::text)" if field.trimmed else f"{sql}::text"

    def native_hash(self, buckets: Buckets) -> NativeHash:
        return NativeHash(self, buckets.seed, buckets.width)

    def has_key(self, key: Sequence[Field], keys: Sequence[Key]) -> str:
        columns, arrays = [], []
        for field, values in zip(key, zip(*keys, strict=True), strict=True):
            column, kind, spell = self._seek(field, values)
            columns.append(column)
            arrays.append(f"{self.string('{' + ','.join(map(spell, values)) + '}')}::{kind}[]")
        if len(key) == 1:
            return f"{columns[0]} = ANY({arrays[0]})"
        return f"({', '.join(columns)}) IN (SELECT * FROM unnest({', '.join(arrays)}))"

    def _seek(self, field: Field, values: Sequence[Value]) -> tuple[str, str, Callable[[Value], str]]:
        """What to match a key's part with, its type and its spelling: the bare column, where exact."""
        column, kind, form = self.quote(field.column.name), field.column.type, field.form
        if kind.name == "money":  # It has no operator with any other type.
            column += "::numeric"
        if form is Form.INTEGER and kind.family in (Family.INTEGER, Family.DECIMAL):
            return column, "bigint", str
        if form is Form.GUID and kind.family is Family.GUID:
            return column, "uuid", lambda value: str(value) if GUID.fullmatch(str(value)) else "NULL"
        if form is Form.NUMBER and kind.family in (Family.INTEGER, Family.DECIMAL):
            return column, "numeric", lambda value: str(value) if NUMBER.fullmatch(str(value)) else "NULL"
        if form is Form.TEXT and kind.padded:
            return column, "bpchar", _element
        exact_time = is_stored_time(field) and field.unit <= kind.unit
        if exact_time and all(self.has_instant(kind, int(ticks or 0)) for ticks in values):
            return column, "timestamptz" if kind.zoned else "timestamp", _time_element
        return (
            (self.value(field), "bigint", str) if form.is_integer else (self.value(field), "text", _element)
        )

    def _number(self, kind: ColumnType, sql: str) -> str:
        family = kind.family
        if family is Family.DECIMAL:
            return f"trim_scale({sql}::numeric)::text"
        if family is Family.TEXT:
            return self.shortest_number(f"rtrim({sql}::text)")
        return self.float_text(kind, sql, f"{sql}::text") if family is Family.FLOAT else f"{sql}::text"

    def _integer(self, family: Family, sql: str) -> str:
        if family is Family.BINARY:
            return f"('x' || lpad(encode({sql}, 'hex'), 16, '0'))::bit(64)::bigint"
        if family is Family.BOOLEAN:
            return f"({self.is_true(sql)})::int::bigint"
        return self.integer_in(sql) if family is Family.TEXT else f"{sql}::bigint"

    def _ticks(self, field: Field, sql: str) -> str:
        if field.column.type.family is Family.TEXT:
            # The cast would round a seventh digit, which the other engines drop.
            sql = rf"regexp_replace({sql}::text, '(\.\d{{6}})\d+', '\1')"
        if field.column.type.family is not Family.TIMESTAMP:
            sql = f"{sql}::{'timestamp' if field.column.type.family is Family.DATE else 'timestamptz'}"
        if field.zone:
            sql = f"({sql} AT TIME ZONE {self.string(field.zone)})"
        zoned = (field.column.type.zoned or field.column.type.family is Family.TEXT) and not field.zone
        # The range types' subtraction is far the fastest way to seconds, but as a float it is exact to the
        # microsecond only near 1970. The clamp takes in infinity.
        seconds = f"{'tstzrange' if zoned else 'tsrange'}_subdiff({sql}, 'epoch')"
        clamped = f"least(greatest({sql}, '0001-01-01'), '9999-12-31 23:59:59.999999')"
        return (
            f"CASE WHEN {sql} BETWEEN '1900-01-01' AND '2100-01-01' "
            f"THEN ({seconds} * 1e6::float8)::bigint * 10 "
            f"WHEN {sql} IS NOT NULL THEN (extract(epoch FROM {clamped}) * 10000000)::bigint END"
        )


def _bigints(numbers: Iterable[int]) -> str:
    return f"'{{{','.join(map(str, numbers))}}}'::bigint[]"


def _element(value: Value) -> str:
    text = str(value)
    return "NULL" if "\0" in text else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _time_element(ticks: Value) -> str:
    return from_ticks(int(ticks or 0)).replace(tzinfo=None).isoformat()
