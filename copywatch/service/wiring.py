"""The one place that wires the service to its config, store, queue and clock."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path

from copywatch.alerts.transport import Sender, post
from copywatch.config.loading import config_path, load_config
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.engines.pool import ReaderPool
from copywatch.service.queue import Queue, open_queue
from copywatch.service.telemetry import quieten_sdks
from copywatch.state import open_store
from copywatch.state.catalogue import State
from copywatch.state.renaming import follow_renames
from copywatch.state.store import Store

Clock = Callable[[], datetime]


@dataclass(frozen=True)
class Service:
    config: Config
    store: Store
    queue: Queue
    clock: Clock = lambda: datetime.now(UTC)
    send: Sender = post
    config_file: Path | None = None  # What a printed command needs after --config.

    @cached_property
    def state(self) -> State:
        state = State(self.store)
        follow_renames(state, self.config.jobs)
        return state

    def context(self) -> Context:
        """As of this moment, for work that reads no table."""
        return Context(self.config, self.state, ReaderPool({}), self.clock(), self.clock, on_timer=True)


@contextmanager
def open_service() -> Iterator[Service]:
    config = current_config()
    with closing(open_store(config)) as store, closing(open_queue()) as queue:
        yield Service(config, store, queue)


def current_config() -> Config:
    """Parsed once, and again only if the file changes: a large one takes longer than a table's check."""
    quieten_sdks()
    path = config_path().absolute()
    return _parsed(path, path.stat().st_mtime_ns if path.is_file() else None)


@lru_cache(maxsize=1)
def _parsed(path: Path, _modified: int | None) -> Config:
    return load_config(path)
