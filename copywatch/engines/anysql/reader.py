"""Opens tables and queries through SQLAlchemy."""

from functools import partial

import sqlalchemy as sa

from copywatch.config.connections import SqlConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.anysql.catalogue import query_columns, table_entry
from copywatch.engines.anysql.feed import SqlFeed, verbatim
from copywatch.engines.anysql.session import SqlSession
from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.sql.table import SqlTable
from copywatch.engines.sql.user_sql import enclosed, refused
from copywatch.engines.sql.volatility import changing_columns
from copywatch.engines.streamed.table import Spooler


class AnySqlReader:
    def __init__(self, name: str, config: SqlConnection) -> None:
        self._session = SqlSession(name, config)
        self._spooler = Spooler(name, config.timeout)

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        session, syntax = self._session, self._session.vendor.syntax
        where, query = _only_reading(where, syntax), _only_reading(ref.query, syntax)
        if query:
            relation = verbatim(f"({query}\n) cw_query")  # Oracle takes no AS here.
            columns = query_columns(session, relation, query)
            table = self._spooler.table(SqlFeed(session, relation, where, set()), TRAITS, columns)
            table.changing_columns = partial(changing_columns, query, columns, syntax, lambda *_: None)
            return table
        entry = table_entry(session, ref)
        schema, name = (sa.quoted_name(part, True) for part in entry.name)
        indexed = {key[0] for key in entry.unique_keys}
        table = self._spooler.table(
            SqlFeed(session, sa.table(name, schema=schema or None), where, indexed),
            TRAITS,
            entry.columns,
            name=entry.name,
            primary_key=entry.primary_key,
            unique_keys=entry.unique_keys,
        )
        table.changing_columns = lambda: changing_columns(
            self._view(*entry.name), entry.columns, syntax, self._view
        )
        return table

    def hang_up(self) -> None:
        self._session.cancel()

    def close(self) -> None:
        self._spooler.close()
        self._session.close()

    def _view(self, schema: str, name: str) -> str | None:
        with self._session.reading() as connection:
            try:
                return sa.inspect(connection).get_view_definition(name, schema or None)
            except (NotImplementedError, sa.exc.SQLAlchemyError):  # It is no view, or its text is hidden.
                return None


def _only_reading(sql: str | None, syntax: str) -> str | None:
    """Not every database has read-only transactions, and Db2 can select from a DELETE."""
    if not (sql := enclosed(sql, syntax)):
        return None
    from sqlglot import TokenType, tokenize

    writing = (TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.MERGE, TokenType.INTO)
    kinds = [None, *(token.token_type for token in tokenize(sql, dialect=syntax)), None]
    for before, kind, after in zip(kinds, kinds[1:], kinds[2:], strict=False):
        # After a dot it is a name, and before a bracket a function.
        if kind in writing and before is not TokenType.DOT and after is not TokenType.L_PAREN:
            raise refused("writes or locks rows")
    return sql
