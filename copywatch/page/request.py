"""What a reader asks of the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import urlencode

from copywatch.base.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class PageRequest:
    first_day: date | None = None
    last_day: date | None = None
    job: str | None = None  # With `table`, or `incident`: the one thing to show, in full.
    table: str | None = None
    incident: str | None = None
    config: Path | None = None  # What the commands need after --config.
    served: bool = False  # Over HTTP, so that a link can ask for another page.

    @classmethod
    def from_query(cls, query: Mapping[str, str], config: Path | None = None) -> "PageRequest":
        if query.get("table") and not query.get("job"):
            raise UsageError("`table` needs `job` beside it.")
        return cls(
            first_day=_day(query, "from"),
            last_day=_day(query, "to"),
            job=query.get("job") or None,
            table=query.get("table") or None,
            incident=query.get("incident") or None,
            config=config,
            served=True,
        )

    def link(self, **detail: str | None) -> str:
        """To another served page, for the same period."""
        query = {"from": self.first_day, "to": self.last_day, **detail}
        return "?" + urlencode({name: value for name, value in query.items() if value})


def _day(query: Mapping[str, str], name: str) -> date | None:
    text = query.get(name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError(f"`{name}` must be a day, such as 2026-03-02.") from None
