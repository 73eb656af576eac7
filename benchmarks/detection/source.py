"""The source table, and its everyday work."""

from itertools import count
from random import Random
from typing import NamedTuple

from benchmarks.detection.plan import DAY, START, Agenda, Plan

REGIONS = 4


class Row(NamedTuple):
    stamp: int | None  # The watermark.
    value: int  # No two writes have the same.
    created: int
    region: int


class Source:
    def __init__(self, plan: Plan, agenda: Agenda, random: Random) -> None:
        self._plan, self._agenda, self._random = plan, agenda, random
        self._values = count(1)
        self._keys = iter(random.sample(range(1, 4_000), 200))
        self.rows: dict[int, Row] = {}
        for at in sorted(START - random.randrange(DAY, 30 * DAY) for _ in range(random.randint(12, 20))):
            self.insert(self.stamp(at), created=at)

    def stamp(self, at: int) -> int | None:
        if not self._plan.watermark:
            return None
        return at // DAY * DAY if self._plan.watermark == "date" else at

    def present(self) -> int | None:
        return self.stamp(self._agenda.now)

    def some(self, most: int) -> list[int]:
        return self._random.sample(list(self.rows), min(self._random.randint(1, most), len(self.rows)))

    def insert(self, stamp: int | None, created: int | None = None) -> int:
        key, region = next(self._keys), self._random.randrange(REGIONS)
        self.rows[key] = Row(stamp, next(self._values), created or self._agenda.now, region)
        return key

    def update(self, key: int, stamp: int | None) -> None:
        self.rows[key] = self.rows[key]._replace(stamp=stamp, value=next(self._values))

    def delete(self, keys: list[int]) -> None:
        for key in keys[: max(len(self.rows) - 8, 0)]:
            del self.rows[key]

    def transact(self) -> None:
        """One or a few rows that share a watermark."""
        if self._random.random() < 0.08:
            self.delete(self.some(1))
            return
        for key in self.some(self._random.choice([1, 1, 3])):
            self.insert(self.present()) if self._random.random() < 0.4 else self.update(key, self.present())
