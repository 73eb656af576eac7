"""Bounds the checks on each connection, across instances."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime

from copywatch.state.catalogue import State
from copywatch.state.schedules import LEASE, Slots, lasts


@contextmanager
def slots(state: State, limits: Mapping[str, int], holder: str, now: datetime) -> Iterator[bool]:
    """Whether each connection had a slot free. Nobody waits while holding one, so there is no deadlock."""
    records = state.slots

    def take(connection: str) -> bool:
        def taken(stored: Slots | None) -> Slots | None:
            live = {name: until for name, until in (stored or Slots()).holders.items() if lasts(until, now)}
            return Slots(live | {holder: now + LEASE}) if len(live) < limits[connection] else stored

        # Before the write, which may land though its reply is lost.
        held.callback(records.update, connection, given_back)
        return holder in (records.update(connection, taken) or Slots()).holders

    def given_back(stored: Slots | None) -> Slots | None:
        others = {name: until for name, until in (stored or Slots()).holders.items() if name != holder}
        return Slots(others) if others else None

    with ExitStack() as held:
        # In one order for all, or two jobs that copy in opposite directions could keep refusing each other.
        yield all(map(take, sorted(limits)))
