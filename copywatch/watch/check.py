"""One whole pass: runs, then tables, then alerts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from copywatch.alerts.outbox import deliver
from copywatch.alerts.transport import Sender, post
from copywatch.base.depth import Depth
from copywatch.base.result import Result
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.model import Config
from copywatch.config.selection import Selection, select
from copywatch.context import Context, open_context
from copywatch.status.standing import with_standings
from copywatch.watch.departures import close_departed
from copywatch.watch.inputs import prepare
from copywatch.watch.pruning import prune_if_due
from copywatch.watch.recording import TableOutcome, record, record_alive, record_dead
from copywatch.watch.runner import run_steps
from copywatch.watch.steps import steps_at

Progress = Callable[[int, int], None]  # Tables done, and tables in all.


def run_check(
    config: Config,
    now: datetime | None = None,
    *,
    job: str | None = None,
    table: str | None = None,
    depth: Depth = Depth.FULL,
    progress: Progress | None = None,
    send: Sender = post,
) -> Result:
    selection = select(config, job, table)
    with open_context(config, now) as context:
        result = _check_runs(context, selection)
        outcomes, dead = [], set[str]()
        for outcome in _check_tables(context, selection, depth):
            outcomes.append(outcome)
            # At once: by the end of a long pass, the app may have told of this outage and of its end.
            if lost := outcome.lost - dead:
                record_dead(context, outcome, lost)
                dead |= lost
            if progress:
                progress(len(outcomes), len(selection.tables))
        record_alive(context, {name for outcome in outcomes for name in outcome.reached} - dead)
        if not selection.tables:  # A table's state would hold the time.
            context.state.beat(checked_at=context.now)
        close_departed(context)
        # A long pass must not take the channel's lease as of when it began.
        deliveries = deliver(replace(context, now=now or datetime.now(UTC)), send)
        prune_if_due(context)
        result = Result(
            checked_at=context.now,
            findings=(*result.findings, *(finding for outcome in outcomes for finding in outcome.findings)),
            checked=(*result.checked, *(outcome.checked for outcome in outcomes)),
            deliveries=deliveries,
            incidents=selection.among(context.open_incidents(), config),
        )
        return with_standings(context, result)


def check_table(context: Context, job: JobConfig, table: TableConfig, depth: Depth) -> TableOutcome:
    return record(context, run_steps(*prepare(context, job, table, depth), steps_at(depth)))


def _check_runs(context: Context, selection: Selection) -> Result:
    if not context.config.runs:
        return Result(context.now)
    from copywatch.watch.runs import check_runs

    result = check_runs(context, selection.jobs)
    if not selection.one_table:
        return result
    tables = {None, *(table.name for _, table in selection.tables)}
    return replace(result, findings=tuple(finding for finding in result.findings if finding.table in tables))


def _check_tables(context: Context, selection: Selection, depth: Depth) -> Iterator[TableOutcome]:
    """One pair of connections at a time, with as many tables at once as both allow."""
    by_connections: dict[tuple[str | None, str | None], list[tuple[JobConfig, TableConfig]]] = {}
    for job, table in selection.tables:
        by_connections.setdefault((job.source, job.destination), []).append((job, table))
    for names, tables in by_connections.items():
        workers = ThreadPoolExecutor(
            min(context.config.connections[name].concurrency for name in names if name)
        )
        try:
            yield from workers.map(lambda pair: check_table(context, pair[0], pair[1], depth), tables)
        finally:
            workers.shutdown(cancel_futures=True)
            context.readers.close()
