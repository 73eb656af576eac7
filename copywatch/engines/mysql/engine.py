"""MySQL and MariaDB."""

from typing import TYPE_CHECKING

from copywatch.config.connections import MySqlConnection
from copywatch.engines.access import Access
from copywatch.engines.engine import LOGIN, Blank, Engine, server_url
from copywatch.engines.mysql.script import MySqlScript
from copywatch.engines.mysql.traits import TRAITS
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System


class MySql(Engine[MySqlConnection]):
    traits = TRAITS
    connectors = frozenset({"mysql", "azuremysql", "amazonrdsformysql", "mariadb", "azuremariadb"})

    def connect(self, name: str, settings: MySqlConnection) -> Reader:
        from copywatch.engines.mysql.reader import MySqlReader

        return MySqlReader(name, settings)

    def script(self, settings: MySqlConnection) -> Script:
        return MySqlScript()

    def access(self, name: str, settings: MySqlConnection) -> Access:
        from copywatch.engines.mysql.access import MySqlAccess

        return MySqlAccess(name, settings)

    def template(self, system: "System") -> list[Blank]:
        url = server_url("mysql", system)
        return [Blank("url", url, "the mysql:// URL"), *(LOGIN if url else ())]
