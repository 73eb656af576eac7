"""Bounds the workers on each connection, across instances. A slot is kept before its message is sent."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from uuid import uuid4

from copywatch.state.catalogue import State
from copywatch.state.schedules import LEASE, Promise, Slots, lasts


def promise_slots(state: State, limits: Mapping[str, int], promise: Promise) -> str | None:
    """Keeps a slot on each connection, or on none. Returns the name under which they are kept."""
    name = uuid4().hex

    def keep(connection: str) -> bool:
        def kept(live: Slots) -> Slots:
            is_free = len(live.holders) + len(live.promised) < limits[connection]
            return Slots(live.holders, live.promised | {name: promise}) if is_free else live

        return name in _change(state, connection, promise.at, kept).promised

    # In one order for all, or two jobs that copy in opposite directions could keep refusing each other.
    if all(map(keep, sorted(limits))):
        return name
    withdraw(state, sorted(limits)[:-1], {name}, promise.at)
    return None


def withdraw(state: State, connections: Collection[str], promises: Collection[str], now: datetime) -> None:
    for connection in connections:
        _change(state, connection, now, lambda live: _without(live, promises))


@contextmanager
def slots(
    state: State, limits: Mapping[str, int], promise: str, clock: Callable[[], datetime]
) -> Iterator[bool]:
    """Whether each connection had a slot free. Nobody waits while holding one, so there is no deadlock."""
    holder, now = uuid4().hex, clock()

    def take(connection: str) -> bool:
        def taken(live: Slots) -> Slots:
            own = {holder: now + LEASE} if len(live.holders) < limits[connection] else {}
            return _without(Slots(live.holders | own, live.promised), {promise})

        # Before the write, which may land though its reply is lost.
        held.callback(lambda: _change(state, connection, clock(), lambda live: _without(live, {holder})))
        return holder in _change(state, connection, now, taken).holders

    with ExitStack() as held:
        yield all(map(take, sorted(limits)))


def _without(live: Slots, names: Collection[str]) -> Slots:
    return Slots(
        {name: until for name, until in live.holders.items() if name not in names},
        {name: promise for name, promise in live.promised.items() if name not in names},
    )


def live_slots(stored: Slots | None, now: datetime) -> Slots:
    stored = stored or Slots()
    return Slots(
        {name: until for name, until in stored.holders.items() if lasts(until, now)},
        {name: promise for name, promise in stored.promised.items() if lasts(promise.at + LEASE, now)},
    )


def _change(state: State, connection: str, now: datetime, change: Callable[[Slots], Slots]) -> Slots:
    def changed(stored: Slots | None) -> Slots | None:
        after = change(live_slots(stored, now))
        return after if after != Slots() else None

    return state.slots.update(connection, changed) or Slots()
