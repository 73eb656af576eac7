"""Asks Fabric where each side of a copy lives, which no definition says."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from checks.definitions.model import Dataset, Definition, System
from checks.findings import Unreadable
from copywatch.azure.fabric_api import FabricApi, api_path
from copywatch.base.errors import UsageError
from copywatch.base.redaction import holds_secret
from copywatch.exports.nodes import FORMULA, Node, from_json

_COLLECTIONS = {"lakehouse": "lakehouses", "datawarehouse": "warehouses", "fabricsqldatabase": "sqlDatabases"}
_MONITORING = "monitoring kql database"


class Addresses:
    def __init__(self, api: FabricApi, workspace_id: str) -> None:
        self._api = api
        self._workspace_id = workspace_id
        self._ask = cache(self._answer)
        self.item_names: dict[str, str] = {}
        self.warnings: list[str] = []

    def located(self, job: Definition) -> Definition:
        def side(dataset: Dataset) -> Dataset:
            system = dataset.system
            if dataset.obstacle:
                return dataset
            with suppress(UsageError):  # An answer of another shape fills in nothing.
                system = self._item(system) if system.item_id else self._connection(system, job)
            return replace(dataset, system=system)

        copies = (
            replace(copy, source=side(copy.source), destination=side(copy.destination)) for copy in job.copies
        )
        return replace(job, copies=tuple(copies))

    def monitoring(self, items: list[dict[str, Any]]) -> tuple[str, str] | None:
        """The query URI and id of the workspace monitoring database, where that is turned on."""
        for item in items:
            if item["type"] == "KQLDatabase" and item["displayName"].casefold() == _MONITORING:
                answer = self._ask("workspaces", self._workspace_id, "kqlDatabases", item["id"])
                if not isinstance(answer, Node):
                    self.warnings.append(
                        f"Workspace monitoring is left out of `runs`. {answer} It takes the Contributor role."
                    )
                elif uri := answer["properties"]["queryServiceUri"].text():
                    return uri, item["id"]
        return None

    def _item(self, system: System) -> System:
        collection = _COLLECTIONS.get(system.kind.lower().split()[0])
        workspace, item_id = system.workspace_id or self._workspace_id, str(system.item_id)
        if not collection or FORMULA.search(workspace) or FORMULA.search(item_id):
            return system
        answer = self._ask("workspaces", workspace, collection, item_id)
        if not isinstance(answer, Node):
            return replace(
                system, unlocated=f"{answer} The Viewer role in workspace {workspace} would fill it in."
            )
        if name := answer["displayName"].name():
            self.item_names[item_id] = name
        found = answer["properties"]
        server = (found["connectionString"] if collection == "warehouses" else found["serverFqdn"]).name()
        return replace(
            system, server=server or system.server, database=found["databaseName"].name() or system.database
        )

    def _connection(self, system: System, job: Definition) -> System:
        if not system.connection_id:
            return system
        by_variable = FORMULA.search(system.connection_id) or system.connection_id.startswith("@")
        answer = "A variable chooses it." if by_variable else self._ask("connections", system.connection_id)
        if not isinstance(answer, Node):
            listed = self._of_item(system, job, by_type=bool(by_variable))
            if not listed:
                role = "" if by_variable else " The User role on that connection would fill it in."
                return replace(system, unlocated=answer + role)
            answer = listed
        path = answer["connectionDetails"]["path"].text() or ""
        return replace(
            system,
            # A path with a query or a login could hold a secret.
            address=() if holds_secret(path) else tuple(map(str.strip, path.partition("?")[0].split(";"))),
            # A cloud connection has a gatewayId too.
            behind_gateway="gateway" in answer["connectivityType"].word(),
        )

    def _of_item(self, system: System, job: Definition, *, by_type: bool) -> Node | None:
        """Who may edit an item sees its connections without a role on them."""
        answer = self._ask("workspaces", self._workspace_id, "items", str(job.item_id), "connections")
        listed = answer["value"].items() if isinstance(answer, Node) else []
        if by_type:
            sides = {
                side.system.connection_id for copy in job.copies for side in (copy.source, copy.destination)
            }
            chosen = [key for key in sides if key and key.startswith("@")]
            found = [
                each
                for each in listed
                if len(chosen) == 1 and each["connectionDetails"]["type"].word() == system.kind.lower()
                if each["id"].text() not in sides
            ]
        else:
            found = [each for each in listed if each["id"].word() == str(system.connection_id).lower()]
        return found[0] if len(found) == 1 else None

    def _answer(self, *path: str) -> Node | str:
        """Or why there is none."""
        try:
            return from_json(self._api.get(api_path(*path)), "/".join(path))
        except Unreadable as error:
            return error.cause
