"""What a reader asks of the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

from copywatch.status.history import period_of


@dataclass(frozen=True, kw_only=True)
class PageRequest:
    first_day: str | None = None  # As it was typed.
    last_day: str | None = None
    job: str | None = None  # With `table`, or `incident`: the one thing to show, in full.
    table: str | None = None
    incident: str | None = None
    config: Path | None = None  # What the commands need after --config.
    served: bool = False  # Over HTTP, so that a link can ask for another page.

    @classmethod
    def from_query(cls, query: Mapping[str, str], config: Path | None = None) -> "PageRequest":
        """Refuses a bad period, before any state is read."""
        first, last = query.get("from") or None, query.get("to") or None
        period_of(first, last, datetime.now(UTC))
        return cls(
            first_day=first,
            last_day=last,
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
