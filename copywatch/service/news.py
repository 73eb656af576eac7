"""What has happened to the tables: runs that ended, and commits. It opens no session."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from checks.findings import Unreadable
from checks.history.log import History
from checks.runs import RunStatus
from copywatch.base.deadlines import NoAnswer, within
from copywatch.config.model import Config
from copywatch.engines.commits import LogPosition
from copywatch.service.telemetry import emit

_PROBE_SECONDS = 30


class RunEnds:
    def __init__(self, history: History, shown_by: datetime) -> None:
        """Only the runs that had ended by `shown_by` count."""
        self._ends: dict[str | None, dict[str, datetime]] = defaultdict(dict)
        for run in (entry.run for entry in history.entries):
            if run.status is not RunStatus.RUNNING and not run.attempt and run.last_seen <= shown_by:
                ends = self._ends[run.table]
                ends[run.run_id] = max(run.last_seen, ends.get(run.run_id, run.last_seen))

    def latest(self, table: str) -> datetime | None:
        """A table's own record of a run outranks the job's."""
        return max((self._ends[None] | self._ends[table]).values(), default=None)


def find_commits(config: Config, known: Iterable[tuple[str, LogPosition]]) -> dict[str, set[LogPosition]]:
    """For each connection that answered, the positions that its logs have passed."""
    from copywatch.engines.registry import ENGINES

    positions: dict[str, set[LogPosition]] = defaultdict(set)
    for name, position in known:
        positions[name].add(position)
    found = {}
    for name, own in positions.items():
        settings = config.connections[name]
        try:
            found[name] = within(
                _PROBE_SECONDS, partial(ENGINES[settings.type].outdated, name, settings, own)
            )
        except (Unreadable, NoAnswer):  # The next check finds out why.
            emit("ignored", reason=f"Connection {name} did not say whether its tables have new commits.")
    return found
