"""A table's declared scope, in SQL for a person."""

from collections.abc import Iterable

from checks.tables import Between, Condition, IsNull, IsTrue, Not
from copywatch.engines.sql.script import Script


def spelt(sql: Script, conditions: Iterable[Condition], alias: str = "") -> list[str]:
    return [_spelt(sql, condition, alias) for condition in conditions]


def negated(test: str) -> str:
    """Unlike NOT, it holds where the test meets a NULL."""
    return f"CASE WHEN {test} THEN 1 ELSE 0 END = 0"


def _spelt(sql: Script, condition: Condition, alias: str) -> str:
    match condition:
        case IsNull(column):
            return f"{sql.name(column.name, alias)} IS NULL"
        case IsTrue(column):
            return sql.is_true(column, alias)
        case Not(inner):
            return negated(_spelt(sql, inner, alias))
        case Between(field, int(above), None):
            return sql.at_least(field, above + 1, alias)
        case Between(field, None, int(up_to)):
            return sql.at_most(field, up_to, alias)
    raise ValueError(f"{condition} is no part of a scope.")
