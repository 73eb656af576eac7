"""One side of a copy: the system, the table or query, and whether copywatch can read it."""

import re

from checks.definitions.model import Dataset, System
from copywatch.engines.registry import ENGINES
from copywatch.exports.nodes import Node

_READ_BY = {connector: name for name, engine in ENGINES.items() for connector in engine.connectors}
_FILE_FORMATS = ("avro", "binary", "delimitedtext", "excel", "iceberg", "json", "orc", "parquet", "xml")
_QUERY_KEYS = ("sqlReaderQuery", "oracleReaderQuery", "query")
# Parameters and library variables hold still for a deployment. These change within a run.
_PER_RUN = re.compile(r"\b(?:item|activity|variables)\(", re.IGNORECASE)


def read_dataset(kind: str, connection: Node, names: Node, side: Node) -> Dataset:
    """`names` holds the schema and table, and `side` is the activity's source or destination."""
    system = _system(kind, connection, names)
    query = next(
        filter(Node.text, (names["querySettings"]["query"], *(side[key] for key in _QUERY_KEYS))), None
    )
    schema = names["schema"] or connection["typeProperties"]["schema"]
    obstacle = _system_obstacle(system, names) or _rows_obstacle(system, names, side, query)
    if query:
        return Dataset(system=system, query=None if query.expression else query.text(), obstacle=obstacle)
    if schema.expression or names["table"].expression:
        return Dataset(system=system, obstacle=obstacle)
    return Dataset(system=system, schema=schema.name(), table=names["table"].name(), obstacle=obstacle)


def _system(kind: str, connection: Node, names: Node) -> System:
    kind = re.sub(r"(?i)table$", "", kind)
    settings = connection["typeProperties"]
    workspace = settings["workspaceId"].word()
    engine = _READ_BY.get(kind.lower())
    return System(
        kind=kind,
        engine=engine,
        traits=ENGINES[engine].traits if engine else None,
        connection_id=connection["externalReferences"]["connection"].text(),
        workspace_id=workspace if workspace.strip("0-") else None,
        item_id=settings["artifactId"].word() or None,
        server=settings["endpoint"].name(),
        database=(names["database"] or settings["database"]).name(),
    )


def _system_obstacle(system: System, names: Node) -> str | None:
    if system.kind.lower() in _FILE_FORMATS or names["location"]:
        return f"is files ({system.kind}), not a table"
    if not system.engine:
        return f"is {system.kind}, which has no reader" if system.kind else "is not described in the export"
    address = (system.item_id or system.connection_id, system.database)
    if any(_PER_RUN.search(part or "") for part in address):
        return "has a connection that an expression chooses at run time"
    return None


def _rows_obstacle(system: System, names: Node, side: Node, query: Node | None) -> str | None:
    if side["sqlReaderStoredProcedureName"].text():
        return "is a stored procedure"
    if query and query.expression:
        return "is a query that an expression builds at run time"
    if query:
        return ENGINES[system.engine].query_obstacle if system.engine else None
    if side["versionAsOf"].value or side["timestampAsOf"].value:
        return "is an earlier version of its table"
    if expression := names["table"].expression or names["schema"].expression:
        return f"has a name that is an expression ({expression[:80]})"
    return None if names["table"].text() else "names no table"
