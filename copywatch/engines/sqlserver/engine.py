"""SQL Server, Azure SQL, Fabric Warehouse and the SQL analytics endpoint."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from copywatch.config.connections import SqlServerConnection
from copywatch.config.logins import braced
from copywatch.engines.access import Access
from copywatch.engines.engine import LOGIN, Blank, Engine
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader
from copywatch.engines.sqlserver.address import Address
from copywatch.engines.sqlserver.drivers import driver_for, installed_odbc_drivers
from copywatch.engines.sqlserver.script import SqlServerScript, WarehouseScript
from copywatch.engines.sqlserver.traits import TRAITS

if TYPE_CHECKING:
    from checks.definitions.model import System

_WITHOUT_ENTRA = ("sqlserver", "amazonrdsforsqlserver")
_AZURE = ("azuresql", "azuresqldatabase", "azuresqlmi", "azuresqldw")


class SqlServer(Engine[SqlServerConnection]):
    traits = TRAITS
    connectors = frozenset({*_WITHOUT_ENTRA, *_AZURE, "datawarehouse", "fabricsqldatabase"})
    install_advice = "Install OpenSSL 3 for mssql-python, or unixODBC and Microsoft's ODBC Driver 18."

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
        host, named, *_ = (*system.address, "", "")
        host, named = re.sub(r":(\d+)$", r",\1", host), system.database or named
        if system.kind.lower() in _WITHOUT_ENTRA:
            known = f"Server={braced(host)};Database={braced(named)}" if host and named else None
            return [
                Blank("connection_string", known, "the ODBC connection string"),
                *(LOGIN if known else ()),
            ]
        # A Warehouse's database has the item's name. A SQL database's has a suffix that no export shows.
        database = system.name if system.kind.lower() == "datawarehouse" else None
        return [
            Blank("server", system.server or host, "the host name"),
            Blank("database", named or database, "the database name"),
        ]

    def driver_health(
        self, connections: Mapping[str, SqlServerConnection]
    ) -> tuple[dict[str, Any], list[str]]:
        drivers, problems = {}, []
        for name, settings in connections.items():
            try:
                drivers[name] = driver_for(Address.of(settings)).name
            except ImportError as error:
                problems.append(f"Connection {name} has no driver that loads: {error}. {self.install_advice}")
        return {"sqlserver_drivers": drivers, "odbc_drivers": installed_odbc_drivers()}, problems
