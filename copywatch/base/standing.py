"""What is known of one table, in the form that every report shows."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto

from checks.wording import counted, inflected, moment, upcoming


class Standing(StrEnum):
    """Worst first."""

    LOST = "lost"
    UNKNOWN = "unknown"
    WAITING = "waiting"  # There are differences, all inside their deadline.
    COUNTED = "counted"  # Only counts are compared.
    ACCEPTED = "accepted"  # Whole but for accepted rows.
    WHOLE = "whole"


class Contract(StrEnum):
    MET = "met"
    BROKEN = "broken"
    ACCEPTED = "accepted"  # Broken, and that was accepted.
    UNKNOWN = "unknown"

    @property
    def words(self) -> str:
        return {Contract.ACCEPTED: "broken (accepted)", Contract.UNKNOWN: "not known"}.get(self, self.value)


class Gap(Enum):
    """Why a table does not count as checked."""

    UNWATCHED = auto()
    UNCHECKED = auto()
    UNCONFIRMED = auto()
    OVERDUE = auto()
    UNREADABLE = auto()


@dataclass(frozen=True, kw_only=True)
class TableStanding:
    standing: Standing
    now: datetime
    whole_as_of: datetime | None = None  # Each row that the source held then was seen at the destination.
    deadline: datetime | None = None
    waiting: int = 0
    accepted: int = 0
    contract: Contract | None = None
    gap: Gap | None = None
    why: str = ""  # The gap in words, or else why the standing is unknown.

    @property
    def is_watched(self) -> bool:
        return self.gap is not Gap.UNWATCHED

    @property
    def claim(self) -> str:
        if self.standing is Standing.LOST:
            return "Not whole."
        if self.standing is Standing.UNKNOWN:
            return "Not known." if self.is_watched else "Not watched."
        if self.standing is Standing.COUNTED:
            return "Compared by count only."
        if self.whole_as_of is None:
            return "Waiting for rows."
        exception = f" but for {counted(self.accepted, 'accepted row')}," if self.accepted else ""
        return f"Whole{exception} as of {moment(self.whole_as_of)}."

    @property
    def detail(self) -> str:
        if self.standing is not Standing.WAITING:
            return self.why
        text = f"{counted(self.waiting)} [has|have] not arrived yet."
        if self.deadline:
            text += f" [It counts|They count] as lost after {upcoming(self.deadline, self.now)}."
        return inflected(text, self.waiting)

    @property
    def sentence(self) -> str:
        return f"{self.claim} {self.detail}".strip()
