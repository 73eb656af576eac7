"""DuckDB's statements over a spool, each with a note of which rows it needs and how new they must be."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Self

from checks.columns import DAY, FIRST_TICK, LAST_TICK, Column, ColumnType, Family
from checks.findings import Key
from checks.tables import Beyond, Buckets, Condition, Field, Form, Measure, Value, View
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.sql.dialect import NUMBER, is_stored_time
from copywatch.engines.sql.queries import Queries
from copywatch.engines.streamed.arrays import is_kept_as_digits
from copywatch.engines.streamed.feed import Among

RELATION = "cw_spool"
# Beyond these lie infinity, and the stand-ins for values that are no time.
_FIRST_TIME, _LAST_TIME = FIRST_TICK + 366 * DAY, LAST_TICK - 2 * DAY


class Age(Enum):
    SURVEY = auto()  # As of the comparison's one read, which this makes if there has been none.
    ANY = auto()
    NOW = auto()


@dataclass(frozen=True)
class Need:
    age: Age = Age.SURVEY
    where: tuple[Condition, ...] = ()
    among: Among | None = None
    limit: int | None = None  # Any rows that match will do, and this many are enough.
    measures: tuple[Measure, ...] = ()
    unless_sought: Age | None = None  # What will do where the server would have to send every row.


class Statement(str):
    """Still text, so that it passes through the sessions that time a table's reads."""

    need: Need

    def __new__(cls, sql: str, need: Need) -> Self:
        statement = super().__new__(cls, sql)
        statement.need = need
        return statement


class SpoolDialect(DuckDbDialect):
    """Columns go by their place, since DuckDB would take `a` and `A` for one."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._stored = {column.name: f"cw_c{place}" for place, column in enumerate(columns)}

    def stored(self, name: str) -> str:
        return self._stored[name]

    def quote(self, name: str) -> str:
        return f'"{self._stored[name]}"'

    def columns_in(self, sql: str) -> tuple[Column, ...]:
        named = set(re.findall(r'"(cw_c\d+)"', sql))
        return tuple(column for column in self._columns if self._stored[column.name] in named)

    def value(self, field: Field, sql: str | None = None) -> str:
        if field.form.is_integer and is_kept_as_digits(field.column.type):
            sql = f"TRY_CAST({sql or self.quote(field.column.name)} AS DECIMAL(38, 18))"
        return super().value(field, sql)

    def is_exact_number(self, kind: ColumnType) -> bool:
        return super().is_exact_number(kind) and not is_kept_as_digits(kind)

    def spell(self, field: Field, sql: str) -> str:
        kind = field.column.type
        if kind.family is Family.FLOAT and kind.bits == 32:  # Drivers give its shortest digits, as a double.
            sql = f"TRY_CAST({sql} AS REAL)"
        elif kind.family is Family.DATE and field.form is Form.TEXT:
            sql = f"CAST({sql} AS DATE)"
        return super().spell(field, sql)


class SpoolQueries(Queries):
    def __init__(self, columns: Sequence[Column], unique_keys: Sequence[tuple[str, ...]]) -> None:
        self.dialect = SpoolDialect(columns)
        self._leading = {key[0] for key in unique_keys}
        super().__init__(self.dialect, RELATION, None)

    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> str:
        of_fit = all(any(isinstance(test, Beyond) for test in each.where) for each in measures)
        need = Need(Age.ANY if of_fit else Age.NOW, tuple(where), measures=tuple(measures))
        return Statement(super().measure(measures, where), need)

    def count_up_to(self, most: int, where: Sequence[Condition]) -> str:
        if where:
            return self.measure([Measure("count")], where)
        need = Need(Age.ANY, limit=most, measures=(Measure("count"),))
        return Statement(super().count_up_to(most, where), need)

    def any_row(self, columns: Sequence[str], where: Sequence[Condition] = ()) -> str:
        return Statement(super().any_row(columns, where), Need(Age.ANY, tuple(where), limit=1))

    def digests(self, view: View, buckets: Buckets, only: Collection[int] | None) -> str:
        return Statement(super().digests(view, buckets, only), Need(where=view.where))

    def rows(self, view: View, buckets: Buckets, only: Collection[int] | None, limit: int | None) -> str:
        need = Need(Age.ANY, view.where, limit=limit if only is None else None)
        return Statement(super().rows(view, buckets, only, limit), need)

    def lookup(self, view: View, buckets: Buckets, keys: Sequence[Key]) -> str:
        """Suspects are read from the server again, or a row that was in flight would count as lost."""
        known = [view.among] if view.among else zip(view.key, zip(*keys, strict=True), strict=True)
        parts = filter(None, (_among(field, values) for field, values in known))
        among = max(
            parts, key=lambda part: (len(part.values), part.column.name in self._leading), default=None
        )
        need = Need(Age.NOW, view.where, among, unless_sought=None if view.anew else Age.ANY)
        return Statement(super().lookup(view, buckets, keys), need)

    def matching(self, conditions: Sequence[Condition]) -> str:
        return f"SELECT * {self._from(self._tests(conditions))}"

    def _test(self, condition: Condition) -> str:
        if not (isinstance(condition, Beyond) and is_kept_as_digits(condition.column.type)):
            return super()._test(condition)
        name, limits = self.dialect.quote(condition.column.name), condition.limits
        if limits.length is not None or limits.guid:
            return super()._test(condition)
        whole = f"TRY_CAST(split_part({name}, '.', 1) AS HUGEINT)"
        bounds = (("<=", limits.too_low), (">=", limits.too_high))
        tests = [
            f"COALESCE({whole} {sign} {end}, {name} <> 'NaN')" for sign, end in bounds if end is not None
        ]
        tests += [f"{name} IS NULL"] * limits.not_null
        if limits.scale is not None:
            tests.append(f"length(rtrim(split_part({name}, '.', 2), '0')) > {max(limits.scale, 0)}")
        return f"({' OR '.join(tests) or 'FALSE'})"

    def _extreme(self, function: str, field: Field, column: str) -> str:
        if is_kept_as_digits(field.column.type):  # Text has another order.
            return f"{function}({self.dialect.value(field, column)})"
        return super()._extreme(function, field, column)


def _among(field: Field, values: Collection[Value]) -> Among | None:
    """None unless a server's own test is sure to find every row that has one of these values."""
    column, family = field.column, field.column.type.family
    if not field.is_plain:
        return None
    if family in (Family.INTEGER, Family.DECIMAL) and field.form in (Form.INTEGER, Form.NUMBER):
        if all(value is None or NUMBER.fullmatch(str(value)) for value in values):
            numbers = (v if v is None else Decimal(v) if "." in str(v) else int(v) for v in values)
            return Among(column, frozenset(numbers))
        return None
    is_text = (family, field.form) in ((Family.TEXT, Form.TEXT), (Family.GUID, Form.GUID))
    is_time = is_stored_time(field) and all(v is None or _FIRST_TIME < int(v) < _LAST_TIME for v in values)
    return Among(column, frozenset(values)) if is_text or is_time else None
