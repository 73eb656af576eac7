"""The states that the page tells apart."""

from collections.abc import Iterable
from enum import Enum

from checks.findings import Severity


class Status(Enum):
    """Worst first. The name picks the shape and the colour; the value is the word."""

    FAILING = "Failing"
    UNKNOWN = "Cannot check"
    WARNING = "Warning"
    OVERDUE = "Not checked lately"
    UNCHECKED = "Not checked yet"
    UNPROVED = "Not proved yet"
    UNWATCHED = "Not watched"
    OK = "OK"
    MENDED = "Mended"
    ACCEPTED = "Accepted"
    EXPIRED = "Expired"
    REMOVED = "Removed"
    NOTE = "Note"

    @classmethod
    def of(cls, severity: Severity) -> "Status":
        return cls[severity.name]

    @property
    def place(self) -> int:
        return _PLACES[self]


_PLACES = {status: place for place, status in enumerate(Status)}


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=lambda status: status.place)
