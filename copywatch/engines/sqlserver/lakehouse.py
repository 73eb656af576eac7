"""A Lakehouse's SQL analytics endpoint, which shows the Delta tables late, and long values cut."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from checks.columns import Column
from checks.findings import Unreadable
from copywatch.azure.fabric_api import FabricApi, api_path
from copywatch.config.runs import FabricRuns
from copywatch.engines.sql.table import SqlTable

_SHOWN_BYTES = 8_000


class LakehouseEndpoint:
    def __init__(self, host: str, database: str) -> None:
        self._host, self._database = host, database
        self._asked = False
        self._left_behind: set[str] | None = None  # The tables that failed. None until it was refreshed.

    def adapt(self, table: SqlTable) -> SqlTable:
        table.columns = [_as_stored(column) for column in table.columns]
        if not self._is_current(table):
            table.catch_up = partial(self._catch_up, table)
        return table

    def _is_current(self, table: SqlTable) -> bool:
        if self._left_behind is None:
            return False
        return table.name[1] not in self._left_behind if table.name else not self._left_behind

    def _catch_up(self, table: SqlTable, workspaces: Sequence[FabricRuns]) -> bool:
        for workspace in () if self._asked else workspaces:
            # A Viewer is refused, and the caller then waits instead.
            with suppress(Unreadable), closing(FabricApi(workspace.endpoint)) as api:
                if endpoint := self._id_in(api, workspace.workspace_id):
                    path = api_path("workspaces", workspace.workspace_id, "sqlEndpoints", endpoint)
                    self._left_behind = _failed(api.post(f"{path}/refreshMetadata", {}))
                    break
        self._asked = True
        return self._is_current(table)

    def _id_in(self, api: FabricApi, workspace_id: str) -> str | None:
        """The host counts too, since another workspace can have a Lakehouse of the same name."""
        for lakehouse in api.pages(api_path("workspaces", workspace_id, "lakehouses")):
            endpoint = (lakehouse.get("properties") or {}).get("sqlEndpointProperties") or {}
            host = str(endpoint.get("connectionString")).lower().partition(",")[0]
            if host == self._host and self._database in (lakehouse.get("displayName"), endpoint.get("id")):
                return str(endpoint.get("id"))
        return None


def _failed(answer: Any) -> set[str]:
    """NotRun means that a table had nothing new."""
    tables = answer.get("value", []) if isinstance(answer, dict) else answer
    names = (str(each.get("tableName")) for each in tables or () if each.get("status") == "Failure")
    return {part for name in names for part in (name, re.split(r"[./]", name)[-1])}


def _as_stored(column: Column) -> Column:
    if column.type.length != _SHOWN_BYTES:
        return column
    return replace(column, type=replace(column.type, length=None, code_page=False), cut_at=_SHOWN_BYTES)
