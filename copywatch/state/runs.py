"""What is kept about runs, beside their history: where each source was last read, and accepted stops."""

from dataclasses import dataclass
from datetime import datetime

from checks.runs import Lane


@dataclass(frozen=True)
class AcceptedStop:
    last_start: str  # Of the job's last run. A stop after a later run is news.
    until: datetime | None = None


def baseline_key(job: str, lane: Lane) -> str:
    return repr((job, *lane))


@dataclass(frozen=True)
class Cursor:
    until: datetime
    jobs: tuple[int, ...]  # A digest of each job that was read up to there.


@dataclass(frozen=True)
class Settled:
    """An item's cursor. The API has no time filter, so it is the listed runs that are final and stored."""

    run_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inventory:
    """What a workspace held when its runs were last polled."""

    copy_jobs: dict[str, str]  # Names by item id.
