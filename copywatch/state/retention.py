"""How long each kind of record is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

# What a record belongs to: a sort of thing, and its names.
Owner = tuple[str | None, ...]


@dataclass(frozen=True)
class WithOwner:
    """Kept while the config names its owner, and for a while after."""

    owner_of: Callable[[str], Owner]  # From the record's key.


@dataclass(frozen=True)
class Expiring:
    """Kept for a span after a time that the record holds."""

    span: timedelta
    after: Callable[[Any], datetime | None]


@dataclass(frozen=True)
class SelfManaged:
    """Its writer deletes it, or there is only one."""


Retention = WithOwner | Expiring | SelfManaged


ROSTER_KEPT = timedelta(days=14)


@dataclass(frozen=True)
class Roster:
    """What one config names, by the keys of incidents' subjects."""

    at: datetime
    named: frozenset[str]
    left: dict[str, datetime]  # What it has lately ceased to name, and when.


@dataclass(frozen=True)
class Pruning:
    at: datetime
    # A digest of each departed owner's records, and since when they have not changed.
    unchanged: dict[str, datetime] = field(default_factory=dict)
    has_summaries: bool = False  # Incidents that an earlier release resolved have theirs too.


@dataclass(frozen=True)
class JobNames:
    """The name under which each item's records are filed, and a renaming that is under way."""

    by_item: dict[str, str] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)  # From the old name to the new.
    plan: str = ""
    lifted: bool = False  # Every record has left its old name.
