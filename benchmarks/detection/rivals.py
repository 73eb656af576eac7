"""The count checks that people use instead. Each takes a history's counts, and says when it would page."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks.detection.plan import DAY
from benchmarks.detection.world import World


class Counts(NamedTuple):
    at: int
    source: int
    destination: int

    @classmethod
    def of(cls, world: World) -> "Counts":
        """Generous to counts: one row for each key that Append keeps, and no deleted keys."""
        keys = [key for key, row in world.source.rows.items() if world.is_expected(row)]
        held = [sum(copy.current for copy in world.job.copies.get(key, ())) for key in keys]
        return cls(
            world.agenda.now, len(keys), sum(map(bool, held) if world.plan.write == "append" else held)
        )


def must_be_equal(counts: Sequence[Counts]) -> list[bool]:
    return [seen.source != seen.destination for seen in counts]


def one_percent_twice(counts: Sequence[Counts], settled_rows: int = 0) -> list[bool]:
    """Pages once every check for a day or more was over 1% apart. Both sides also hold `settled_rows`."""
    pages, since = [], None
    for seen in counts:
        apart = abs(seen.source - seen.destination) > (seen.source + settled_rows) / 100
        since = (since or seen.at) if apart else None
        pages.append(since is not None and seen.at - since >= DAY)
    return pages


RIVALS: dict[str, Callable[[Sequence[Counts]], list[bool]]] = {
    "Counts must be equal": must_be_equal,
    "1%, two days running": one_percent_twice,
    "The same, in 10,000 rows": partial(one_percent_twice, settled_rows=10_000),
}
