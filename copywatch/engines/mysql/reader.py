"""Opens MySQL's tables, views and queries."""

from collections.abc import Sequence
from hashlib import md5
from typing import TYPE_CHECKING

from checks.columns import Column
from checks.findings import Unreadable
from checks.tables import Row
from copywatch.config.connections import MySqlConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.mysql.catalogue import Catalogue
from copywatch.engines.mysql.dialect import MySqlDialect
from copywatch.engines.mysql.feed import MySqlFeed
from copywatch.engines.mysql.session import MySqlSession
from copywatch.engines.mysql.traits import TRAITS
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable
from copywatch.engines.sql.user_sql import derived_table, enclosed
from copywatch.engines.sql.volatility import changing_columns

if TYPE_CHECKING:
    from copywatch.engines.streamed.table import Spooler


class MySqlReader:
    def __init__(self, name: str, config: MySqlConnection) -> None:
        self._session = session = MySqlSession(name, config)
        self._catalogue = Catalogue(session)
        self._dialect = MySqlDialect("utf8mb4_nopad_bin" if session.is_mariadb else "utf8mb4_0900_bin")
        # SQLite's quoting is MySQL's without the backslashes.
        self._quoting = "sqlite" if "NO_BACKSLASH_ESCAPES" in session.modes else "mysql"
        self._spooler: Spooler | None = None
        if not _has_md5(session):
            from copywatch.engines.streamed import table

            self._spooler = table.Spooler(name, config.timeout)

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        where, catalogue = enclosed(where, self._quoting), self._catalogue
        if ref.query:
            relation = derived_table(ref.query, self._quoting)
            table = self._table(relation, where, catalogue.result_columns(relation))
            table.changing_columns = lambda: self._changing(ref.query, table.columns)
            return table
        name, is_view = catalogue.find(ref)
        relation, keys = ".".join(map(self._dialect.quote, name)), catalogue.unique_keys(name)
        table = self._table(relation, where, catalogue.columns(name), list(keys.values()))
        table.name, table.primary_key = name, keys.get("PRIMARY", ())
        if is_view:
            table.changing_columns = lambda: self._changing(catalogue.view(*name), table.columns)
        return table

    def fetch(self, sql: str) -> list[Row]:
        return self._session.fetch(sql)

    def close(self) -> None:
        if self._spooler:
            self._spooler.close()
        self._session.close()

    def _table(
        self, relation: str, where: str | None, columns: list[Column], keys: Sequence[tuple[str, ...]] = ()
    ) -> SqlTable:
        if self._spooler:
            feed = MySqlFeed(self._session, self._dialect, relation, where)
            return self._spooler.table(feed, TRAITS, columns, unique_keys=keys)
        queries = Queries(self._dialect, relation, where)
        return SqlTable(
            traits=TRAITS, session=self._session, queries=queries, columns=columns, unique_keys=keys
        )

    def _changing(self, sql: str | None, columns: Sequence[Column]) -> list[str]:
        return changing_columns(sql, columns, "mysql", self._catalogue.view)


def _has_md5(session: MySqlSession) -> bool:
    """MySQL 9.6 keeps it in a component, and in FIPS mode it gives zeros."""
    try:
        return session.fetch("SELECT MD5('')") == [(md5(usedforsecurity=False).hexdigest(),)]
    except Unreadable as failure:
        if failure.connection:
            raise
        return False
