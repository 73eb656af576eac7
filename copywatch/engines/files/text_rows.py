"""Reads text files once, into typed Parquet, since a comparison scans its rows several times."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path

from checks.columns import ColumnType
from copywatch.engines.files.conversion import Conversion, conversion
from copywatch.engines.files.layouts import DIALECT, Layout, Rejected, Shelf, in_batches, json_lines, listed
from copywatch.engines.files.lines import LONGEST_LINE, BadFile, csv_records, json_records
from copywatch.engines.scratch import Scratch

# DuckDB would read a long number as a double. It goes through as text, behind a mark that is no character.
_MARK = "\ufdd0"
_LONG_MEMBER = r'([{,]\s*"(?:[^"\\]|\\.)*"\s*:\s*)(-?[\d.]{16,}(?:[eE][+-]?\d+)?)'
_LONG_NUMBERS_QUOTED = (
    rf"CASE WHEN regexp_matches(json, ':\s*-?[\d.]{{16}}') "
    rf"""THEN regexp_replace(json, '{_LONG_MEMBER}', '\1"{_MARK}\2"', 'g') ELSE json END"""
)
_SECONDS_BETWEEN_LOOKS, _LINES_BETWEEN_LOOKS = 0.1, 1_000
_NULL_WORDS = r"('null', '\n', 'none', 'nan', 'na')"


class TextRows:
    def __init__(self, shelf: Shelf, types: Mapping[str, ColumnType], key: Collection[str]) -> None:
        self._shelf, self._types, self._key = shelf, types, key
        self._numbers = count()
        self._selects: list[str] = []

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()

    def discard(self) -> None:
        if "_scratch" in vars(self):
            self._scratch.remove()

    def selects(self, layout: Layout, names: Sequence[str], places: Sequence[int]) -> list[str]:
        """`names` are the table's for the layout's columns. The selects hold until `discard`."""
        self._selects = []
        as_they_stand = partial(self._convert, layout, names, None)
        is_utf8 = self._shelf.declared.encoding == "utf-8"
        for place in in_batches(places, as_they_stand) if is_utf8 else places:
            self._shelf.tried(place, partial(self._convert_tidied, layout, names, place))
        return self._selects

    def _convert_tidied(self, layout: Layout, names: Sequence[str], place: int, path: str) -> None:
        """For another encoding, mixed line ends, or lines of spaces. It also finds a faulty line."""
        tidy = self._scratch.path / "tidy"
        try:
            self._write_tidied(layout, path, tidy)
            self._convert(layout, names, tidy, [place])
        except Rejected:
            raise BadFile(
                f"it cannot be read as {layout.format}", "Check the file, and its format."
            ) from None
        finally:
            self._scratch.discard(tidy)

    def _write_tidied(self, layout: Layout, path: str, tidy: Path) -> None:
        with tidy.open("w", encoding="utf-8", newline="") as out:
            if layout.format == "csv":
                write = csv.writer(out).writerow
                lines = (write(cells) for _, cells in self._records(layout, path))
            else:
                records = json_records(self._shelf.store, path, self._shelf.declared)
                lines = (out.write(f"{text}\n") for _, text, _ in records)
            while list(islice(lines, _LINES_BETWEEN_LOOKS)):
                self._scratch.require_room()

    def _records(self, layout: Layout, path: str) -> Iterator[tuple[int, list[str]]]:
        shelf, width = self._shelf, len(layout.names)
        if layout.format == "jsonl":
            for line, _, record in json_records(shelf.store, path, shelf.declared):
                members = {name.casefold(): value for name, value in record.items()}
                yield line, [str(members.get(name.casefold())) for name in layout.names]
            return
        for line, cells in csv_records(shelf.store, path, shelf.declared):
            if len(cells) < width or any(cells[width:]):
                advice = "Check `delimiter` and `quote`, or mend the file."
                raise BadFile(f"line {line} has {len(cells)} fields, not {width}", advice)
            if line > layout.header_line:
                yield line, cells[:width]

    def _convert(
        self, layout: Layout, names: Sequence[str], tidy: Path | None, places: Sequence[int]
    ) -> None:
        shelf, target = self._shelf, self._scratch.path / f"{next(self._numbers)}.parquet"
        declared = (
            shelf.declared.model_copy(update={"decimal": "."}) if layout.format == "jsonl" else shelf.declared
        )
        read = {n: conversion(f"c{n}", self._types[name], declared) for n, name in enumerate(names) if name}
        typed = {n: each for n, each in read.items() if each.sql != f"c{n}"}
        cells = self._cells(layout, [str(tidy)] if tidy else shelf.urls(places), is_tidy=bool(tidy))
        values = ", ".join(f"{each.sql} AS v{n}" for n, each in read.items())
        misfits = "".join(
            f", CASE WHEN v{n} IS NULL AND trim(c{n}) <> '' THEN c{n} END AS c{n}" for n in typed
        )
        kept = ", ".join(f"v{n}" for n in read)
        self._copy(
            target,
            f"COPY (SELECT {list(places)}[file_index::BIGINT + 1] AS cw_file, {kept}"
            f"{misfits} FROM (SELECT *, {values} FROM ({cells}))) TO {DIALECT.string(str(target))} "
            "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 30000)",
        )
        rows = f"read_parquet({listed([str(target)])}, hive_partitioning = false)"
        for n, each in typed.items():
            self._refuse_misread(layout, rows, n, names[n], each)
        columns = (
            f"CASE WHEN c{n} IS NULL THEN v{n} ELSE {each.stand_in} END" if each.stand_in else f"v{n}"
            for n, each in read.items()
        )
        named = ", ".join(f"{sql} AS {DIALECT.quote(names[n])}" for n, sql in zip(read, columns, strict=True))
        refused = "".join(f" AND cw_file <> {place}" for place in places if place in shelf.faults)
        self._selects.append(f"SELECT cw_file, {named} FROM {rows} WHERE true{refused}")

    def _copy(self, target: Path, sql: str) -> None:
        """DuckDB has no limit on what it writes, so the file is watched as it grows."""
        with ThreadPoolExecutor(1) as aside:
            copied = aside.submit(self._shelf.run, sql)
            try:
                while wait([copied], _SECONDS_BETWEEN_LOOKS).not_done:
                    self._scratch.require_room()
                self._scratch.require_room()
                copied.result()
            except BaseException:
                while not copied.done():
                    self._shelf.engine.db.interrupt()
                    wait([copied], _SECONDS_BETWEEN_LOOKS)
                self._scratch.discard(target)
                raise

    def _cells(self, layout: Layout, urls: Sequence[str], *, is_tidy: bool) -> str:
        """Each row that is not blank, as text in c0, c1 and so on."""
        declared, text = self._shelf.declared, DIALECT.string
        cells, gzip = [f"c{n}" for n in range(len(layout.names))], layout.gzip and not is_tidy
        if layout.format == "jsonl":
            return _members(layout.names, json_lines(urls, gzip), declared.null_text)
        if layout.header_line > 1 and not is_tidy:
            raise Rejected
        quote = '"' if is_tidy else declared.quote
        options = {
            "columns": str(dict.fromkeys(cells, "VARCHAR")),
            "header": str(declared.header and not is_tidy),
            "delim": text("," if is_tidy else layout.delimiter),
            "quote": text(quote),
            "escape": text(quote if is_tidy or not quote else declared.escape or quote),
            "nullstr": f"[{', '.join(map(text, {'', declared.null_text}))}]",
            "compression": text("gzip" if gzip else "none"),
            "max_line_size": str(LONGEST_LINE),
            "buffer_size": str(2 * LONGEST_LINE),
            "auto_detect": "false",
            "hive_partitioning": "false",
        }
        rows = f"read_csv({listed(urls)}, {', '.join(map(' = '.join, options.items()))})"
        return f"SELECT file_index, * FROM {rows} WHERE trim(concat({', '.join(cells)}), e' \\t\\x1a') <> ''"

    def _refuse_misread(self, layout: Layout, rows: str, n: int, name: str, read: Conversion) -> None:
        """A stray value is one row that differs. Many, or one in the key, put the whole file in doubt."""
        is_null_word = f"lower(trim(c{n})) IN {_NULL_WORDS}"
        telling = (
            "true" if name in self._key or not read.stand_in else f"{read.misdeclared} OR {is_null_word}"
        )
        found = self._shelf.engine.fetch(
            f"SELECT cw_file, arg_max(c{n}, ({telling})::INT), bool_and({is_null_word}) FROM {rows} "
            f"WHERE c{n} IS NOT NULL GROUP BY cw_file HAVING bool_or({telling}) "
            "OR (count(*) > 1 AND cw_file IN "
            f"(SELECT cw_file FROM {rows} GROUP BY cw_file HAVING count(c{n}) > count(v{n})))"
        )
        for place, value, all_null_words in found:
            option = "null_text" if all_null_words else read.option
            if option == "decimal" and not re.fullmatch(r"[\d\s.,+-]*\d\s*", value):
                option = ""
            advice = f"Set `{option}` as the job has it, or mend the file." if option else "Mend the file."
            if place not in self._shelf.faults:
                self._shelf.tried(
                    place, self._refusal(layout, n, value, f"{name} is not of type {read.type.name}", advice)
                )

    def _refusal(self, layout: Layout, n: int, value: str, fault: str, advice: str) -> Callable[[str], None]:
        def refuse(path: str) -> None:
            line = next((line for line, cells in self._records(layout, path) if cells[n] == value), None)
            units = " If that line holds units or a second header, take it out." * (
                line == 2 == layout.header_line + 1
            )
            raise BadFile(f"on line {line}, {fault}" if line else f"a value of {fault}", advice + units)

        return refuse


def _members(names: Sequence[str], lines: str, null_text: str) -> str:
    """As `_cells`. Lines may spell a name in different letter case."""
    paths = ", ".join(DIALECT.string("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    found = (
        f"SELECT file_index, json_extract_string({_LONG_NUMBERS_QUOTED}, [{paths}]) AS found FROM {lines} "
        r"WHERE NOT regexp_matches(json, '^\{\s*\}')"
    )
    spellings: dict[str, list[str]] = {}
    for place, name in enumerate(names, 1):
        spellings.setdefault(name.casefold(), []).append(f"found[{place}]")
    null = DIALECT.string(null_text) if null_text else "NULL"
    cells = (_unmarked(f"coalesce({', '.join(spellings[name.casefold()])})") for name in names)
    picked = ", ".join(f"nullif({cell}, {null}) AS c{n}" for n, cell in enumerate(cells))
    return f"SELECT file_index, {picked} FROM ({found})"


def _unmarked(cell: str) -> str:
    bare = rf"""regexp_replace({cell}, '"?{_MARK}([-+.\deE]+)"?', '\1', 'g')"""
    return f"CASE WHEN contains({cell}, '{_MARK}') THEN {bare} ELSE {cell} END"
