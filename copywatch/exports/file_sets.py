"""A side of a copy that is files: which ones, and how they are written."""

import re

from pydantic import ValidationError

from checks.definitions.model import Dataset, System
from checks.jobs import Write
from copywatch.config.jobs import TableRef
from copywatch.exports.nodes import Node

FORMATS = {"delimitedtext": "csv", "parquet": "parquet", "json": "jsonl", "binary": "binary"}
_EXTENSIONS = {"csv": ".txt", "parquet": ".parquet", "jsonl": ".json"}
_OPTIONS = {
    "columnDelimiter": "delimiter",
    "quoteChar": "quote",
    "escapeChar": "escape",
    "encodingName": "encoding",
    "nullValue": "null_text",
}


def store_of(names: Node) -> str:
    """Lakehouse, AzureBlobFS or the like."""
    return re.sub(r"(?i)location$", "", names["location"]["type"].name() or "")


def container_of(names: Node) -> str | None:
    return (names["location"]["container"] or names["location"]["fileSystem"]).name()


def read_files(kind: str, system: System, names: Node, side: Node, source: Dataset | None) -> Dataset:
    """`source` is given for a destination, whose files are named after it."""
    form, store, location = FORMATS[kind.lower()], side["storeSettings"], names["location"]
    parts = (
        store["wildcardFolderPath"] or location["folderPath"],
        store["wildcardFileName"] or location["fileName"],
    )
    if obstacle := _obstacle(form, names, side, parts):
        return Dataset(system=system, obstacle=obstacle)
    folder, name = ((part.text() or "").strip("/") for part in parts)
    if source:
        name = _written_name(name, form, side, source)
    elif not name or re.search(r"[*?]", name):
        name = "**/" * store["recursive"].flag(default=True) + (name or "*")
    pattern = "/".join(filter(None, (folder, name)))
    options = {"format": form} | (_text_options(names) if form in ("csv", "jsonl") else {})
    if form == "csv" and not names["firstRowAsHeader"].flag():
        options["header"] = "false"
    try:
        TableRef.model_validate({"files": pattern} | options)
    except ValidationError as error:
        setting = error.errors()[0]["loc"]
        return Dataset(
            system=system, obstacle=f"is files with a {''.join(map(str, setting))} that cannot be read"
        )
    return Dataset(system=system, files=pattern, file_options=tuple(options.items()))


def into_files(source: Dataset, destination: Dataset, *, incremental: bool) -> Write | None:
    """A file replaces its namesake. Only the changes of a table land in new files."""
    if not destination.files:
        return None
    return (
        Write.APPEND if incremental and not source.files else Write.MERGE if incremental else Write.OVERWRITE
    )


def _obstacle(form: str, names: Node, side: Node, parts: tuple[Node, Node]) -> str | None:
    settings, store = side["formatSettings"], side["storeSettings"]
    if any(part.expression for part in (*parts, *(names[key] for key in _OPTIONS))):
        return "is files whose path or format is an expression"
    if any(store[key] for key in ("fileListPath", "prefix", "modifiedDatetimeStart", "modifiedDatetimeEnd")):
        return "is files that a list, a prefix or a range of times chooses"
    if settings["skipLineCount"].number() or settings["filePattern"].word() == "arrayofobjects":
        return "is files that are not one row to a line"
    codec = (names["compression"]["type"] or names["compressionCodec"]).word()
    if form != "parquet" and codec not in ("", "none") and (form == "binary" or codec != "gzip"):
        return f"is files that are packed as {codec}"
    return None


def _written_name(name: str, form: str, side: Node, source: Dataset) -> str:
    if name:
        return name
    own = (source.files or "*").rpartition("/")[2]
    if re.search(r"[*?]", own) or side["storeSettings"]["copyBehavior"].word() not in (
        "",
        "preservehierarchy",
    ):
        return "**"
    extension = side["formatSettings"]["fileExtension"].text() or _EXTENSIONS.get(form)
    return re.sub(r"\.[^.]*$", "", own) + extension if extension else own


def _text_options(names: Node) -> dict[str, str]:
    given = {
        option: names[key].value for key, option in _OPTIONS.items() if isinstance(names[key].value, str)
    }
    usual = {
        "delimiter": ",",
        "quote": '"',
        "escape": given.get("quote"),
        "encoding": "UTF-8",
        "null_text": "",
    }
    return {option: value for option, value in given.items() if value != usual[option]}
