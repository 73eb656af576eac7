"""What a merge does to its target `d`, given the rows `s`. Names are quoted, and values are SQL."""

from collections.abc import Mapping
from dataclasses import dataclass

from copywatch.engines.sql.layout import listed


@dataclass(frozen=True)
class Update:
    """Of matched rows. An engine without MERGE also applies it to those that an `Insert` adds."""

    values: Mapping[str, str]
    condition: str | None = None


@dataclass(frozen=True)
class Delete:
    """Of matched rows."""


@dataclass(frozen=True)
class Insert:
    """Of the rows that match none."""

    values: Mapping[str, str]


Action = Update | Delete | Insert


def when_clause(action: Action) -> str:
    match action:
        case Update(values, condition):
            changes = listed(f"{name} = {value}" for name, value in values.items())
            return f"WHEN MATCHED{f' AND {condition}' if condition else ''} THEN\n  UPDATE SET {changes}"
        case Insert(values):
            return f"WHEN NOT MATCHED THEN INSERT ({listed(values)})\n  VALUES ({listed(values.values())})"
    return "WHEN MATCHED THEN DELETE"
