"""DuckDB's SQL. Delta tables are queried in it too."""

import json
from collections.abc import Collection, Sequence

from checks.columns import FIRST_TICK, LAST_TICK, ColumnType, Family
from checks.findings import Key
from checks.tables import Field, Form, Value
from copywatch.engines.sql.postgres_like import PostgresLikeDialect


class DuckDbDialect(PostgresLikeDialect):
    most_ranges = 8  # It has no index to seek with, only blocks to skip.

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} // {divisor})"

    def length(self, text: str, in_bytes: bool = False) -> str:
        return f"octet_length(encode({text}))" if in_bytes else f"length({text})"

    def number_in(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, 9))"

    def spells_time(self, text: str, form: Form) -> str:
        return f"TRY(CAST({text} AS {'TIME' if form is Form.TIME else 'TIMESTAMPTZ'})) IS NOT NULL"

    def xor(self, left: str, right: str) -> str:
        return f"xor({left}, {right})"

    def text_hash(self, text: str) -> str:
        return f"CAST('0x' || substr(md5({text}), 1, 14) AS BIGINT)"

    def among(self, number: str, numbers: Collection[int]) -> str:
        return f"{number} IN (SELECT {self._unnested(list(numbers), 'BIGINT')})"

    def has_key(self, key: Sequence[Field], keys: Sequence[Key]) -> str:
        lists = (
            self._unnested(values, "BIGINT" if field.form.is_integer else "VARCHAR")
            for field, values in zip(key, zip(*keys, strict=True), strict=True)
        )
        return f"({', '.join(map(self.value, key))}) IN (SELECT {', '.join(lists)})"

    def spell(self, field: Field, sql: str) -> str:
        text = self.as_text(sql)
        match field.form:
            case Form.INTEGER:
                return self._integer(field.column.type.family, sql)
            case Form.INSTANT:
                return self._ticks(field, sql)
            case Form.TIME:
                return f"(epoch_us(DATE '1970-01-01' + CAST({sql} AS TIME)) * 10)"
            case Form.MILLIONTHS:
                return self.millionths(field.column.type, sql)
            case Form.FLOAT:
                double = self.double(field, sql)
                bits = f"CAST(CAST({double} AS BIT) AS BIGINT)"
                return f"CASE WHEN isnan({double}) THEN -1 WHEN {double} = 0 THEN 0 ELSE {bits} END"
            case Form.NUMBER:
                return self._number(field.column.type, sql)
            case Form.GUID:
                return f"lower(rtrim({text}))"
            case Form.BINARY:
                return f"lower(hex({sql}))"
        return f"rtrim({text}, ' ')" if field.trimmed else text

    def is_exact_number(self, kind: ColumnType) -> bool:
        """Whether it is stored as a number, whose text has a digit before the point and no spare one."""
        has_units = kind.family is Family.DECIMAL and min(kind.precision or 0, 38) > (kind.scale or 0)
        return has_units or kind.family is Family.INTEGER

    def _unnested(self, values: Sequence[Value], kind: str) -> str:
        # One JSON literal parses far faster than a long list of literals.
        return f"unnest(from_json({self.string(json.dumps(values))}, '[\"{kind}\"]'))"

    def _number(self, kind: ColumnType, sql: str) -> str:
        if self.is_exact_number(kind):  # Spared the regular expressions, which cost more than the MD5.
            text = self.as_text(sql)
            return f"CASE WHEN {text} LIKE '%.%0' THEN rtrim(rtrim({text}, '0'), '.') ELSE {text} END"
        trimmed = self.shortest_number(f"rtrim({self.as_text(sql)}, ' ')")
        return self.float_text(kind, sql, trimmed) if kind.family is Family.FLOAT else trimmed

    def _integer(self, family: Family, sql: str) -> str:
        if family is Family.BINARY:
            return f"CAST('0x' || hex({sql}) AS BIGINT)"
        return self.integer_in(sql) if family is Family.TEXT else f"CAST({sql} AS BIGINT)"

    def _ticks(self, field: Field, sql: str) -> str:
        kind = field.column.type
        if kind.family is Family.TIMESTAMP and kind.unit == 1:
            ticks = f"((epoch_ns({sql}) - (epoch_ns({sql}) % 100 + 100) % 100) // 100)"
            ends = f"WHEN {sql} = 'infinity' THEN {LAST_TICK} WHEN {sql} = '-infinity' THEN {FIRST_TICK}"
            return f"CASE WHEN isfinite({sql}) THEN {ticks} {ends} END"
        sql = f"CAST({sql} AS {'TIMESTAMPTZ' if kind.zoned or kind.family is Family.TEXT else 'TIMESTAMP'})"
        if field.zone:
            sql = f"timezone({self.string(field.zone)}, {sql})"
        first, last = "'0001-01-01'", "'9999-12-31 23:59:59.999999'"
        ends = f"WHEN {sql} > {last} THEN {LAST_TICK} WHEN {sql} < {first} THEN {FIRST_TICK}"
        return f"CASE WHEN {sql} BETWEEN {first} AND {last} THEN epoch_us({sql}) * 10 {ends} END"
