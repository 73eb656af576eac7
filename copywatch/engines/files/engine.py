"""Files, as a source or a destination."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from copywatch.config.connections import FilesConnection
from copywatch.engines.access import Access
from copywatch.engines.commits import LogPosition
from copywatch.engines.duckdb.script import DuckDbScript
from copywatch.engines.engine import Blank, Engine
from copywatch.engines.files.traits import TRAITS
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System


class Files(Engine[FilesConnection]):
    traits = TRAITS
    connectors = frozenset({"lakehouse files", "azureblobfs files", "azureblobstorage files"})

    def connect(self, name: str, settings: FilesConnection) -> Reader:
        from copywatch.engines.files.reader import FilesReader

        return FilesReader(name, settings)

    def outdated(
        self, name: str, settings: FilesConnection, known: Collection[LogPosition]
    ) -> set[LogPosition]:
        from copywatch.engines.files.probe import outdated

        return outdated(name, settings, known)

    def script(self, settings: FilesConnection) -> Script:
        return DuckDbScript()

    def access(self, name: str, settings: FilesConnection) -> Access:
        from copywatch.engines.delta.access import RemoteLakeAccess

        return RemoteLakeAccess(name, settings) if "://" in settings.path else Access(name)

    def template(self, system: "System") -> list[Blank]:
        if system.kind.lower() != "lakehouse files":
            path = f"abfss://{system.database or 'CONTAINER'}@ACCOUNT.dfs.core.windows.net"
            return [Blank("path", system.server or _container(system), f"{path}, the path")]
        onelake = "abfss://{}@onelake.dfs.fabric.microsoft.com/{}/Files".format
        ids = (system.workspace_id, system.item_id)
        known = onelake(*ids) if all(ids) else None
        return [Blank("path", known, f"{onelake('WORKSPACE_ID', 'ITEM_ID')}, the path")]


def _container(system: "System") -> str | None:
    """A Fabric connection's path is the account's URL, or `account;domain`."""
    account = re.match(r"(?:https://)?(\w+)[.;](?:dfs|blob)\.([\w.]+)", ";".join(system.address))
    return f"abfss://{system.database}@{account[1]}.dfs.{account[2]}" if account and system.database else None
