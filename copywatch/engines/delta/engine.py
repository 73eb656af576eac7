"""Delta tables, as a Lakehouse keeps them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from copywatch.config.connections import DeltaConnection
from copywatch.engines.access import Access
from copywatch.engines.commits import LogPosition
from copywatch.engines.delta.script import SparkScript
from copywatch.engines.delta.traits import TRAITS
from copywatch.engines.engine import Blank, Engine
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import Reader

if TYPE_CHECKING:
    from checks.definitions.model import System


class Delta(Engine[DeltaConnection]):
    traits = TRAITS
    connectors = frozenset({"lakehouse"})
    query_obstacle = "is a T-SQL query on a Lakehouse, which is read as Delta"
    reads_updates_twice = True

    def connect(self, name: str, settings: DeltaConnection) -> Reader:
        from copywatch.engines.delta.reader import DeltaReader

        return DeltaReader(name, settings)

    def outdated(
        self, name: str, settings: DeltaConnection, known: Collection[LogPosition]
    ) -> set[LogPosition]:
        from copywatch.engines.delta.probe import outdated

        return outdated(name, settings, known)

    def script(self, settings: DeltaConnection) -> Script:
        return SparkScript()

    def access(self, name: str, settings: DeltaConnection) -> Access:
        from copywatch.engines.delta.access import RemoteLakeAccess

        return RemoteLakeAccess(name, settings) if "://" in settings.path else Access(name)

    def template(self, system: "System") -> list[Blank]:
        path = "abfss://{}@onelake.dfs.fabric.microsoft.com/{}/Tables".format
        known = path(system.workspace_id, system.item_id) if system.workspace_id and system.item_id else None
        return [Blank("path", known, f"{path('WORKSPACE_ID', 'ITEM_ID')}, the path")]
