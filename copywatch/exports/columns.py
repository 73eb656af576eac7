"""Mappings, keys and write modes, which Copy Jobs and pipelines spell nearly alike."""

import re
from dataclasses import dataclass

from checks.columns import find_name
from checks.definitions.model import ColumnMapping, DeclaredColumn
from checks.jobs import Write
from copywatch.exports.nodes import Node

_WRITES = {
    **dict.fromkeys(("", "append", "insert", "bulkinsert", "copycommand"), Write.APPEND),
    **dict.fromkeys(("overwrite", "overwriteschema"), Write.OVERWRITE),
    **dict.fromkeys(("upsert", "merge"), Write.MERGE),
    "scd2": Write.SCD2,
}


@dataclass(frozen=True)
class Columns:
    mappings: tuple[ColumnMapping, ...]
    keys: tuple[str, ...]
    audit_column: str | None
    bound_column: str | None


def read_write(mode: Node) -> Write | None:
    return _WRITES.get(mode.word())


def read_column(node: Node) -> DeclaredColumn | None:
    """None for a column that is given by position or by a JSON path."""
    name = node["name"].name()
    if name is None or node["name"].expression:
        return None
    return DeclaredColumn(
        name=name,
        interim=node["type"].word() or None,
        physical=node["physicalType"].word() or None,
        length=-1 if str(node["length"].value).strip().lower() == "max" else node["length"].number(),
        precision=node["precision"].number(),
        scale=node["scale"].number(),
    )


def read_columns(translator: Node, added: Node, destination: Node, write: Write | None) -> Columns:
    """`added` lists the columns that the job makes up. A mapping names them as if the source had them."""
    mappings = _mappings(translator)
    made_up = {name: column["value"].value for column in added.items() if (name := column["name"].name())}
    renamed = {mapping.source.name: mapping.destination.name for mapping in mappings}

    def filled_by(token: str) -> str | None:
        names = (name for name, value in made_up.items() if re.fullmatch(token, str(value).upper()))
        return next(
            (_through(renamed, name) for name in names if not renamed or find_name(name, renamed)), None
        )

    # An upsert names its keys as the destination does. Keys stay in the file when the mode is changed.
    keys = (destination["upsertSettings"]["keys"] or destination["keyColumns"]).items()
    keyed = write in (Write.MERGE, Write.SCD2) and not any(key.expression for key in keys)
    original = {new: old for old, new in renamed.items()}
    key_names = (_through(original, name) for key in keys if keyed and (name := key.name()))
    return Columns(
        mappings=tuple(mapping for mapping in mappings if not find_name(mapping.source.name, made_up)),
        keys=tuple(dict.fromkeys(name for name in key_names if not find_name(name, made_up))),
        audit_column=filled_by(r"\$\$NOW"),
        bound_column=filled_by(r"\$\$.*UPPER.?BOUND.*"),  # Microsoft does not document its spelling.
    )


def _mappings(translator: Node) -> list[ColumnMapping]:
    pairs = translator["mappings"].items()
    columns = (
        (read_column(pair["source"]), read_column(pair["destination"] or pair["sink"])) for pair in pairs
    )
    return [ColumnMapping(source, destination) for source, destination in columns if source and destination]


def _through(names: dict[str, str], name: str) -> str:
    return names.get(find_name(name, names) or name, name)
