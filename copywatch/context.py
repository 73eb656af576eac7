"""The one place that wires a config to its store, readers and clock."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from checks.incidents import Incident, Observation
from copywatch.config.model import Config
from copywatch.engines.pool import ReaderPool
from copywatch.state import open_store
from copywatch.state.cases import IncidentRecord, under
from copywatch.state.catalogue import State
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

    def observe(self, seen: Observation) -> None:
        """Record an observation, and queue the alert that it earns."""
        self.state.incidents.observe(seen, self.now, lambda incident: self.routing().audience(incident))


@contextmanager
def open_context(config: Config, now: datetime | None = None) -> Iterator[Context]:
    with closing(open_store(config)) as store, closing(ReaderPool(config.connections)) as readers:
        clock = partial(datetime.now, UTC)
        yield Context(config, State(store), readers, now or clock(), None if now else clock)
