"""Cheap signs of a change behind the watermark. One may bring on a count, and none proves anything."""

from dataclasses import dataclass, replace

from checks.rows.comparison import Side
from checks.tables import Activity, Between, Measure, Not

# Up to this many rows, a count costs less than to wait for a counter that may lag.
_QUICKLY_COUNTED = 1_000_000


@dataclass(frozen=True)
class Meter:
    """One side's counters since its rows were last counted, and the newest rows that account for them."""

    start: Activity
    last: Activity
    top: int  # The highest watermark at the last look.
    newest: int = 0  # The rows that each look found above the `top` before it.
    lagged: int = 0  # Looks in a row at which the counters showed fewer writes than that.

    @classmethod
    def started(cls, activity: Activity | None, top: int | None) -> "Meter | None":
        return None if activity is None or top is None else cls(activity, activity, top)

    @property
    def counts_writes(self) -> bool:
        return self.last.updated is not None

    @property
    def inserted(self) -> int:
        return self.last.inserted - self.start.inserted

    @property
    def updated(self) -> int:
        return (self.last.updated or 0) - (self.start.updated or 0)

    @property
    def deleted(self) -> int:
        return self.last.deleted - self.start.deleted

    @property
    def was_reset(self) -> bool:
        fell = self.counts_writes and min(self.inserted, self.updated, self.deleted) < 0
        return fell or self.last.epoch != self.start.epoch

    @property
    def unexplained(self) -> int:
        return self.inserted + self.updated - self.newest


def read_meter(side: Side, meter: Meter | None) -> Meter | None:
    """The counters first: a row that is written in between then shows as lag, and is explained later."""
    if meter is None or side.view.watermark is None:
        return None
    stamp = replace(side.view.watermark, unit=1)
    newer = Between(stamp, above=meter.top)
    activity = side.table.activity(meter.last, (Not(newer),))
    if activity is None:
        return None
    rows, top = side.table.measure(Measure("count"), Measure("max", stamp), where=[newer])
    meter = replace(meter, last=activity, top=meter.top if top is None else top, newest=meter.newest + rows)
    return replace(meter, lagged=meter.lagged + 1 if meter.unexplained < 0 else 0)


def is_usable(source: Meter, destination: Meter, rows: int) -> bool:
    if source.was_reset or destination.was_reset:
        return False
    if source.counts_writes and source.lagged > 1:  # A steady lag would hide as many rows for good.
        return False
    may_hide = (source.last.may_lag and source.last.behind is None) or destination.last.may_lag
    return not may_hide or rows > _QUICKLY_COUNTED


def has_changed_behind(source: Meter, *, mirrors_deletes: bool) -> bool:
    if source.was_reset:
        return False
    if not source.counts_writes:
        return source.unexplained != 0
    return source.unexplained > 0 or bool(source.last.behind) or (mirrors_deletes and source.deleted > 0)


def has_shrunk(destination: Meter, new_keys: int | None) -> bool:
    """A merge's newest rows include updates, so it is excused by growing as much as the source's keys."""
    if destination.was_reset:
        return False
    if destination.counts_writes:
        return destination.deleted > 0
    return destination.inserted not in (destination.newest, new_keys)
