"""An item's files, from Git or from the REST API, as one definition."""

from dataclasses import dataclass, field, replace

from checks.definitions.model import Definition
from copywatch.config.runs import FABRIC_ENDPOINT
from copywatch.exports.copy_jobs import read_copy_job
from copywatch.exports.nodes import Node
from copywatch.exports.pipelines import read_pipeline
from copywatch.exports.schedules import read_schedules

CONTENT_FILES = {"copyjob": "copyjob-content.json", "datapipeline": "pipeline-content.json"}


@dataclass(frozen=True)
class Unread:
    """An item that could not be read. It is always reported, and it stops no other."""

    name: str
    message: str


@dataclass(frozen=True)
class Exports:
    definitions: tuple[Definition, ...] = ()
    unread: tuple[Unread, ...] = ()
    item_names: dict[str, str] = field(default_factory=dict)  # By id: Lakehouses and Warehouses too.
    workspace_id: str | None = None  # Known only for a live workspace, as are the rest.
    endpoint: str = FABRIC_ENDPOINT
    monitoring: tuple[str, str] | None = None  # Its KQL database's query URI and id.
    warnings: tuple[str, ...] = ()


def read_item(name: str, content: Node, schedules: Node | None) -> Definition:
    if content["properties"]["jobMode"] or content["activities"]:
        definition = read_copy_job(content, name)
    elif content["properties"]["activities"]:
        definition = read_pipeline(content, name)
    else:
        raise content.error(
            "has neither a Copy Job's properties.jobMode nor a pipeline's properties.activities"
        )
    return replace(definition, schedules=read_schedules(schedules)) if schedules else definition
