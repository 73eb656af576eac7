"""Reads every configured run source, each apart from the others."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from checks.findings import Unreadable
from checks.runs import Run
from copywatch.base.errors import StateError
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig
from copywatch.config.runs import EventhouseRuns, FabricRuns, FileRuns, RunSourceConfig
from copywatch.runs.source import PollRequest, Source

if TYPE_CHECKING:
    from copywatch.context import Context


@dataclass(frozen=True)
class Poll:
    """What one source gave. The runs count even where there is an error."""

    source: str
    runs: tuple[Run, ...]
    error: Unreadable | None
    commit: Callable[[], None]  # Call once the runs are stored. It never passes what was not read in full.
    skipped: tuple[Run, ...] = ()  # For their status.


@dataclass(frozen=True)
class Probe:
    source: str
    seen: str  # A sentence; empty where there is an error.
    error: Unreadable | None


def poll_sources(context: "Context") -> list[Poll]:
    sources = named_sources(context.config.runs)
    return [poll_source(name, config, context, context.config.jobs) for name, config in sources]


def probe_sources(context: "Context") -> list[Probe]:
    """A cheap read of each source, which moves no cursor."""
    return [_probe(name, config, context) for name, config in named_sources(context.config.runs)]


def named_sources(configs: tuple[RunSourceConfig, ...]) -> Iterator[tuple[str, RunSourceConfig]]:
    seen: Counter[str] = Counter()
    for config in configs:
        seen[config.type] += 1
        number = f"-{seen[config.type]}" if seen[config.type] > 1 else ""
        yield f"runs: {config.type}{number}", config


def poll_source(name: str, config: RunSourceConfig, context: "Context", jobs: tuple[JobConfig, ...]) -> Poll:
    reading = PollRequest(jobs, context.now, context.state)
    runs: list[Run] = []
    skipped: list[Run] = []
    error = None
    try:
        for run in _open(config).read(reading):
            if run.started_at > context.now:
                continue
            (skipped if run.skipped_as else runs).append(run)
            if run.skipped_as and run.queued:
                runs.append(replace(run, skipped_as=None))
    except StateError:
        raise
    except Exception as failure:  # Whatever one source does, the others are still read.
        error = _unreadable(failure, name)

    def commit() -> None:
        for save in reading.progress:
            save()

    return Poll(name, tuple(runs), error, commit, tuple(skipped))


def _probe(name: str, config: RunSourceConfig, context: "Context") -> Probe:
    try:
        return Probe(
            name, _open(config).probe(PollRequest(context.config.jobs, context.now, context.state)), None
        )
    except Exception as failure:
        return Probe(name, "", _unreadable(failure, name))


def _unreadable(failure: Exception, name: str) -> Unreadable:
    if isinstance(failure, Unreadable):
        return Unreadable(redact(failure.cause), failure.advice, connection=name)
    cause = f"The answer could not be understood ({type(failure).__name__}: {redact(failure)})."
    return Unreadable(cause, "Check the source's `endpoint`, and run `copywatch doctor`.", connection=name)


def _open(config: RunSourceConfig) -> Source:
    if config.unset:
        raise Unreadable(config.unset)
    if isinstance(config, FileRuns):
        from copywatch.runs.file import FileSource

        return FileSource(config.path)
    if isinstance(config, FabricRuns):
        from copywatch.runs.fabric import FabricSource

        return FabricSource(config)
    if isinstance(config, EventhouseRuns):
        from copywatch.runs.eventhouse import eventhouse_source

        return eventhouse_source(config)
    from copywatch.runs.log_analytics import log_analytics_source

    return log_analytics_source(config)
