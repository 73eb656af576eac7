"""One side of a copy: the system, the table or query, and whether copywatch can read it."""

import re
from dataclasses import replace

from checks.definitions.model import Dataset, System
from copywatch.engines.registry import ENGINES
from copywatch.exports.file_sets import FORMATS, container_of, read_files, store_of
from copywatch.exports.nodes import Node

_READ_BY = {connector: name for name, engine in ENGINES.items() for connector in engine.connectors}
_FILE_FORMATS = ("avro", "binary", "delimitedtext", "excel", "iceberg", "json", "orc", "parquet", "xml")
_QUERY_KEYS = ("sqlReaderQuery", "oracleReaderQuery", "query")
_PART = r"""(`(?:[^`]|``)+`|"(?:[^"]|"")+"|\[(?:[^\]]|\]\])+\]|[^.`"\[]+)"""
_QUALIFIED = re.compile(rf"(?:{_PART}\.)?{_PART}")
# Parameters and library variables hold still for a deployment. These change within a run.
_PER_RUN = re.compile(r"\b(?:item|activity|variables)\(", re.IGNORECASE)


def read_dataset(
    kind: str, connection: Node, names: Node, side: Node, source: Dataset | None = None
) -> Dataset:
    """`names` holds the schema and table, and `side` is the activity's source or destination."""
    if kind.lower() in FORMATS and names["location"]:
        return _files(kind, connection, names, side, source)
    system = _system(kind, connection, names)
    query = next(
        filter(Node.text, (names["querySettings"]["query"], *(side[key] for key in _QUERY_KEYS))), None
    )
    schema = names["schema"] or connection["typeProperties"]["schema"]
    obstacle = _system_obstacle(system, names) or _rows_obstacle(system, names, side, query)
    if query:
        return Dataset(system=system, query=None if query.expression else query.text(), obstacle=obstacle)
    if schema.expression or _table(names).expression:
        return Dataset(system=system, obstacle=obstacle)
    owner, table = _name_parts(names)
    return Dataset(system=system, schema=owner or schema.name(), table=table, obstacle=obstacle)


def _table(names: Node) -> Node:
    return names["table"] or names["tableName"]


def _name_parts(names: Node) -> tuple[str | None, str | None]:
    """`tableName` is spelt as in SQL, and so is a `table` in backticks."""
    text = _table(names).name() or ""
    is_sql = not names["table"] or text.startswith("`")
    if not (is_sql and (parts := _QUALIFIED.fullmatch(text))):
        return None, text or None
    schema, table = (
        part[1:-1].replace(part[-1] * 2, part[-1]) if part and part[0] in '`"[' else part
        for part in parts.groups()
    )
    return schema, table


def _files(kind: str, connection: Node, names: Node, side: Node, source: Dataset | None) -> Dataset:
    system = _system(f"{store_of(names)} files", connection, names)
    if not system.engine:
        return Dataset(system=system, obstacle=f"is files on {store_of(names)}, which has no reader")
    # An address with a query could hold a signature.
    address = (connection["typeProperties"]["containerUri"].text() or "").partition("?")[0]
    system = replace(system, database=container_of(names), server=address or None)
    return read_files(kind, system, names, side, source)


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
        return f"is files ({system.kind}), which have no reader"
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
    if expression := _table(names).expression or names["schema"].expression:
        return f"has a name that is an expression ({expression[:80]})"
    return None if _table(names).text() else "names no table"
