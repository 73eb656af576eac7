"""Asks the run sources again, after a table's scan, for a run that the history does not hold yet.

Only an answer from after the scan can rule out a run that wrote during it. So a service is asked each time,
about the one job, and a file is read again whenever it has changed. Nothing is stored.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from checks.runs import Run, RunContext
from copywatch.config.jobs import JobConfig
from copywatch.config.model import Config
from copywatch.config.runs import FileRuns, RunSourceConfig
from copywatch.context import Context
from copywatch.runs.intake import runs_by_job
from copywatch.runs.polling import named_sources, poll_source

_ByTable = dict[tuple[str, str | None], list[Run]]


class _FileRead(NamedTuple):
    config: Config
    version: tuple[int, ...]
    runs: _ByTable


_files: dict[Path, _FileRead] = {}
_reading = Lock()


def run_since(context: Context, job: JobConfig, table: str, known: RunContext | None) -> Run | None:
    """A run that began after the latest known one. Raises `Unreadable` if a source cannot say."""
    if context.clock is None:
        return None
    now = context.clock()
    for name, source in named_sources(context.config.runs):
        if isinstance(source, FileRuns):
            runs = _in_file(name, source, context)
        else:
            runs = _ask(name, source, replace(context, now=now), (job,))
        for run in runs.get((job.name, table), []) + runs.get((job.name, None), []):
            if run.started_at <= now and (known is None or run.started_at > known.latest.last_seen):
                return run
    return None


def _in_file(name: str, source: FileRuns, context: Context) -> _ByTable:
    with _reading:
        version, last = _version(source.path), _files.get(source.path)
        if not (version and last and last.config is context.config and last.version == version):
            timeless = replace(context, now=datetime.max.replace(tzinfo=UTC))
            runs = _ask(name, source, timeless, context.config.jobs)
            last = _files[source.path] = _FileRead(context.config, version, runs)
        return last.runs


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:  # Reading it will say why.
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _ask(name: str, source: RunSourceConfig, context: Context, jobs: Iterable[JobConfig]) -> _ByTable:
    poll = poll_source(name, source, context, tuple(jobs))
    if poll.error:
        raise poll.error
    found: _ByTable = defaultdict(list)
    for job, runs in runs_by_job(poll.runs, context.config.jobs).items():
        for run in runs:
            found[job, run.table].append(run)
    return found
