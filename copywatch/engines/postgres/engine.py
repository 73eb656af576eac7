"""PostgreSQL."""

from typing import TYPE_CHECKING

from copywatch.config.connections import PostgresConnection
from copywatch.engines.access import Access
from copywatch.engines.engine import LOGIN, Blank, Engine, server_url
from copywatch.engines.postgres.script import PostgresScript
from copywatch.engines.postgres.traits import TRAITS
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System


class Postgres(Engine[PostgresConnection]):
    traits = TRAITS
    connectors = frozenset({"postgresql", "postgresqlv2", "azurepostgresql"})

    def connect(self, name: str, settings: PostgresConnection) -> Reader:
        from copywatch.engines.postgres.reader import PostgresReader

        return PostgresReader(name, settings)

    def script(self, settings: PostgresConnection) -> Script:
        return PostgresScript()

    def access(self, name: str, settings: PostgresConnection) -> Access:
        from copywatch.engines.postgres.access import PostgresAccess

        return PostgresAccess(name, settings)

    def template(self, system: "System") -> list[Blank]:
        url = server_url("postgresql", system)
        return [Blank("dsn", url, "the postgresql:// URL"), *(LOGIN if url else ())]
