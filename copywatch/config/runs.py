"""The `runs` section."""

from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from checks.columns import find_name
from copywatch.config.values import LocalPath, Name, Remote, Url

FABRIC_ENDPOINT = "https://api.fabric.microsoft.com/v1"


def _guid(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise ValueError(f"'{text}' is not a GUID. Give the workspace's id, not its name.") from None


def _log_table(name: Any) -> Any:
    return find_name(str(name), ("FabricItemsOperations", "ADFActivityRun")) or name


Guid = Annotated[str, AfterValidator(_guid)]


class FileRuns(Remote):
    type: Literal["file"]
    path: LocalPath


class FabricRuns(Remote):
    type: Literal["fabric"]
    workspace_id: Guid
    """The Fabric workspace that holds the Copy Jobs and pipelines."""
    endpoint: Url = FABRIC_ENDPOINT


class EventhouseRuns(Remote):
    type: Literal["eventhouse"]
    endpoint: Url
    """The query URI of the workspace monitoring database."""
    database: Name
    """Its item id, or its name."""


class LogAnalyticsRuns(Remote):
    type: Literal["log_analytics"]
    workspace_id: Guid
    """The Log Analytics workspace's id, from its Overview page."""
    table: Annotated[
        Literal["FabricItemsOperations", "ADFActivityRun"] | None, BeforeValidator(_log_table)
    ] = None
    """The table that a built-in query reads. Default: FabricItemsOperations."""
    query: str | None = Field(default=None, min_length=1)
    """Your own KQL, whose columns are named as the fields of a run."""
    endpoint: Url = "https://api.loganalytics.io"

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if self.table and self.query:
            raise ValueError("Give either `table` or `query`.")
        return self


RunSourceConfig = Annotated[
    FileRuns | FabricRuns | EventhouseRuns | LogAnalyticsRuns, Field(discriminator="type")
]
