"""The same definitions, read from a live workspace."""

import json
from dataclasses import replace
from typing import Any

from checks.definitions.model import Definition
from checks.findings import Unreadable
from copywatch.azure.fabric_api import FabricApi
from copywatch.base.errors import UsageError
from copywatch.exports.addresses import Addresses
from copywatch.exports.items import CONTENT_FILES, Exports, Unread, read_item
from copywatch.exports.nodes import parse


def read_workspace(api: FabricApi, workspace_id: str) -> Exports:
    try:
        items = api.items(workspace_id)
    except Unreadable as error:
        raise UsageError(f"{error.cause} {error.advice}") from error
    definitions, unread = [], []
    for item in (item for item in items if item["type"].lower() in CONTENT_FILES):
        name = item["displayName"]
        try:
            definitions.append(_definition(api, workspace_id, item))
        except Unreadable as error:
            unread.append(Unread(name, f"{name}: {error.cause} {error.advice}"))
        except UsageError as error:
            unread.append(Unread(name, str(error)))
    if not definitions and not unread:
        raise UsageError(f"Workspace {workspace_id} holds no Copy Job or pipeline. Check its id.")
    addresses = Addresses(api, workspace_id)
    # Fabric promises no order, and names are given in the order of first use.
    definitions.sort(key=lambda job: (job.is_pipeline, job.name, job.item_id))
    located = tuple(map(addresses.located, definitions))
    return Exports(
        located,
        tuple(unread),
        addresses.item_names | {item["id"].lower(): item["displayName"] for item in items},
        workspace_id,
        monitoring=addresses.monitoring(items),
        warnings=tuple(addresses.warnings),
    )


def _definition(api: FabricApi, workspace_id: str, item: dict[str, Any]) -> Definition:
    origin = f"{item['displayName']}.{item['type']}"
    files = api.definition(workspace_id, item["id"])
    content = CONTENT_FILES[item["type"].lower()]
    if content not in files:
        raise UsageError(f"{origin}: Fabric's definition has no {content}. Open the item and save it.")
    schedules = files.get(".schedules") or _schedules(api, workspace_id, item)
    definition = read_item(
        item["displayName"], parse(files[content], origin), parse(schedules, f"{origin}/.schedules")
    )
    return replace(definition, item_id=item["id"].lower())


def _schedules(api: FabricApi, workspace_id: str, item: dict[str, Any]) -> bytes:
    schedules = api.schedules(workspace_id, item["id"], is_pipeline=item["type"] != "CopyJob")
    return json.dumps({"schedules": schedules}).encode()
