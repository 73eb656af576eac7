"""MySQL's types, and what checks may know of it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from checks.columns import ColumnType, Family
from checks.tables import Traits
from checks.type_names import (
    BINARY,
    DOUBLE,
    SINGLE,
    TEXT,
    Meaning,
    clock,
    decimal,
    integer,
    plain,
    sized,
    type_parser,
)
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.types import COMMON

_BOOLEAN = plain(Family.BOOLEAN)
_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1}
_TYPES: dict[str, Meaning] = {
    "tinyint": lambda sizes: (_BOOLEAN if sizes == [1] else integer(8))(sizes),
    "mediumint": integer(24),
    "bit": lambda sizes: (_BOOLEAN if sizes in ([], [1]) else integer(sizes[0], unsigned=True))(sizes),
    "year": integer(16),
    "decimal|numeric": decimal(10, 0),
    "float": SINGLE,
    "real": DOUBLE,
    "varchar": sized(Family.TEXT),
    "char": sized(Family.TEXT, padded=True),
    "longtext|enum|set": TEXT,
    "inet4|inet6": plain(Family.TEXT, length=45, usually_short=True),
    "binary|varbinary": sized(Family.BINARY),
    "longblob": BINARY,
    **{f"{size}text": plain(Family.TEXT, length=most, length_in_bytes=True) for size, most in _BYTES.items()},
    **{f"{size}blob": plain(Family.BINARY, length=most) for size, most in _BYTES.items()},
    "time": clock(Family.TIME, 0),
    "datetime": clock(Family.TIMESTAMP, 0),
    "timestamp": clock(Family.TIMESTAMP, 0, zoned=True),
}
_parse_bare = type_parser(COMMON | _TYPES)
_SPELLING = re.compile(r"(?is)(.*?)( unsigned)?(?: zerofill)?(?: character set (\w+))?$")


def _parse_type(spelling: str) -> ColumnType:
    [(bare, unsigned, charset)] = _SPELLING.findall(spelling.strip())[:1]
    kind = replace(_parse_bare(bare), name=spelling, code_page=charset not in ("", "utf8mb4"))
    if unsigned and kind.family in (Family.INTEGER, Family.BOOLEAN):
        return replace(kind, family=Family.INTEGER, bits=kind.bits or 8, unsigned=True)
    if bare.lower().startswith(("enum(", "set(")):
        labels = [len(label.replace("''", "'")) for label in re.findall(r"'((?:[^']|'')*)'", bare)] or [0]
        longest = max(labels) if bare.lower().startswith("enum") else sum(labels) + len(labels) - 1
        return replace(kind, length=longest)
    return kind


def _stable_hash(key: Sequence[str], copies: int) -> str:
    return f"CRC32(CONCAT_WS('|', {', '.join(quoted(name, '``') for name in key)})) % {copies}"


TRAITS = Traits(
    atomic_runs=False,
    scans_columns_cheaply=False,
    text_has_length=True,
    parse_type=_parse_type,
    stable_hash=_stable_hash,
)
