"""The SQL that hashes a row. The portable hash gives the same number in every engine."""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import count

from checks.tables import Buckets, Digest, Field, Form, Place
from copywatch.engines.sql.dialect import Dialect, Read, RowHash

_BELOW_2_TO_62 = 4_611_686_018_427_387_847
_SUM_MODULUS = 2_147_483_629
_TERMS = 4  # Each is below 2^60, so a sum of this many stays below 2^62.


class PortableHash:
    """Arithmetic in signed 64-bit integers: no step can overflow, and `%` keeps the sign everywhere."""

    def __init__(self, dialect: Dialect, seed: int) -> None:
        self._dialect = dialect
        # With a fixed modulus, values that differ by just that much would collide on every pass.
        self._prime = _prime_below(2**31 - 1_000 - seed % 1_000_000)
        self._multiplier = 2**30 + (seed * 2_654_435_761 + 509_716_265) % 2**29
        # Stands for NULL, and parts a row from its negative, which ABS would otherwise hash alike.
        self._offset = self._multiplier * self._multiplier % self._prime // 2 + 1

    def key_number(self, key: Sequence[Read]) -> str:
        numbers = [self._dialect.or_else(self._number(field, sql), self._offset) for field, sql in key]
        return reduce(self._joined, numbers) if numbers else "0"

    def column(self, field: Field) -> str:
        """What stands for the field's column in the table. A digest or a place is computed."""
        dialect = self._dialect
        if not isinstance(field, Digest | Place):
            return dialect.quote(field.column.name)
        reads = [(part, dialect.quote(part.column.name)) for part in field.of]
        if isinstance(field, Place):
            return f"ABS({self.key_number(reads)} % {self._prime} * {self._multiplier} % {self._prime})"
        # To add a time costs less than to spell it, and as one term of a sum it still tells rows apart.
        time = next((read for read in reads if read[0].form is Form.INSTANT and len(reads) > 1), None)
        texts = [self._text(*read) for read in reads if read is not time]
        digest, bound = dialect.text_hash(dialect.record(texts)), dialect.integer(_BELOW_2_TO_62)
        return f"({digest} + COALESCE({dialect.value(*time)} % {bound}, {bound}))" if time else digest

    def linear(self, key_number: str, watermark: Read | None, values: Sequence[Read]) -> str:
        number = key_number
        if values:
            number = f"({number} % {self._prime} * {self._multiplier} + {self._weighted(values)})"
        stamp = self._dialect.or_else(self._dialect.value(*watermark), self._offset) if watermark else "0"
        if not watermark or watermark[0].form is not Form.INSTANT:
            stamp = f"{stamp} % {self._dialect.integer(_BELOW_2_TO_62)} + {self._offset}"
        return f"ABS(({number} % {self._prime} * {self._multiplier} + {stamp}) % {self._prime})"

    def mixed(self, linear: str) -> str:
        """A sum of linear or squared hashes cancels for keys such as k+{1,5,6} and k+{2,3,7}."""
        first, again = self._dialect.reused(linear)
        folded = self._dialect.xor(again, self._dialect.divide(again, 32_768))
        return f"({first} * {folded} % {_SUM_MODULUS})"

    def _weighted(self, values: Sequence[Read]) -> str:
        """A sum with a weight for each number and time, and one for the MD5 of all the rest."""
        dialect = self._dialect
        numbers = [
            dialect.or_else(dialect.value(*read), self._offset) for read in values if read[0].form.is_integer
        ]
        if texts := [self._text(*read) for read in values if not read[0].form.is_integer]:
            numbers.append(dialect.text_hash(dialect.record(texts)))
        weights = (2**28 + pow(self._multiplier, n, self._prime) % 2**28 for n in count(3))
        terms = [f"{number} % {self._prime} * {next(weights)}" for number in numbers]
        while len(terms) > _TERMS:
            terms = [
                f"({' + '.join(terms[at : at + _TERMS])}) % {self._prime}"
                for at in range(0, len(terms), _TERMS)
            ]
        return " + ".join(terms)

    def _joined(self, left: str, right: str) -> str:
        bound = self._dialect.integer(_BELOW_2_TO_62)
        return f"({left} % {self._prime} * {self._multiplier} + {right} % {bound})"

    def _number(self, field: Field, sql: str) -> str:
        if field.form.is_integer:
            return self._dialect.value(field, sql)
        return self._dialect.text_hash(self._text(field, sql))

    def _text(self, field: Field, sql: str) -> str:
        value = self._dialect.value(field, sql)
        return self._dialect.as_text(value) if field.form.is_integer else self._dialect.in_utf8(field, value)


def hash_for(dialect: Dialect, buckets: Buckets) -> RowHash:
    return dialect.native_hash(buckets) if buckets.native else PortableHash(dialect, buckets.seed)


@cache
def _prime_below(limit: int) -> int:
    return next(n for n in range(limit | 1, 0, -2) if all(pow(base, n - 1, n) == 1 for base in (2, 3, 5, 7)))
