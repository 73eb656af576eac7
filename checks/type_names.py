"""From an engine's spelling of a type to the one type model."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from checks.columns import ColumnType, Family, unit_of

# The numbers in a type's brackets, to the fields of its `ColumnType`.
Meaning = Callable[[list[int]], dict[str, Any]]


def plain(family: Family, **fields: Any) -> Meaning:
    return lambda _: {"family": family, **fields}


def integer(bits: int, unsigned: bool = False) -> Meaning:
    return plain(Family.INTEGER, bits=bits, unsigned=unsigned)


def decimal(*default: int) -> Meaning:
    def fields(sizes: list[int]) -> dict[str, Any]:
        given = [*sizes, 0] if sizes else default
        return {"family": Family.DECIMAL, **dict(zip(("precision", "scale"), given, strict=False))}

    return fields


def sized(family: Family, **fields: Any) -> Meaning:
    return lambda sizes: {"family": family, "length": sizes[0] if sizes else None, **fields}


def clock(family: Family, digits: int, **fields: Any) -> Meaning:
    return lambda sizes: {"family": family, "unit": unit_of(sizes[0] if sizes else digits), **fields}


TEXT, BINARY = plain(Family.TEXT), plain(Family.BINARY)
SINGLE, DOUBLE = plain(Family.FLOAT, bits=32), plain(Family.FLOAT, bits=64)


def type_parser(meanings: dict[str, Meaning]) -> Callable[[str], ColumnType]:
    """Keys are names, with | between synonyms. A name's last meaning wins, and one with none is `OTHER`."""
    known = {name: meaning for names, meaning in meanings.items() for name in names.split("|")}

    @lru_cache(maxsize=4096)
    def parse_type(spelling: str) -> ColumnType:
        typed = spelling.strip().lower()
        brackets = re.search(r"\(.*\)", typed, re.DOTALL)
        name = " ".join(typed.replace(brackets[0], " ").split()) if brackets else typed
        sizes = [int(size) for size in re.findall(r"-?\d+", brackets[0])] if brackets else []
        return ColumnType(name=spelling, **known.get(name, plain(Family.OTHER))(sizes))

    return parse_type
