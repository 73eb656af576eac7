"""The one place that wires a config to its store, readers and clock."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial

from checks.incidents import Incident, Observation, Scope
from copywatch.base.errors import BadRecord
from copywatch.config.model import Config
from copywatch.engines.pool import ReaderPool
from copywatch.state import open_overlay, open_store
from copywatch.state.cases import IncidentRecord, under
from copywatch.state.catalogue import State
from copywatch.state.renaming import follow_renames
from copywatch.state.routing import Routing


@dataclass(frozen=True)
class Context:
    """What one pass works with. It holds no state of its own: every pass starts from the store."""

    config: Config
    state: State
    readers: ReaderPool
    now: datetime
    clock: Callable[[], datetime] | None = None  # None where `now` was given, and so stands still.
    on_timer: bool = False  # Runs are polled by the tick, not by this pass.

    @cached_property
    def surely_reached(self) -> datetime:
        """`now`, as far as the real clock or the last tick bears it out. Incidents expire by this."""
        if not self.on_timer:
            return min(self.now, datetime.now(UTC))
        return min(self.now, self.state.heartbeat().ticked_at or self.now)

    def routing(self) -> Routing:
        """With the mutes as they are stored now: one may be set while a pass runs."""
        return Routing(self.config, self.state.mutes.active(self.now))

    def open_incidents(self) -> list[Incident]:
        """Worst first, and muted or not by this clock, whenever the last pass was."""
        routing = self.routing()
        cases = (
            under(IncidentRecord(incident), routing.mute(incident), self.now)
            for incident in self.state.incidents.open()
        )
        return [case.incident for case in cases if case.incident]

    def observe(self, seen: Observation) -> Incident | None:
        """Record an observation, and queue the alert that it earns. Returns the open incident."""
        present = self.clock() if self.clock else None
        try:
            return self.state.incidents.observe(
                seen, self.now, lambda each: self.routing().audience(each), present
            )
        except BadRecord:
            if seen.subject.scope is not Scope.CONNECTION:  # That one would stop every table behind it.
                raise
            return None


@contextmanager
def open_context(config: Config, now: datetime | None = None, *, dry_run: bool = False) -> Iterator[Context]:
    opened = open_overlay(config) if dry_run else open_store(config)
    with closing(opened) as store, closing(ReaderPool(config.connections)) as readers:
        clock, state = partial(datetime.now, UTC), State(store)
        follow_renames(state, config.jobs)
        yield Context(config, state, readers, now or clock(), None if now else clock)
