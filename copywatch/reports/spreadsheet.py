"""CSV in which a spreadsheet finds no formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from copywatch.engines.sql.dialect import NUMBER

# Text that already starts with an apostrophe gets another, so that the change can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


def write_rows(file: TextIO, rows: Iterable[Sequence[object]], line_end: str = "\r\n") -> int:
    """Returns the number of rows."""
    count = 0
    bare = csv.writer(file, lineterminator=line_end)
    quoted = csv.writer(file, lineterminator=line_end, quoting=csv.QUOTE_ALL)
    for row in rows:
        # In some countries a spreadsheet starts a new cell at a semicolon.
        splits = any(isinstance(cell, str) and (";" in cell or "\t" in cell or "\r" in cell) for cell in row)
        (quoted if splits else bare).writerow(map(_defused, row))
        count += 1
    return count


def _defused(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
