"""Finds the same job or table in the exports, in the lock and in the config."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from copywatch.config.jobs import TableRef
from copywatch.exports.round_trip import plain

Key = Callable[[Any], Hashable]


@dataclass
class Versions:
    """None where it is absent."""

    exported: Any = None
    locked: Any = None
    configured: Any = None


def pair(left: Sequence[Any], right: Sequence[Any], *keys: Key) -> dict[int, int]:
    """Positions in `left` to positions in `right`. Each key pairs what the earlier ones left, if unique."""
    pairs: dict[int, int] = {}
    for key in keys:
        if len(pairs) == min(len(left), len(right)):
            break
        lefts, rights = _grouped(left, key, set(pairs)), _grouped(right, key, set(pairs.values()))
        pairs |= {
            found[0]: rights[value][0]
            for value, found in lefts.items()
            if value and len(found) == len(rights[value]) == 1
        }
    return pairs


def _grouped(entries: Sequence[Any], key: Key, paired: set[int]) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for position, entry in enumerate(entries):
        if position not in paired:
            groups[key(entry)].append(position)
    return groups


def line_up(
    exported: Sequence[Any],
    locked: Sequence[Any],
    configured: Sequence[Any],
    *,
    to_lock: dict[int, int],
    to_config: dict[int, int],
    keys: Sequence[Key],
) -> list[Versions]:
    """`to_config` leads from the lock. What the lock lacks is paired with the config by `keys`."""
    known = [
        Versions(None, entry, configured[to_config[n]] if n in to_config else None)
        for n, entry in enumerate(locked)
    ]
    for position, n in to_lock.items():
        known[n].exported = exported[position]
    new = [Versions(entry) for n, entry in enumerate(exported) if n not in to_lock]
    claimed = set(to_config.values())
    rest = [entry for n, entry in enumerate(configured) if n not in claimed]
    pairs = pair([versions.exported for versions in new], rest, *keys)
    for position, n in pairs.items():
        new[position].configured = rest[n]
    paired = set(pairs.values())
    return [*known, *new, *(Versions(configured=entry) for n, entry in enumerate(rest) if n not in paired)]


def table_name(table: Any, side: str = "destination") -> str:
    """The same however the reference is spelt."""
    try:
        reference = TableRef.model_validate(plain(table.get(side)))
    except ValidationError:
        return str(plain(table.get(side)) or "")
    return reference.query or str(reference)


def line_up_tables(
    exported: Sequence[Any], locked: Sequence[Any], configured: Sequence[Any]
) -> list[Versions]:
    keys = (lambda table: table_name(table).casefold(), lambda table: table_name(table, "source").casefold())
    return line_up(
        exported,
        locked,
        configured,
        to_lock=pair(exported, locked, *keys),
        to_config=pair(locked, configured, *keys),
        keys=keys,
    )
