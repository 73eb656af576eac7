"""Which jobs and tables a command is about."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from checks.columns import find_name
from checks.incidents import Incident, Scope
from checks.wording import suggestion
from copywatch.base.errors import UsageError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.model import Config


@dataclass(frozen=True)
class Selection:
    jobs: tuple[JobConfig, ...]
    tables: tuple[tuple[JobConfig, TableConfig], ...]
    one_table: bool = False

    def among(self, incidents: list[Incident], config: Config) -> tuple[Incident, ...]:
        return tuple(filter(self.concerns(config), incidents))

    def concerns(self, config: Config) -> Callable[[Incident], bool]:
        """Tells the incidents that concern the selection. One about what left the config does not."""
        jobs = {job.name for job in self.jobs}
        tables = {(job.name, table.name) for job, table in self.tables}
        used = {name for job, _ in self.tables for name in (job.source, job.destination)}

        def concerns(incident: Incident) -> bool:
            subject = incident.subject
            if subject.scope is Scope.CONNECTION:
                is_run_source = bool(config.runs) and str(subject.connection).startswith("runs: ")
                return subject.connection in used or is_run_source
            if subject.table is None or (subject.job, subject.table) in tables:
                return subject.job in jobs
            # Runs can name tables that the config does not.
            from_runs = any(problem.finding.run_id for problem in incident.problems)
            return subject.job in jobs and from_runs and not self.one_table

        return concerns


def select(config: Config, job: str | None = None, table: str | None = None) -> Selection:
    jobs = config.jobs
    if job is not None:
        name = _known(job, [each.name for each in jobs], "job")
        jobs = tuple(each for each in jobs if each.name == name)
    tables = tuple((each, entry) for each in jobs for entry in each.tables)
    if table is None:
        return Selection(jobs, tables)
    # The destination's name, else that name without its schema, else the source's.
    for spelling in map(attrgetter, ("destination", "destination.table", "source")):
        named = ((pair, spelling(pair[1])) for pair in tables)
        found = tuple(pair for pair, name in named if name and str(name).casefold() == table.casefold())
        if found:
            return Selection(tuple(each for each in jobs if any(each is j for j, _ in found)), found, True)
    raise _unknown(table, [entry.name for _, entry in tables], "table")


def configured_table(config: Config, incident: Incident) -> tuple[JobConfig, TableConfig] | None:
    subject = incident.subject
    tables = ((job, table) for job in config.jobs if job.name == subject.job for table in job.tables)
    return next(
        (each for each in tables if subject.scope is Scope.TABLE and each[1].name == subject.table), None
    )


def _known(name: str, names: list[str], what: str) -> str:
    found = find_name(name, names)
    if found is None:
        raise _unknown(name, names, what)
    return found


def _unknown(name: str, names: list[str], what: str) -> UsageError:
    return UsageError(f"The config has no {what} '{name}'. {suggestion(name, names)}".strip())
