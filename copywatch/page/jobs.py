"""Each job with its tables, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from checks.incidents import Incident, Scope
from checks.runs import Run
from copywatch.config.jobs import JobConfig
from copywatch.config.selection import Selection
from copywatch.context import Context
from copywatch.page.charts import Chart
from copywatch.page.runs import Place, RunDigest
from copywatch.page.status import Status, gravest
from copywatch.page.tables import StoredFacts, TableLine, table_line
from copywatch.state.mutes import Mute
from copywatch.state.tables import TableState, table_key
from copywatch.status.history import PeriodHistory
from copywatch.status.standing import Standings


@dataclass(frozen=True)
class JobBlock:
    config: JobConfig
    status: Status
    tables: tuple[TableLine, ...]
    incidents: tuple[Incident, ...]  # Those that are no table's own.
    last_run: Run | None
    charts: tuple[Chart, ...] = ()  # Of runs that name no table.

    @property
    def tally(self) -> dict[Status, int]:
        return tally(self.tables)


def tally(tables: Iterable[TableLine]) -> dict[Status, int]:
    counts = Counter(table.status for table in tables)
    return {status: counts[status] for status in Status if counts[status]}


def job_blocks(
    context: Context,
    selection: Selection,
    states: dict[str, TableState],
    incidents: Sequence[Incident],
    runs: RunDigest,
    history: PeriodHistory,
    mutes: Sequence[Mute],
    *,
    silent: bool,
) -> list[JobBlock]:
    by_job: dict[str | None, list[Incident]] = defaultdict(list)
    for incident in incidents:
        by_job[incident.subject.job].append(incident)
    unread_runs = [i for i in by_job[None] if i.subject.connection not in context.config.connections]
    standings, blocks = Standings(context, incidents), []
    records = {(each.job, each.table): each for each in history.tables}
    chosen = {(job.name, table.name) for job, table in selection.tables}
    for job in selection.jobs:
        cut_off = [i for i in by_job[None] if i.subject.connection in (job.source, job.destination)]
        by_table = _by_table(job, by_job[job.name])
        last_to_end = [mute for mute in reversed(mutes) if mute.job == job.name]
        lines = []
        for table in (table for table in job.tables if (job.name, table.name) in chosen):
            state = states.get(table_key(job.name, table.name), TableState())
            last_run = runs.latest.get((job.name, table.name))
            mute = next((m for m in last_to_end if m.table in (None, table.name)), None)
            known = StoredFacts(
                state,
                standings.of(job, table, state),
                by_table[table.name] + cut_off,
                last_run,
                mute,
                records[job.name, table.name],
            )
            lines.append(table_line(job, table, known, silent=silent))
        names = {table.name for table in job.tables}
        own = (*(i for i in by_job[job.name] if i.subject.table not in names), *unread_runs)
        last_run = runs.latest.get((job.name, None))
        statuses = [line.status for line in lines] or [_without_tables(last_run, silent=silent)]
        status = gravest([*statuses, *(Status.of(incident.severity) for incident in own)])
        lines.sort(key=lambda line: line.status.place)
        blocks.append(JobBlock(job, status, tuple(lines), own, last_run))
    return sorted(blocks, key=lambda block: block.status.place)


def _by_table(job: JobConfig, incidents: Sequence[Incident]) -> dict[str | None, list[Incident]]:
    """A failed run that names no table may have left any of them behind, so none of them reads ok."""
    found: dict[str | None, list[Incident]] = defaultdict(list)
    for incident in incidents:
        named = {problem.finding.table for problem in incident.problems}
        if None in named and incident.subject.scope is Scope.JOB:
            named.update(table.name for table in job.tables)
        for table in named:
            found[table].append(incident)
    return found


def _without_tables(last_run: Run | None, *, silent: bool) -> Status:
    return Status.UNCHECKED if last_run is None else Status.OVERDUE if silent else Status.OK


def with_charts(blocks: Sequence[JobBlock], runs: RunDigest) -> list[JobBlock]:
    """Charts are few, so the worst get theirs first, whichever job they are in."""
    claims: list[tuple[Status, bool, Place]] = []
    for block in blocks:
        job = block.config.name
        claims += [(t.status, any(i.subject.table for i in t.incidents), (job, t.name)) for t in block.tables]
        claims.append((block.status, bool(block.incidents), (job, None)))
    for status, _, place in sorted(claims, key=lambda claim: (claim[0].place, not claim[1])):
        runs.charts(*place, is_urgent=status is not Status.OK)

    def charted(line: TableLine) -> TableLine:
        charts = runs.drawn.get((line.job, line.name))
        return replace(line, charts=charts) if charts else line

    return [
        replace(
            each, tables=tuple(map(charted, each.tables)), charts=runs.drawn.get((each.config.name, None), ())
        )
        for each in blocks
    ]
