"""Opens MySQL's tables, views and queries."""

from collections.abc import Sequence

from checks.columns import Column
from checks.tables import Row
from copywatch.config.connections import MySqlConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.mysql.catalogue import Catalogue
from copywatch.engines.mysql.dialect import MySqlDialect
from copywatch.engines.mysql.session import MySqlSession
from copywatch.engines.mysql.traits import TRAITS
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable
from copywatch.engines.sql.user_sql import derived_table, enclosed
from copywatch.engines.sql.volatility import changing_columns


class MySqlReader:
    def __init__(self, name: str, config: MySqlConnection) -> None:
        self._session = session = MySqlSession(name, config)
        self._catalogue = Catalogue(session)
        self._dialect = MySqlDialect("utf8mb4_nopad_bin" if session.is_mariadb else "utf8mb4_0900_bin")
        # SQLite's quoting is MySQL's without the backslashes.
        self._quoting = "sqlite" if "NO_BACKSLASH_ESCAPES" in session.modes else "mysql"

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        where, catalogue = enclosed(where, self._quoting), self._catalogue
        if ref.query:
            relation = derived_table(ref.query, self._quoting)
            table = self._table(relation, where, catalogue.result_columns(relation))
            table.changing_columns = lambda: self._changing(ref.query, table.columns)
            return table
        name, is_view = catalogue.find(ref)
        relation, keys = ".".join(map(self._dialect.quote, name)), catalogue.unique_keys(name)
        table = self._table(relation, where, catalogue.columns(name))
        table.name, table.primary_key, table.unique_keys = name, keys.get("PRIMARY", ()), list(keys.values())
        if is_view:
            table.changing_columns = lambda: self._changing(catalogue.view(*name), table.columns)
        return table

    def fetch(self, sql: str) -> list[Row]:
        return self._session.fetch(sql)

    def close(self) -> None:
        self._session.close()

    def _table(self, relation: str, where: str | None, columns: list[Column]) -> SqlTable:
        queries = Queries(self._dialect, relation, where)
        return SqlTable(traits=TRAITS, session=self._session, queries=queries, columns=columns)

    def _changing(self, sql: str | None, columns: Sequence[Column]) -> list[str]:
        return changing_columns(sql, columns, "mysql", self._catalogue.view)
