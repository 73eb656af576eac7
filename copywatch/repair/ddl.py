"""Reads both catalogues of a table, for the statements that would create or mend its destination."""

from checks.findings import Kind, Unreadable
from checks.incidents import Scope, Subject
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.context import Context
from copywatch.engines.sql.script import Script
from copywatch.reports.ddl import comment, create_table, mending_statements
from copywatch.watch.sides import Sides


def _too_tight(context: Context, job: JobConfig, table: TableConfig) -> list[str]:
    """The columns that the table's incident says are too narrow, or soon will be."""
    incident = context.state.incidents.current(Subject(Scope.TABLE, job.name, table.name))
    findings = (problem.finding for problem in (incident.problems if incident else ()))
    return [f.column for f in findings if f.column and f.kind in (Kind.HEADROOM_LOW, Kind.TYPE_NARROWED)]


def table_ddl(context: Context, job: JobConfig, table: TableConfig, script: Script | None) -> list[str]:
    """Comments and statements."""
    sides = Sides(context, job, table)
    if not sides.has_source:
        return [comment("The job has no `source` to take the types from.")]
    if table.destination.files:
        return [comment("The destination is files, which have no DDL.")]
    if script is None or script.only_selects:
        return [comment("No statements can be written for the destination's engine. Choose a `--target`.")]
    spec, source = context.config.table_spec(job, table), sides.source().columns
    try:
        destination = sides.destination()
    except Unreadable as failure:  # It may not exist yet: that is what this is for.
        unread = comment(f"From the source alone, since the destination could not be read. {failure.cause}")
        return [unread, create_table(script, table.destination, spec, source, ())]
    ref, columns = destination.real_name(table.destination), destination.columns
    lines = [create_table(script, ref, spec, source, columns)]
    if mending := mending_statements(script, ref, spec, source, columns, _too_tight(context, job, table)):
        advice = f"Or widen the present table, with the job paused. {script.widening_caveat}"
        lines += [comment(advice), *mending]
    return lines
