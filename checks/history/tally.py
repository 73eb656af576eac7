"""How each run counts, however many tables, attempts and sources it has records from."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from checks.history.log import History
from checks.runs import Lane, Run, RunStatus


@dataclass(frozen=True)
class RunTally:
    run_id: str
    started_at: datetime
    records: int
    has_ended: bool
    failed: bool  # Some part of it failed, and no later attempt mended that part.
    retried: bool


def tally(history: History, now: datetime) -> list[RunTally]:
    records: dict[str, list[Run]] = defaultdict(list)
    for entry in history.entries:
        records[entry.run.run_id].append(entry.run)
    outcomes: dict[str, dict[Lane, Run]] = defaultdict(dict)
    for run in history.outcomes(now):
        outcomes[run.run_id][run.lane] = run
    found = []
    for run_id, own in records.items():
        last = outcomes[run_id].values()
        has_ended = any(run.status is not RunStatus.RUNNING for run in last)
        failed = any(run.status is RunStatus.FAILED for run in last)
        stumbled = not failed and any(run.status is RunStatus.FAILED for run in own)
        retried = has_ended and (stumbled or any(run.retries for run in own))
        found.append(RunTally(run_id, own[0].started_at, len(own), has_ended, failed, retried))
    return found
