"""pipeline-content.json"""

import re
from collections.abc import Iterator
from dataclasses import replace

from checks.definitions.model import Copy, Dataset, Definition
from checks.jobs import Partitioning, Write
from copywatch.exports.columns import read_columns, read_write
from copywatch.exports.datasets import read_dataset
from copywatch.exports.file_sets import into_files
from copywatch.exports.nodes import Node

_BRANCHES = ("activities", "ifTrueActivities", "ifFalseActivities", "defaultActivities")
_DEEPEST = 20
_MOST_COPIES = 256
_EMPTIES_TABLE = re.compile(r"\b(?:truncate\s+table|drop\s+table|delete)\b")
_FILTERED_DELETE = re.compile(r"(?s)\bdelete\b.{0,2000}\b(?:where|join)\b")


def read_pipeline(content: Node, name: str) -> Definition:
    activities = list(_flattened(content["properties"]["activities"], active=True, depth=0))
    running = [activity for activity, active in activities if active]
    copying = [activity for activity in running if _moves_data(activity)]
    timeouts = (activity["policy"]["timeout"].timespan() for activity in copying)
    return Definition(
        name=name,
        origin=content.origin,
        is_pipeline=True,
        timeout=max(filter(None, timeouts), default=None),
        copies=tuple(_copy(activity) for activity in copying if activity["type"].word() == "copy"),
        inactive=tuple(_label(step) for step, active in activities if not active and _moves_data(step)),
        invokes=tuple(dict.fromkeys(filter(None, map(_invoked, running)))),
    )


def _flattened(activities: Node, *, active: bool, depth: int) -> Iterator[tuple[Node, bool]]:
    for activity in activities.items():
        if depth > _DEEPEST:
            raise activity.error(f"is nested more than {_DEEPEST} deep")
        runs = active and activity["state"].word() != "inactive"
        yield activity, runs
        settings = activity["typeProperties"]
        cases = (case["activities"] for case in settings["cases"].items())
        for branch in (*(settings[key] for key in _BRANCHES), *cases):
            yield from _flattened(branch, active=runs, depth=depth + 1)


def _moves_data(activity: Node) -> bool:
    return activity["type"].word() in ("copy", "invokecopyjob")


def _label(activity: Node) -> str:
    return f"activity '{activity['name'].name() or activity.place}'"


def _invoked(activity: Node) -> str | None:
    settings = activity["typeProperties"]
    match activity["type"].word():
        case "invokecopyjob":
            return settings["copyJobId"].word()
        case "invokepipeline":
            return settings["pipelineId"].word()
        case "executepipeline":
            return settings["pipeline"]["referenceName"].word()
    return None


def _copy(activity: Node) -> Copy:
    settings = activity["typeProperties"]
    source, sink, translator = settings["source"], settings["sink"], settings["translator"]
    origin = _dataset(source)
    destination = _dataset(sink, origin)
    write = into_files(origin, destination, incremental=False) or _write(sink, destination.table or "")
    columns = read_columns(translator, source["additionalColumns"], sink, write)
    conversion = translator["typeConversionSettings"]
    return Copy(
        activity=_label(activity),
        source=origin,
        destination=destination,
        write=write,
        keys=columns.keys,
        mappings=columns.mappings,
        audit_column=columns.audit_column,
        allows_truncation=conversion["allowDataTruncation"].flag(default=True),
        skips_incompatible_rows=settings["enableSkipIncompatibleRow"].flag(),
        partition=_partition(source, settings["parallelCopies"].number()),
    )


def _dataset(side: Node, source: Dataset | None = None) -> Dataset:
    dataset = side["datasetSettings"]
    # A Fabric item is described in a block of its own; an external system only by its connection's id.
    link = dataset["connectionSettings"] or dataset["linkedService"]
    connection = link["properties"] or dataset
    found = read_dataset(dataset["type"].name() or "", connection, dataset["typeProperties"], side, source)
    return replace(found, system=replace(found.system, name=link["name"].name()))


def _write(sink: Node, table: str) -> Write | None:
    for statement in sink["preCopyScript"].word().split(";"):
        # An expression there nearly always spells the activity's own table.
        names_table = "@" in statement or re.search(rf"(?<!\w){re.escape(table.lower())}(?!\w)", statement)
        if names_table and _EMPTIES_TABLE.search(statement) and not _FILTERED_DELETE.search(statement):
            return Write.OVERWRITE
    return read_write(sink["tableActionOption"] or sink["writeBehavior"] or sink["writeMethod"])


def _partition(source: Node, copies: int | None) -> Partitioning | None:
    if source["partitionOption"].word() != "dynamicrange" or not copies or not 2 <= copies <= _MOST_COPIES:
        return None
    column = source["partitionSettings"]["partitionColumnName"]
    name = column.name()
    return Partitioning(name, copies) if name and not column.expression else None
