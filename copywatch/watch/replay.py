"""The run checks over a file of runs, with no config, store or alert."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks.history.replay import Replay
from checks.jobs import JobSpec
from copywatch.base.errors import UsageError
from copywatch.base.result import Checked, Result
from copywatch.runs.file import read_runs
from copywatch.runs.intake import cleaned, folded


@contextmanager
def _without_collection() -> Iterator[None]:
    """Records hold no cycles, and scanning them again and again takes a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collection()
def replay_file(path: Path) -> Result:
    """The result is as of the file's last run."""
    runs = read_runs(path)
    if not runs:
        raise UsageError(f"{path} holds no runs. Write one JSON object a line.")
    until = max(run.last_seen for run in runs)
    spelling: dict[str, str] = {}
    by_job = defaultdict(list)
    for run in runs:
        by_job[spelling.setdefault(folded(run.job), run.job)].append(run)
    replays = {job: Replay(JobSpec(name=job), cleaned(own, ()), until) for job, own in by_job.items()}
    findings = (finding for replay in replays.values() for finding in replay.findings)
    incidents = (incident for replay in replays.values() for incident in replay.incidents)
    return Result(
        until,
        tuple(sorted(findings, key=lambda finding: finding.since or until)),
        tuple(sorted(incidents, key=lambda incident: incident.opened_at)),
        tuple(Checked(job, None, tuple(replay.remarks)) for job, replay in replays.items()),
    )
