"""What someone asked for on the page, and what came of it. Only the latest of each sort is kept."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from hashlib import sha256

from copywatch.state.schedules import lasts

TASKS_KEPT = timedelta(days=7)


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    MUTE = "mute"
    LIFT = "lift"
    ACCEPT = "accept"
    CHECK = "check"
    EXPLAIN = "explain"
    REPAIR = "repair"

    @property
    def reads_tables(self) -> bool:
        return self not in (Action.ACKNOWLEDGE, Action.MUTE, Action.LIFT)


@dataclass(frozen=True)
class Passage:
    text: str
    is_code: bool = False


@dataclass(frozen=True, kw_only=True)
class Task:
    action: Action
    incident: str | None = None  # Or else a job, with or without a table.
    job: str | None = None
    table: str | None = None
    title: str = ""
    by: str
    reason: str = ""
    lasting: timedelta | None = None
    shown: str = ""  # Tells apart the showings of the form, and so a second tap from a second wish.
    asked_at: datetime
    holder: str | None = None
    held_until: datetime | None = None
    tries: int = 0  # Holders in a row that never came back.
    done: int = 0  # Tables,
    total: int = 0  # of so many.
    finished_at: datetime | None = None
    failed: bool = False
    output: tuple[Passage, ...] = ()

    @property
    def id(self) -> str:
        return sha256(repr((str(self.action), self.incident, self.job, self.table)).encode()).hexdigest()[:16]

    def is_held(self, now: datetime) -> bool:
        return lasts(self.held_until, now)
