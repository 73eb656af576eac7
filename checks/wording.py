"""Counts, durations, times and near misses, spelt one way in every message."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
_YEAR = timedelta(days=365)


def counted(count: int, one: str = "row", many: str | None = None) -> str:
    """`counted(14000)` is "14,000 rows"; `counted(1, "row is", "rows are")` is "1 row is"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def inflected(text: str, count: int) -> str:
    """`inflected("[It is|They are] lost.", 1)` is "It is lost."."""
    return re.sub(r"\[([^|\]]*)\|([^|\]]*)\]", r"\1" if count == 1 else r"\2", text)


def duration(span: timedelta) -> str:
    """The two largest units, such as "2 h 5 min", or whole years."""
    if span >= 2 * _YEAR:
        return counted(span // _YEAR, "year")
    rest = round(span.total_seconds())
    parts: list[str] = []
    for name, seconds in _UNITS:
        amount, rest = divmod(rest, seconds)
        if amount or parts:
            parts.append(f"{amount} {name}" if amount else "")
    return " ".join(parts[:2]).strip() or "0 s"


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC).isoformat(' ')[:16]} UTC"  # Several times as fast as strftime.


def upcoming(at: datetime, now: datetime) -> str:
    """Such as "Thursday 06:00 UTC", while the day's name can mean only one day."""
    return f"{at.astimezone(UTC):%A %H:%M} UTC" if now <= at < now + timedelta(days=6) else moment(at)


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid word, or else the first few."""
    spelling = {name.casefold(): name for name in valid}
    for nearest in get_close_matches(word.casefold(), spelling, n=1, cutoff=0.5):
        return f"Did you mean '{spelling[nearest]}'?"
    names = list(spelling.values())
    return f"Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else ''}." if names else ""


def in_yaml(name: str) -> str:
    is_plain = re.fullmatch(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z_]\w*", name, re.IGNORECASE)
    return name if is_plain else json.dumps(name, ensure_ascii=False)
