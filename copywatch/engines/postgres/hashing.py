"""PostgreSQL's own 64-bit hashes, for a copy from one of its databases to another."""

from collections.abc import Sequence
from functools import reduce

from checks.columns import Family
from checks.tables import Field, Form
from copywatch.engines.sql.dialect import Dialect, Read


class NativeHash:
    """Each column is hashed with a seed of its own."""

    def __init__(self, dialect: Dialect, seed: int, width: int | None) -> None:
        self._dialect = dialect
        self._seed = seed % 2**31
        self._is_wide = (width or 0) > 2**16

    def key_number(self, key: Sequence[Read]) -> str:
        parts = [
            f"COALESCE({self._column(field, sql, str(self._seed + place), whole=True)}, {place + 1})"
            for place, (field, sql) in enumerate(key)
        ]
        return reduce(self._dialect.xor, parts)

    def linear(self, key_number: str, watermark: Read | None, values: Sequence[Read]) -> str:
        parts = [
            f"COALESCE({self._column(field, sql, str(self._seed + place))}, {place})"
            for place, (field, sql) in enumerate([*values, *([watermark] if watermark else [])], 1)
        ]
        seed = reduce(self._dialect.xor, parts) if parts else str(self._seed)
        if self._is_wide:
            # hashint8 folds a key's halves into one, so far-apart keys of one range could collide.
            seed = self._dialect.xor(seed, f"({key_number} >> 32)")
        # The high half is less mixed: its sums for keys k+{1,4} and k+{2,3} agree once in 40,000 times.
        return f"(hashint8extended({key_number}, {seed}) & {2**31 - 1})"

    def mixed(self, linear: str) -> str:
        return linear

    def _column(self, field: Field, sql: str, seed: str, whole: bool = False) -> str:
        kind = field.column.type
        if kind.family is Family.GUID:
            return f"uuid_hash_extended({sql}, {seed})"
        if kind.family in (Family.TIMESTAMP, Family.DATE) and not whole:
            # An offset, unlike a zone's name, needs no look-up for each row.
            plain = f"{sql} AT TIME ZONE INTERVAL '0'" if kind.zoned else f"{sql}::timestamp"
            # The hash folds a time's halves into one, so two that are 2^32 + 1 microseconds apart
            # could collide on every pass. Their seconds tell them apart.
            seconds = f"tsrange_subdiff({plain}, 'epoch')::bigint"
            return f"timestamp_hash_extended({plain}, {self._dialect.xor(seed, seconds)})"
        if kind.family is Family.FLOAT:
            return f"hashfloat8extended({sql}::float8, {seed})"
        if kind.family is Family.DECIMAL and kind.precision and field.form is Form.NUMBER:
            # Twice as fast as its text. It ignores the sign, and only XORs the exponent in at the end, where
            # two columns' could cancel. Without a precision a column could hold infinity, which is as NaN.
            signed = self._dialect.xor(seed, f"({sql}::numeric < 0)::int")
            return f"hashint8extended(hash_numeric_extended({sql}::numeric, {signed}), {seed})"
        value = self._dialect.value(field, sql)
        if not field.form.is_integer:
            return f'hashtextextended({value} COLLATE "C", {seed})'
        if (kind.bits or 64) > 32:
            # hashint8 folds its two halves into one, so 1 and 2^32 would collide, and -1 and 2^32 - 1.
            seed = self._dialect.xor(seed, f"({value} >> 32)")
        return f"hashint8extended({value}, {seed})"
