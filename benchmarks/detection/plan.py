"""What kind of table and job one history has. Times are seconds since 1970."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from random import Random

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
START = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp())
END = START + 6 * DAY


def as_time(at: int) -> datetime:
    return datetime.fromtimestamp(at, UTC)


@dataclass(frozen=True)
class Plan:
    watermark: str | None  # timestamp, date or integer. With none, every run is a full load.
    write: str
    key: str  # integer, text or composite
    run_source: str | None  # prompt, lagging, ended (it lists a run only then) or failing
    counts_rows: bool  # A run's record names the table, and says how many rows it wrote.
    atomic: bool  # A run is one commit, as in Delta. Otherwise it writes in batches, in no order.
    every: int
    declares_every: bool
    grace: int | None
    mirrors_deletes: bool

    @property
    def takes_snapshots(self) -> bool:
        return self.write == "append" and not self.watermark


def draw_plan(random: Random) -> Plan:
    watermark = random.choices(["timestamp", "date", "integer", None], [4, 1, 2, 4])[0]
    writes = {"merge": 4, "append": 2, "scd2": 2} if watermark else {"overwrite": 4, "append": 3, "merge": 1}
    write = random.choices(list(writes), list(writes.values()))[0]
    every = random.choice([12, 24, 24, 24, 30]) * HOUR
    return Plan(
        watermark=watermark,
        write=write,
        key=random.choice(["integer", "integer", "text", "composite"]),
        run_source=random.choices([None, "prompt", "lagging", "ended", "failing"], [4, 3, 1, 1, 1])[0],
        counts_rows=random.random() < 0.5,
        atomic=random.random() < 0.45,
        every=every,
        declares_every=every > DAY or random.random() < 0.5,
        # A date's rows wait for the end of their day too, so a short grace would be a wrong setting.
        grace=random.choice([None, None, None if watermark == "date" else every + 6 * HOUR]),
        mirrors_deletes=write in ("merge", "scd2") and bool(watermark) and random.random() < 0.25,
    )


class Agenda:
    """The simulated clock, and what is going to happen."""

    def __init__(self) -> None:
        self.now = START
        self.after_each: Callable[[], object] = lambda: None
        self._events: list[tuple[int, int, Callable[[], object]]] = []
        self._order = count()

    def at(self, time: int, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (max(time, self.now), next(self._order), action))

    def advance(self, until: int) -> None:
        while self._events and self._events[0][0] <= until:
            self.now, _, action = heapq.heappop(self._events)
            action()
            self.after_each()
        self.now = max(self.now, until)
