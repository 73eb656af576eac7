"""SQL Server, Azure SQL, Fabric Warehouse and the SQL analytics endpoint."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from copywatch.config.connections import SqlServerConnection
from copywatch.engines.access import Access
from copywatch.engines.engine import Blank, Engine
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader
from copywatch.engines.sqlserver.script import SqlServerScript, WarehouseScript
from copywatch.engines.sqlserver.traits import TRAITS

if TYPE_CHECKING:
    from checks.definitions.model import System

_WITHOUT_ENTRA = ("sqlserver", "amazonrdsforsqlserver")
_AZURE = ("azuresql", "azuresqldatabase", "azuresqlmi", "azuresqldw")


class SqlServer(Engine[SqlServerConnection]):
    traits = TRAITS
    connectors = frozenset({*_WITHOUT_ENTRA, *_AZURE, "datawarehouse", "fabricsqldatabase"})
    install_advice = "Install unixODBC and Microsoft's ODBC Driver 18."

    def connect(self, name: str, settings: SqlServerConnection) -> Reader:
        from copywatch.engines.sqlserver.reader import SqlServerReader

        return SqlServerReader(name, settings)

    def script(self, settings: SqlServerConnection) -> Script:
        secret = settings.connection_string
        address = secret.get_secret_value() if secret else str(settings.server)
        return WarehouseScript() if ".datawarehouse." in address.lower() else SqlServerScript()

    def access(self, name: str, settings: SqlServerConnection) -> Access:
        from copywatch.engines.sqlserver.access import SqlServerAccess

        return SqlServerAccess(name, settings)

    def template(self, system: "System") -> list[Blank]:
        if system.kind.lower() in _WITHOUT_ENTRA:
            return [Blank("connection_string", None, "the ODBC connection string")]
        # A Warehouse's database has the item's name. A SQL database's has a suffix that no export shows.
        database = system.name if system.kind.lower() == "datawarehouse" else None
        return [
            Blank("server", system.server, "the host name"),
            Blank("database", system.database or database, "the database name"),
        ]

    def driver_health(
        self, connections: Mapping[str, SqlServerConnection]
    ) -> tuple[dict[str, Any], list[str]]:
        try:
            import pyodbc  # type: ignore[import-not-found]  # Its stubs lie where mypy does not look.
        except ImportError as error:
            return {"odbc_drivers": []}, [f"pyodbc cannot be loaded: {error}. Install unixODBC."]
        installed = pyodbc.drivers()
        return {"odbc_drivers": installed}, [
            f"Connection {name} needs the ODBC driver '{driver}', which is not installed."
            for name, driver in zip(connections, map(_driver, connections.values()), strict=True)
            if driver.casefold() not in map(str.casefold, installed) and "/" not in driver
        ]


def _driver(settings: SqlServerConnection) -> str:
    """One that the connection string names wins."""
    given = settings.connection_string.get_secret_value() if settings.connection_string else ""
    named = re.search(r"(?i)(?:^|;)\s*driver\s*=\s*\{?([^;}]+)", given)
    return named[1].strip() if named else settings.driver
