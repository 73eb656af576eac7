"""What a run source must do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol

from checks.runs import Run
from copywatch.config.jobs import JobConfig
from copywatch.state.catalogue import State

# Four weeks seed a weekly baseline, and cover the 14 days in which a failure is linked to a retry.
LOOK_BACK = timedelta(days=30)


@dataclass(frozen=True)
class PollRequest:
    """One poll of one source."""

    jobs: tuple[JobConfig, ...]
    now: datetime
    state: State
    # A source writes nothing while it reads. It leaves here what may be written once its runs are stored.
    progress: list[Callable[[], None]] = field(default_factory=list)


class Source(Protocol):
    """Both methods raise `Unreadable`. Runs yielded before that still count."""

    def read(self, reading: PollRequest) -> Iterator[Run]: ...

    def probe(self, reading: PollRequest) -> str:
        """Prove access cheaply, and say in a sentence what was seen."""
