"""Line breaks and indents in SQL that a person reads."""

from collections.abc import Iterable, Sequence
from textwrap import indent

_WIDTH = 90


def where_clause(tests: Sequence[str]) -> str:
    return "\nWHERE " + "\n  AND ".join(tests) if tests else ""


def bracketed(select: str) -> str:
    return f"(\n{indent(select, '  ')}\n)"


def listed(items: Iterable[str]) -> str:
    """Commas between, and a new line only between two items."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return ",\n    ".join(lines)
