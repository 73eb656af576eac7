"""Mutes. Each has a reason and an end, and whether it holds follows from the clock."""

from dataclasses import dataclass
from datetime import datetime

from checks.incidents import Subject
from copywatch.state.records import Records


@dataclass(frozen=True)
class Mute:
    job: str
    table: str | None  # None for the whole job.
    until: datetime
    reason: str
    by: str = ""

    @property
    def title(self) -> str:
        return f"{self.job} / {self.table}" if self.table else self.job

    def covers(self, subject: Subject) -> bool:
        return subject.job == self.job and self.table in (None, subject.table)


class MuteBook:
    def __init__(self, mutes: Records[Mute]) -> None:
        self._mutes = mutes

    def active(self, now: datetime) -> list[Mute]:
        """The first to end comes first."""
        mutes = (mute for _, mute in self._mutes.items() if now < mute.until)
        return sorted(mutes, key=lambda mute: (mute.until, mute.title))

    def add(self, mute: Mute) -> None:
        """Takes the place of an earlier mute of the same job or table."""
        self._mutes.put(_key(mute), mute)

    def lift(self, mute: Mute) -> None:
        self._mutes.discard(_key(mute), mute)


def _key(mute: Mute) -> str:
    return repr((mute.job, mute.table))
