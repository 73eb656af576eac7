"""What an engine has to supply for its rows to be hashed here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from sys import getsizeof
from typing import Any

from checks.columns import Column
from checks.tables import Condition, Measure, Row

_BATCH_BYTES = 4_000_000
_FIRST_BATCH, _LARGEST_BATCH = 64, 20_000


@dataclass(frozen=True)
class Among:
    """Rows whose column holds one of these values. None stands for NULL, and times are in ticks."""

    column: Column
    values: frozenset[Any]


@dataclass(frozen=True)
class Request:
    """All but `columns` only spares work: a feed may return more rows than are asked for."""

    columns: tuple[Column, ...]  # With none, each row holds any one value.
    where: tuple[Condition, ...] = ()
    among: Among | None = None
    limit: int | None = None  # Never given with `where` or `among`.


class Feed(ABC):
    """One table or query, with the job's filter applied. Failures raise `Unreadable`."""

    @abstractmethod
    def batches(self, request: Request) -> Generator[Sequence[Row], None, None]:
        """The driver's own values, as of now. Times without a zone in a zoned column are in UTC."""

    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> Row | None:
        """The answer, where the server can give it exactly."""
        return None

    def can_seek(self, among: Among) -> bool:
        """False where it would send every row."""
        return True

    def version(self) -> object:
        """Something that changes with every write. None where the engine cannot tell."""
        return None


def in_batches(fetch: Callable[[int], Sequence[Row]]) -> Generator[Sequence[Row], None, None]:
    """Calls a cursor's `fetchmany` for a few megabytes at a time, however wide the rows are."""
    size = _FIRST_BATCH
    while rows := fetch(size):
        sample = rows[:: len(rows) // 16 + 1]
        width = sum(getsizeof(value) for row in sample for value in row) // len(sample) + 1
        size = max(1, min(_BATCH_BYTES // width, _LARGEST_BATCH, size * 8))
        yield rows
