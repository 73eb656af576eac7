"""Writers for databases that are read through `type: sql`."""

import sqlite3
from datetime import date
from decimal import Decimal

from tests.support.engines import create_table, quoted

THROUGH_SQL = ("sql-sqlite", "sql-postgres", "sql-mariadb")


def through_sql(engine):
    """The same server's writer, with a connection of `type: sql`."""
    engine.connection = {"type": "sql", "url": engine.connection.get("dsn") or engine.connection["url"]}
    return engine


class Sqlite:
    name = "sqlite"

    def __init__(self, folder):
        self.path = folder / "tables.db"
        self.connection = {"type": "sql", "url": f"sqlite:///{self.path}"}
        self._db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self.execute("PRAGMA synchronous = OFF")

    def write(self, table, columns, rows, key=()):
        types = {name: {"binary": "blob"}.get(kind, kind) for name, kind in columns.items()}
        self._db.executescript(
            f"DROP TABLE IF EXISTS {quoted(table)}; {create_table(quoted(table), types, key)}"
        )
        self.execute("BEGIN")
        self._db.executemany(
            f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(types))})",
            ([str(value) if isinstance(value, date | Decimal) else value for value in row] for row in rows),
        )
        self.execute("COMMIT")

    def execute(self, sql):
        return self._db.execute(sql).fetchall()

    def close(self):
        self._db.close()
