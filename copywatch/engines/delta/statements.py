"""DuckDB's statements, each with the tests by which deltalake may skip files and row groups.

A test lets through every row that its statement needs, and maybe more: DuckDB applies the real filter.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Self

from checks.columns import DAY, FIRST_TICK, LAST_TICK, MICROSECOND, Family
from checks.findings import Key
from checks.tables import Between, Buckets, Condition, Field, Form, IsNull, Measure, View
from copywatch.engines.sql.dialect import is_stored_time, quoted
from copywatch.engines.sql.queries import Queries, key_ranges
from copywatch.engines.sql.spans import few_spans, spans_over

Span = tuple[int | None, int | None]  # Closed.


class Statement(str):
    """Still text, so that it passes through the sessions that time a table's reads."""

    tests: frozenset[str]  # In deltalake's SQL.
    is_survey: bool = False  # Later statements will ask for the same rows.
    measures: Sequence[Measure] = ()
    where: Sequence[Condition] = ()

    def __new__(cls, sql: str, where: Sequence[Condition] = (), *more: str | None) -> Self:
        statement = super().__new__(cls, sql)
        statement.tests = frozenset(filter(None, (*map(_test, where), *more)))
        statement.where = where
        return statement


class DeltaQueries(Queries):
    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> Statement:
        statement = Statement(super().measure(measures, where), where)
        statement.measures = measures
        return statement

    def count_up_to(self, most: int, where: Sequence[Condition]) -> Statement:
        return Statement(super().count_up_to(most, where), where)

    def digests(self, view: View, buckets: Buckets, only: Collection[int] | None) -> Statement:
        statement = Statement(super().digests(view, buckets, only), view.where, _within(view, buckets, only))
        statement.is_survey = only is None
        return statement

    def rows(
        self, view: View, buckets: Buckets, only: Collection[int] | None, limit: int | None
    ) -> Statement:
        return Statement(super().rows(view, buckets, only, limit), view.where, _within(view, buckets, only))

    def lookup(self, view: View, buckets: Buckets, keys: Sequence[Key]) -> Statement:
        return Statement(super().lookup(view, buckets, keys), view.where, *_among(view, keys))


def stored_step(field: Field) -> int | None:
    """What one step of the stored number is in the field's form. None where the field is not that number."""
    family = field.column.type.family
    if type(field) is not Field or field.column.notation or field.lenient:
        return None
    if is_stored_time(field):
        return DAY if family is Family.DATE else MICROSECOND
    return 1 if (family, field.form) == (Family.INTEGER, Form.INTEGER) else None


def _test(condition: Condition) -> str | None:
    match condition:
        case Between(field, above, up_to):
            return _spanned(field, [(None if above is None else above + 1, up_to)])
        case IsNull(column) if not column.notation:
            return f"{quoted(column.name)} IS NULL"
    return None


def _within(view: View, buckets: Buckets, only: Collection[int] | None) -> str | None:
    if not (only and buckets.width) or view.keyless or view.key[0].unit != 1:
        return None
    return _spanned(view.key[0], few_spans(key_ranges(only, buckets.width)))


def _among(view: View, keys: Sequence[Key]) -> Iterator[str | None]:
    for field, values in zip(view.key, zip(*keys, strict=True), strict=False):
        if field.unit == 1 and stored_step(field) and None not in values:
            yield _spanned(field, spans_over(values))


def _spanned(field: Field, spans: Iterable[Span]) -> str | None:
    if not (step := stored_step(field)):
        return None
    # Times beyond the calendar's ends are read as those ends.
    least, most = (FIRST_TICK, LAST_TICK - DAY) if step > 1 else (-(2**63), 2**63 - 1)
    name, tests = quoted(field.column.name), []
    for low, high in spans:
        ends = []
        if low is not None and least < low < most:
            ends.append(f"{name} >= {_literal(field, -(-low // step))}")
        if high is not None and least < high < most:
            ends.append(f"{name} <= {_literal(field, high // step)}")
        if not ends:
            return None
        tests.append(f"({' AND '.join(ends)})")
    return f"({' OR '.join(tests)})"


def _literal(field: Field, number: int) -> str:
    """In the column's own type: a time as text goes through nanoseconds, which end in 2262."""
    kind = field.column.type
    if kind.family is Family.INTEGER:
        return str(number)
    if kind.family is Family.DATE:
        return f"arrow_cast(arrow_cast({number}, 'Int32'), 'Date32')"
    zone = 'Some("UTC")' if kind.zoned else "None"
    return f"arrow_cast({number}, 'Timestamp(Microsecond, {zone})')"
