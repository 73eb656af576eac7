"""Which columns' values are compared, and what to say when they differ."""

import json
import re
from collections import Counter
from dataclasses import replace

from checks.columns import Family, find_name
from checks.findings import Unreadable
from checks.pairing import counterpart, is_ignored, pair
from checks.rows.comparison import Comparison
from checks.rows.proof import REMEMBERED
from checks.tables import Versions
from checks.wording import inflected, suggestion

_NEARLY_EVERY = 0.9
_FEWEST_ROWS = 5  # That show a column to differ throughout.


def with_values(comparison: Comparison) -> tuple[Comparison, tuple[str, ...]]:
    """The comparison with every other copied column, and a remark on those that cannot be compared."""
    ignored = _ignored(comparison)
    if comparison.versions is Versions.SNAPSHOTS:
        return comparison, ("Values were not compared: nothing tells which copy of a row is the newest.",)
    spec, source, destination = comparison.spec, comparison.source_table, comparison.destination_table
    taken = {part.name for part in (*comparison.key, comparison.watermark) if part}
    taken |= ignored
    values, left_out = [], []
    for column in source.columns:
        copied = counterpart(spec, column.name, destination.columns)
        if (
            copied is None
            or column.name in taken
            or (spec.columns and not find_name(column.name, spec.columns))
        ):
            continue
        same_spelling = (source.traits, column.type) == (destination.traits, copied.type)
        if Family.OTHER in (column.type.family, copied.type.family) and not same_spelling:
            left_out.append(column.name)
        else:
            values.append(pair(column, copied))
    remarks = (f"Not compared, as each side spells the type its own way: {', '.join(left_out)}.",)
    return replace(comparison, values=tuple(values)), remarks if left_out else ()


def altered_finding_words(
    columns: Counter[str], altered_rows: int, compared_rows: int
) -> tuple[str, str, str]:
    """The cause, advice and reason. `columns` may count only a sample of the altered rows."""
    most = max(columns.values(), default=0)
    widespread = altered_rows >= max(_FEWEST_ROWS, _NEARLY_EVERY * compared_rows)
    if not widespread or most < _NEARLY_EVERY * min(altered_rows, REMEMBERED):
        return (
            "An update kept its old watermark, the copy cut the values, or the destination was edited.",
            inflected(
                "Widen a column that cuts values, then copy [that row|those rows] again.", altered_rows
            ),
            "values_differ",
        )
    names = [name for name, rows in columns.most_common() if rows >= _NEARLY_EVERY * most]
    cause = " [differs|differ] in nearly every row: the job does not copy [it|them] as [it is|they are], "
    advice = "If that is meant, add `ignore_columns: [{}]` to the table. If not, mend the job and copy again."
    return (
        ", ".join(names) + inflected(cause + "or something changes [it|them] afterwards.", len(names)),
        advice.format(", ".join(map(_in_yaml, names))),
        "values_differ",
    )


def _in_yaml(name: str) -> str:
    is_plain = re.fullmatch(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z_]\w*", name, re.IGNORECASE)
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def _ignored(comparison: Comparison) -> set[str]:
    """The source's names for what `ignore_columns` lists."""
    spec = comparison.spec
    known = [c.name for c in (*comparison.source_table.columns, *comparison.destination_table.columns)]
    for name in spec.ignore_columns:
        if name.casefold() not in map(str.casefold, known):
            cause = f"Neither side has a column {name}, which `ignore_columns` names."
            raise Unreadable(cause, suggestion(name, known))
    for part in (*comparison.key, comparison.watermark):
        if part and is_ignored(spec, part.name):
            role = "watermark" if part is comparison.watermark else "key"
            raise Unreadable(
                f"`ignore_columns` names {part.name}, but rows are compared by that: it is the {role}.",
                "Take it out of `ignore_columns`.",
            )
    return {column.name for column in comparison.source_table.columns if is_ignored(spec, column.name)}
