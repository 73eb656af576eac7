"""One round of every trial."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from checks.columns import Column, find_name
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.rows.file_findings import no_files, unread_files
from checks.schema.routes import find_routes, role_of
from copywatch.base.trials import Level, TrialResult, failed, folded
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.model import Config
from copywatch.config.selection import Selection, select
from copywatch.context import Context
from copywatch.doctor.channels import alert_results, events_result
from copywatch.doctor.columns import column_results, key_results
from copywatch.doctor.connections import ConnectionTrial
from copywatch.doctor.runs import run_results
from copywatch.doctor.state import state_result
from copywatch.engines.access import TableTrial
from copywatch.engines.pool import ReaderPool
from copywatch.engines.sql.table import Partner, SqlTable
from copywatch.state.catalogue import State
from copywatch.state.sqlite import SqliteStore


def examine(
    config: Config,
    *,
    job: str | None = None,
    table: str | None = None,
    send_test_card: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> list[TrialResult]:
    selection = select(config, job, table)
    # A store in memory: whatever a run source does, no cursor moves, and a dead store stops no other trial.
    with closing(SqliteStore(Path(":memory:"))) as store, closing(ReaderPool(config.connections)) as readers:
        context = Context(config, State(store), readers, datetime.now(UTC))
        progress("the state")
        state = state_result(config)
        results = list(_table_results(context, selection, job is None and table is None, progress))
        progress("the run sources")
        results += [*run_results(context, selection.jobs), state]
    progress("the channels")
    results += alert_results(config, context.now, send_test_card)
    if config.events:
        results.append(events_result(config.events))
    return folded(results)


def _table_results(
    context: Context, selection: Selection, whole: bool, progress: Callable[[str], None]
) -> Iterator[TrialResult]:
    targets: dict[str, list[TableTrial]] = {name: [] for name in context.config.connections if whole}
    for job, table in selection.tables:
        for connection, target in filter(None, _sides(job, table)):
            targets.setdefault(connection, []).append(target)
    trials = {}
    for name, behind in targets.items():
        progress(f"connection {name}")
        trials[name] = ConnectionTrial(name, context.config.connections[name], context.readers, behind)
        trials[name].sign_in(context.now)
    for job, table in selection.tables:
        place = f"{job.name} / {table.name}"
        progress(place)
        try:
            results = list(_table(context, job, table, trials, place))
        except Exception as error:  # One broken table stops no other. The message could hold a row value.
            advice = "This is a fault in copywatch. Please report it, with the table's column types."
            results = [
                TrialResult(Level.FAILED, "tables", f"Met an unexpected {type(error).__name__}.", advice)
            ]
        yield from (replace(result, places=(place,)) for result in results)
    for trial in trials.values():
        yield from trial.results()


def _sides(job: JobConfig, table: TableConfig) -> tuple[tuple[str, TableTrial] | None, ...]:
    return (
        (job.source, TableTrial(table.source, table.where)) if job.source and table.source else None,
        (job.destination, TableTrial(table.destination)) if job.destination else None,
    )


def _table(
    context: Context, job: JobConfig, table: TableConfig, trials: dict[str, ConnectionTrial], place: str
) -> Iterator[TrialResult]:
    spec, sides = context.config.table_spec(job, table), _sides(job, table)
    destination = trials[sides[1][0]].read(sides[1][1], place, lambda columns: columns) if sides[1] else None
    copied = partial(_copied, spec, destination)
    source = trials[sides[0][0]].read(sides[0][1], place, copied) if sides[0] else None
    for own, other in ((source, destination), (destination, source)):
        if own and own.files:
            own.fit(Partner.of(spec, other, is_destination=own is source))
            yield from _file_results(own, is_source=own is source)
    if sides[0] is None:
        yield TrialResult(Level.NOTE, "tables", "Rows are not compared: the job has no `source`.")
    yield from column_results(spec, source, destination)
    if source:
        try:
            yield from key_results(spec, source)
        except Unreadable as failure:
            trials[str(job.source)].report(failure, place)


def _copied(spec: TableSpec, destination: SqlTable | None, columns: Sequence[Column]) -> Sequence[Column]:
    """Under a mapping, a login may be kept from the source columns that the job leaves out."""
    routes = find_routes(spec, columns, destination.columns if destination else ())
    return [
        column
        for column in columns
        if not spec.columns
        or column.name in routes
        or find_name(column.name, spec.columns)
        or role_of(spec, column.name)
    ]


def _file_results(table: SqlTable, *, is_source: bool) -> Iterator[TrialResult]:
    assert table.files
    try:
        table.has_more_rows_than(0)
    except Unreadable as failure:
        yield failed("files", failure)
    if table.files.faults:
        yield failed("files", unread_files(table.files))
    elif not table.files.listed:
        result = failed("files", no_files(table.files))
        yield result if is_source else replace(result, level=Level.WARNING)
