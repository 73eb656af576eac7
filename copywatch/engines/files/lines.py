"""A text file, record by record: for its header, and for what DuckDB cannot read or cannot place."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

from copywatch.config.file_formats import FileFormat
from copywatch.engines.files.store import Store

LONGEST_LINE = 2**21
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}
_UNDECODED = re.compile("[\0\udc80-\udcff]")
# Those to keep, or else half of a character, as a cut text ends in. A copy has U+FFFD for that.
_ESCAPES = re.compile(r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w")


class Fractional(str):
    """A JSON number that is not written as an integer."""


class BadFile(Exception):
    """Its words go on cards, so they hold neither the file's name nor a value."""

    def __init__(self, fault: str, advice: str = "Mend the file, or move it away.") -> None:
        super().__init__(fault)
        self.fault, self.advice = fault, advice


def format_of(path: str, declared: FileFormat) -> str:
    if found := declared.format or _FORMATS.get(_extension(path)):
        return found
    raise BadFile(
        "its extension tells no format", "Set `format`, or narrow `files` to the files that are copied."
    )


def delimiter_of(path: str, declared: FileFormat) -> str:
    return declared.delimiter or ("\t" if _extension(path) == ".tsv" else ",")


def is_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")


def csv_records(store: Store, path: str, declared: FileFormat) -> Iterator[tuple[int, list[str]]]:
    """With the line on which each begins. Blank ones are left out."""
    csv.field_size_limit(LONGEST_LINE)
    quote, escape, line = declared.quote, declared.escape, 1
    with _lines(store, path, declared) as lines:
        if quote and escape not in ("", quote):
            # The csv module would apply it outside quotes too.
            escaped = re.compile(f"{re.escape(escape)}([{re.escape(quote + escape)}])")
            lines = (
                escaped.sub(lambda m: m[1] * (1 + (m[1] == quote)), t) if quote in t else t for t in lines
            )
        reader = csv.reader(
            lines,
            delimiter=delimiter_of(path, declared),
            quotechar=quote or None,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            strict=True,
        )
        try:
            for cells in reader:
                if "".join(cells).strip(" \t\x1a"):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            advice = "Check `delimiter`, `quote` and `escape`, or mend the file."
            raise BadFile(f"line {line} has a quote that does not end its field", advice) from None


def json_records(store: Store, path: str, declared: FileFormat) -> Iterator[tuple[int, str, dict[str, Any]]]:
    with _lines(store, path, declared) as lines:
        for line, text in enumerate(lines, start=1):
            if text := text.strip().removesuffix("\x1a"):
                text = _ESCAPES.sub(lambda found: found[1] or "\ufffd", text)
                try:
                    record = json.loads(text, parse_float=Fractional, parse_int=str, parse_constant=str)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise BadFile(
                        f"line {line} is not a JSON object", "`format: jsonl` needs one on each line."
                    )
                yield line, text, record


@contextmanager
def _lines(store: Store, path: str, declared: FileFormat) -> Iterator[Iterator[str]]:
    def checked(text: io.TextIOWrapper) -> Iterator[str]:
        for line, content in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), start=1):
            if _UNDECODED.search(content):
                raise BadFile(f"line {line} is not {declared.encoding} text", advice)
            if len(content) >= LONGEST_LINE:
                raise BadFile(f"line {line} is longer than 2 MB")
            yield content.removeprefix("\ufeff") if line == 1 else content

    advice = "Set `encoding` as the job has it. Excel saves windows-1252, or as Unicode text utf-16."
    with store.open(path) as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if is_gzip(path) else raw
        try:
            yield checked(io.TextIOWrapper(stream, declared.encoding, "surrogateescape", newline=""))
        except UnicodeError:
            raise BadFile(f"it is not {declared.encoding} text", advice) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise BadFile("it is not a whole gzip file") from None


def _extension(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix
