"""Where copywatch remembers things between passes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from copywatch.azure import credentials
from copywatch.base.errors import UsageError
from copywatch.state.store import Store

if TYPE_CHECKING:
    from copywatch.config.model import Config
    from copywatch.config.services import AzureTablesState


def state_file(config: "Config") -> Path | None:
    """None where the state is not kept on this disk."""
    if credentials.running_in_azure():
        return None
    if config.state is None:
        return config.folder / "copywatch.db"
    return config.state.path if config.state.type == "sqlite" else None


def open_store(config: "Config") -> Store:
    from copywatch.config.services import AzureTablesState
    from copywatch.state.sqlite import SqliteStore

    state = config.state
    if isinstance(state, AzureTablesState):
        return _open_table(state)
    if path := state_file(config):
        return SqliteStore(path)
    if state:
        raise UsageError(
            "`state` is sqlite, but instances in Azure share no disk, so incidents would be lost. "
            "Remove `state` to use the app's own Table Storage, or set its type to azure_tables."
        )
    return _open_table(AzureTablesState(type="azure_tables"))


def open_overlay(config: "Config") -> Store:
    """The state as it is, on which nothing that is written lasts."""
    from copywatch.state.overlay import OverlayStore
    from copywatch.state.sqlite import SqliteStore

    path = state_file(config)
    return OverlayStore(SqliteStore(Path(":memory:")) if path and not path.exists() else open_store(config))


def _open_table(state: "AzureTablesState") -> Store:
    from copywatch.state.azure_tables import AzureTablesStore

    if state.connection_string:
        return AzureTablesStore.from_connection_string(
            state.connection_string.get_secret_value(), state.table
        )
    # As in the Functions host, a connection string wins over the settings for an identity.
    if not state.endpoint and (secret := os.environ.get("AzureWebJobsStorage")):  # noqa: SIM112
        return AzureTablesStore.from_connection_string(secret, state.table)
    return AzureTablesStore.at_endpoint(state.endpoint or _own_endpoint(), state.table)


def _own_endpoint() -> str:
    if endpoint := os.environ.get("AzureWebJobsStorage__tableServiceUri"):  # noqa: SIM112
        return endpoint
    if account := os.environ.get("AzureWebJobsStorage__accountName"):  # noqa: SIM112
        return f"https://{account}.table.core.windows.net"
    raise UsageError(
        "The state has no storage account. Give `state` an `endpoint` or a `connection_string`, or set "
        "AzureWebJobsStorage__tableServiceUri, AzureWebJobsStorage__accountName or AzureWebJobsStorage."
    )
