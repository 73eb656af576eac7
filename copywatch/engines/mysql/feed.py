"""Plain rows from a server without MD5, to be hashed here."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import islice

from checks.columns import Column, Family
from checks.tables import Condition, Field, Form, Measure, Row
from copywatch.engines.mysql.dialect import MySqlDialect
from copywatch.engines.mysql.session import MySqlSession
from copywatch.engines.sql.queries import Queries
from copywatch.engines.streamed.feed import Among, Feed, Request, in_batches

_MOST_VALUES = 20_000  # More could outgrow the server's largest packet.
_YEAR_1 = "TIMESTAMP '0001-01-01 00:00:00'"


class MySqlFeed(Feed):
    def __init__(
        self, session: MySqlSession, dialect: MySqlDialect, relation: str, where: str | None
    ) -> None:
        self._session = session
        self._queries = _PlainQueries(dialect, relation, where)

    def batches(self, request: Request) -> Generator[Sequence[Row], None, None]:
        with closing(self._session.stream(self._queries.plain(request))) as rows:
            yield from in_batches(lambda size: list(islice(rows, size)))

    def can_seek(self, among: Among) -> bool:
        return bool(self._queries.among(among))

    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> Row | None:
        sql = self._queries.measure(measures, where)
        return None if _hashes(sql) else self._session.fetch(sql)[0]


class _PlainQueries(Queries):
    def plain(self, request: Request) -> str:
        tests = [*self._tests(request.where), *self.among(request.among)]
        columns = ", ".join(map(self._selected, request.columns)) or "1"
        select = f"SELECT {columns} {self._from([test for test in tests if not _hashes(test)])}"
        return select if request.limit is None else self._dialect.limit(select, request.limit)

    def among(self, among: Among | None) -> list[str]:
        if among is None or None in among.values or len(among.values) > _MOST_VALUES:
            return []
        if not among.values:
            return ["FALSE"]
        family = among.column.type.family
        if family in (Family.DATE, Family.TIMESTAMP):
            return [self._dialect.has_key([Field(among.column, Form.INSTANT)], [(v,) for v in among.values])]
        form = {Family.TEXT: Form.TEXT, Family.GUID: Form.GUID}.get(family, Form.NUMBER)
        keys = [(format(value, "" if isinstance(value, int | str) else "f"),) for value in among.values]
        return [self._dialect.has_key([Field(among.column, form)], keys)]

    def _selected(self, column: Column) -> str:
        """As the dialect reads it, so that a table compares alike with MD5 and without."""
        name = self._dialect.quote(column.name)
        match column.type.family:
            case Family.INTEGER | Family.BOOLEAN:
                return f"{name} + 0"
            case Family.FLOAT:  # A FLOAT would be sent with six digits.
                return f"CAST({name} AS DOUBLE)"
            case Family.DATE | Family.TIMESTAMP:
                return f"COALESCE({name} + INTERVAL 0 SECOND, IF({name} IS NOT NULL, {_YEAR_1}, NULL))"
            case Family.OTHER:
                return self._dialect.value(Field(column, Form.TEXT))
        return name


def _hashes(sql: str) -> bool:
    return "MD5(" in sql
