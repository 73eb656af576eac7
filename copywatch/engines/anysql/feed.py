"""Plain SELECTs over one table or query. A test goes to the server only where it is sure to read it alike."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from checks.columns import DAY, FIRST_TICK, LAST_TICK, MICROSECOND, Column, Family, from_ticks, to_ticks
from checks.tables import Between, Condition, Field, Form, IsNull, Measure, Not, Row
from copywatch.engines.anysql.session import SqlSession
from copywatch.engines.sql.dialect import GUID
from copywatch.engines.sql.spans import MOST_SPANS, spans_over
from copywatch.engines.streamed.feed import Among, Feed, Request

_VALUES_A_LIST = 1_000  # Oracle takes no more.
_MOST_SCANS = 5  # Past this many lists without an index, one read of every row costs less.
_TIMES = (Family.DATE, Family.TIMESTAMP)
_SEARCHABLE_TEXT = ("char", "text", "string")  # Large objects, JSON and enums may refuse `=`.


def verbatim(sql: str) -> sa.TextClause:
    return sa.text(sql.replace(":", r"\:"))


class SqlFeed(Feed):
    def __init__(self, session: SqlSession, relation: Any, where: str | None, indexed: set[str]) -> None:
        self._session, self._relation, self._indexed = session, relation, indexed
        self._filters = [verbatim(f"({where}\n)")] if where else []
        self._is_loose = session.backend == "sqlite"  # Any column may hold anything, in any order.

    def batches(self, request: Request) -> Generator[Sequence[Row], None, None]:
        tests = (test for test in map(self._test, request.where) if test is not None)
        columns = [self._readable(column, _named(column)) for column in request.columns]
        select = self._select(*columns or [sa.literal_column("1")]).where(*tests).limit(request.limit)
        for among in self._lists(request.among):
            yield from self._session.batches(select.where(*among))

    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> Row | None:
        asked = [each for each in measures if each.function != "nth"]
        parts, tests = [self._aggregate(each) for each in asked], [self._test(each) for each in where]
        if not asked or any(each is None for each in (*parts, *tests)):
            return None
        select = self._select(*parts).where(*tests)
        with self._session.reading(select) as connection:
            values = dict(zip(asked, connection.execute(select).one(), strict=True))
        try:
            return tuple(_in_form(each, values.get(each)) for each in measures)
        except TypeError:
            return None

    def version(self) -> object:
        if not self._is_loose:
            return None
        with self._session.reading() as connection:
            return connection.exec_driver_sql("PRAGMA data_version").scalar()

    def _select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._relation).where(*self._filters)

    def _readable(self, column: Column, value: Any) -> Any:
        """Where the driver would lose a zone or digits, or fail on a year that Python lacks."""
        kind, backend = column.type, self._session.backend
        if backend == "oracle" and kind.zoned:
            return sa.func.sys_extract_utc(value, type_=sa.types.NullType())
        if self._session.vendor.syntax == "mysql" and kind.bits == 32 and kind.family is Family.FLOAT:
            return value + sa.literal_column("0e0")
        if backend == "postgresql" and kind.family in _TIMES:
            ends = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
            first, last = (sa.literal_column(f"'{end}'") for end in ends)  # type: ignore[var-annotated]
            return sa.case((value > last, last), (value < first, first), else_=value)
        return value

    def _aggregate(self, measure: Measure) -> Any:
        field, tests = measure.field, [self._test(each) for each in measure.where]
        if measure.function == "distinct" or any(test is None for test in tests):
            return None
        value: Any = _named(field.column) if field else sa.literal_column("1")
        if measure.function == "count":
            tests += [value.is_not(None)] if field else []
            return (
                sa.func.count(sa.case((sa.and_(*tests), sa.literal_column("1"))))
                if tests
                else sa.func.count()
            )
        if field is None or not _is_ordered(field) or (self._is_loose and field.form is not Form.INTEGER):
            return None
        value = sa.case((sa.and_(*tests), value)) if tests else value
        return self._readable(field.column, getattr(sa.func, measure.function)(value))

    def _test(self, condition: Condition) -> Any:
        match condition:
            case IsNull(column):
                return _named(column).is_(None)
            case Not(inner) if (test := self._test(inner)) is not None:
                return sa.case((test, sa.literal_column("1")), else_=sa.literal_column("0")) == 0
            case Between(field, above, up_to) if _is_ordered(field) and not self._is_loose:
                ends = [end for end in (above, up_to) if end is not None]
                if field.form is Form.INSTANT and not all(
                    FIRST_TICK + DAY < e < LAST_TICK - DAY for e in ends
                ):
                    return None
                name = _named(field.column)
                tests = [name >= _next_after(field, above)] if above is not None else []
                tests += [name < _next_after(field, up_to)] if up_to is not None else []
                return sa.and_(*tests) if tests else name.is_not(None)
        return None

    def _lists(self, among: Among | None) -> list[list[Any]]:
        """The tests of each statement. One without any reads every row."""
        if among is None:
            return [[]]
        if among.column.type.family in _TIMES or not self.can_seek(among):
            return [self._spans(among)]
        name, values = _named(among.column), sorted(among.values - {None})
        kind: Any = sa.types.NullType()
        if among.column.type.family is Family.GUID:
            values = [value for value in values if GUID.fullmatch(value)]
        elif among.column.type.family is Family.TEXT and self._session.backend == "postgresql":
            values = [value for value in values if "\0" not in value]
        lists = [values[start : start + _VALUES_A_LIST] for start in range(0, len(values), _VALUES_A_LIST)]
        tests = [name.in_([sa.bindparam(None, value, kind) for value in each]) for each in lists]
        tests += [name.is_(None)] * (None in among.values)
        # A collation can match one row to values in two lists, and the row would come twice.
        if among.column.type.family is Family.TEXT and tests:
            return [[sa.or_(*tests)]]
        return [[test] for test in tests]

    def _spans(self, among: Among) -> list[Any]:
        """For values that are too many to list, and for times, of which a driver may have dropped digits."""
        column, values = among.column, among.values - {None}
        is_time = column.type.family in _TIMES
        field = Field(column, Form.INSTANT if is_time else Form.INTEGER)
        if self._is_loose or not _is_ordered(field) or not all(isinstance(value, int) for value in values):
            return []
        slack = 2 * MICROSECOND if is_time else 1
        tests = [self._test(Between(field, low - slack, high)) for low, high in spans_over(values)]
        return [sa.or_(sa.false(), *tests, *[_named(column).is_(None)] * (None in among.values))]

    def can_seek(self, among: Among) -> bool:
        kind, values = among.column.type, among.values - {None}
        is_few = len(values) <= _MOST_SCANS * _VALUES_A_LIST
        if self._is_loose and not (kind.family is Family.INTEGER and all(abs(v) < 2**62 for v in values)):
            return False
        if kind.family in _TIMES:
            return len(values) <= MOST_SPANS
        if kind.family is Family.TEXT:
            return is_few and not kind.padded and any(word in kind.name for word in _SEARCHABLE_TEXT)
        return is_few or among.column.name in self._indexed


def _named(column: Column) -> sa.ColumnClause[Any]:
    return sa.column(sa.quoted_name(column.name, True))


def _is_ordered(field: Field) -> bool:
    """Whether the form is the column's own value."""
    kind = field.column.type
    if replace(field, unit=1, rounds=False) != Field(field.column, field.form):
        return False
    if field.form is Form.INTEGER:
        return kind.family is Family.INTEGER or (kind.family is Family.DECIMAL and kind.scale == 0)
    return field.form is Form.INSTANT and kind.family in _TIMES


def _next_after(field: Field, bound: int) -> Any:
    """The lowest value above the bound, among those that Python can tell apart."""
    kind = field.column.type
    if field.form is Form.INTEGER:
        return sa.literal_column(str(bound + 1))
    if kind.family is Family.DATE:
        return sa.literal(from_ticks(bound + DAY).date(), sa.Date())
    at = from_ticks(bound + MICROSECOND)
    return sa.literal(at if kind.zoned else at.replace(tzinfo=None), sa.TIMESTAMP(timezone=kind.zoned))


def _in_form(measure: Measure, value: Any) -> int | None:
    """Raises `TypeError` for a value that is not of its column's type."""
    field = measure.field
    if value is None:
        return None
    if measure.function == "count" or field is None or field.form is Form.INTEGER:
        if isinstance(value, int | Decimal):
            return int(value)
    elif isinstance(value, date):
        at = value if isinstance(value, datetime) else datetime.combine(value, datetime.min.time())
        ticks = to_ticks(at if at.tzinfo else at.replace(tzinfo=UTC)) + field.unit // 2 * field.rounds
        return ticks - (ticks - FIRST_TICK) % field.unit
    raise TypeError
