"""Which columns of a view or query are computed from the clock or from chance."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from checks.columns import Column

if TYPE_CHECKING:
    from sqlglot import exp

# The definition of the view with this schema (or none) and name. None for anything else.
Definitions = Callable[[str, str], str | None]

_VOLATILE = re.compile(
    r"now|today|timeofday|(get_)?current_(date|time|user|role|local).*|localtime(stamp)?|utc_(date|time).*"
    r"|(clock|statement|transaction)_timestamp|get(utc)?date|sys(utc)?date.*|(session|system)_user|suser_.*"
    r"|rand(om)?(_normal)?|gen_random_.*|crypt_gen_random|uuid(v[47]|_generate_v[14].*)?|newid"
)


def changing_columns(
    sql: str | None, columns: Sequence[Column], dialect: str, views: Definitions
) -> list[str]:
    """None are found in SQL that cannot be parsed."""
    query = _parsed(sql, dialect)
    if query is None:
        return []
    names = _changing_names(query, dialect, views, set())
    if not query.is_star and len(query.selects) == len(columns):
        return [columns[place].name for place in sorted(_changing_places(query, names))]
    return [column.name for column in columns if column.name.casefold() in names]


def _parsed(sql: str | None, dialect: str) -> "exp.Query | None":
    if not sql:
        return None
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    with suppress(SqlglotError, RecursionError):
        return parse_one(sql, dialect=dialect).find(exp.Query)
    return None


def _changing_names(
    query: "exp.Query", dialect: str, views: Definitions, seen: set[tuple[str, str]]
) -> set[str]:
    """At any depth, and by name alone: a namesake of a changing column counts as one."""
    from sqlglot import exp

    names: set[str] = set()
    for table in query.find_all(exp.Table):
        if (table.db, table.name) not in seen:
            seen.add((table.db, table.name))
            if view := _parsed(views(table.db, table.name), dialect):
                names |= _changing_names(view, dialect, views, seen)
    known = -1
    while known < len(names):
        known = len(names)
        for inner in query.find_all(exp.Select, exp.SetOperation):
            renamed = inner.parent.alias_column_names if inner.parent else []
            outputs = [*renamed, *(each.alias_or_name for each in inner.selects[len(renamed) :])]
            names |= {outputs[place].casefold() for place in _changing_places(inner, names)}
    return names


def _changing_places(query: "exp.Query", names: set[str]) -> set[int]:
    from sqlglot import exp

    if isinstance(query, exp.SetOperation):
        places = _changing_places(query.left, names) | _changing_places(query.right, names)
        return {place for place in places if place < len(query.selects)}

    def changes(node: object) -> bool:
        if isinstance(node, exp.Column):
            name = node.name.casefold()
            return name in names or (name in ("current_date", "current_timestamp") and not node.this.quoted)
        if isinstance(node, exp.Anonymous):
            name = node.name.lower()
            return len(node.expressions) == 1 if name == "age" else bool(_VOLATILE.fullmatch(name))
        return isinstance(node, exp.Func) and bool(_VOLATILE.fullmatch(node.sql_name().lower()))

    return {place for place, each in enumerate(query.selects) if any(map(changes, each.walk()))}
