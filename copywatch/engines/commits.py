"""How far a table's log had come, for engines that keep one. A folder's listing serves as its log."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LogPosition:
    table: tuple[str, str]  # Schema and name, as they are stored.
    version: int
    stamp: int | None = None  # Tells this commit from one of the same number, in a table that was made anew.
