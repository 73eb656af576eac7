"""One whole pass: runs, then tables, then alerts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

from checks.findings import Finding
from checks.wording import moment
from copywatch.alerts.outbox import deliver
from copywatch.alerts.transport import Sender, post
from copywatch.base.depth import Depth
from copywatch.base.errors import UsageError
from copywatch.base.result import Result
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.model import Config
from copywatch.config.selection import Selection, select
from copywatch.context import Context, open_context
from copywatch.state.tables import table_key
from copywatch.status.standing import with_standings
from copywatch.watch.bad_records import failure_of
from copywatch.watch.containment import record_contained
from copywatch.watch.departures import close_departed
from copywatch.watch.inputs import prepare
from copywatch.watch.pruning import prune_if_due
from copywatch.watch.recording import TableOutcome, record_alive, record_dead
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
    dry_run: bool = False,
) -> Result:
    selection = select(config, job, table)
    _refuse_if_nothing_is_set(config, selection)
    unstored = "This is a dry run." if dry_run else now and _backdated(config, selection, now)
    if unstored:
        config = config.model_copy(update={"events": None})
    with open_context(config, now, dry_run=bool(unstored)) as context:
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
        if not all(each.tables for each in selection.jobs):  # A table's state would hold the time.
            context.state.beat(checked_at=context.now)
        close_departed(context)
        # A long pass must not take the channel's lease as of when it began.
        deliveries = () if unstored else deliver(replace(context, now=now or datetime.now(UTC)), send)
        prune_if_due(context)
        found = (*result.findings, *(finding for outcome in outcomes for finding in outcome.findings))
        result = Result(
            checked_at=context.now,
            findings=found if job or table else (*found, *_passed_over(context, found)),
            checked=(*result.checked, *(outcome.checked for outcome in outcomes)),
            deliveries=deliveries,
            unstored=f"{unstored} Nothing was stored or sent." if unstored else None,
            incidents=selection.among(context.open_incidents(), config),
        )
        return with_standings(context, result)


def check_table(context: Context, job: JobConfig, table: TableConfig, depth: Depth) -> TableOutcome:
    return record_contained(
        context,
        job.name,
        table.name,
        lambda: run_steps(*prepare(context, job, table, depth), steps_at(depth)),
    )


def _refuse_if_nothing_is_set(config: Config, selection: Selection) -> None:
    """Where an unset variable leaves nothing to check, it is a mistake in the config."""
    needs = (
        [config.connections[name] for name in (job.source, job.destination) if name]
        if job.tables
        else config.runs
        for job in selection.jobs
    )
    unset = [[section.unset for section in sections if section.unset] for sections in needs]
    if unset and all(unset):
        raise UsageError("\n".join(dict.fromkeys(chain(*unset))))


def _backdated(config: Config, selection: Selection, now: datetime) -> str | None:
    """A last check that lies in the future was made under a wrong clock, and does not count."""
    with open_context(config, now, dry_run=True) as context:
        states = (context.state.tables.peek(table_key(job.name, t.name)) for job, t in selection.tables)
        times = [step.at for state in states if state for step in state.steps.values()]
        if not all(job.tables for job in selection.jobs):
            heartbeat = context.state.heartbeat()
            times += filter(None, (heartbeat.checked_at, heartbeat.polled_at))
    present = datetime.now(UTC)
    # `--now` is seldom given to a fraction of a second.
    last = max((at for at in times if now < at.replace(microsecond=0) <= present), default=None)
    return f"--now is earlier than the last check, at {moment(last)}." if last else None


def _passed_over(context: Context, found: tuple[Finding, ...]) -> Iterator[Finding]:
    """Damaged records that no table or job has answered for, such as a mute."""
    named = {finding.cause for finding in found}
    faults = (fault for records in context.state.kinds for fault in records.passed_over.values())
    return (failure_of(fault) for fault in faults if fault.cause not in named)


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
        context.readers.expect(tables)
        workers = ThreadPoolExecutor(
            min(context.config.connections[name].concurrency for name in names if name)
        )
        try:
            yield from workers.map(lambda pair: check_table(context, pair[0], pair[1], depth), tables)
        finally:
            workers.shutdown(cancel_futures=True)
            context.readers.close()
