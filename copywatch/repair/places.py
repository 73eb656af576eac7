"""The two ends of a copy, as SQL for a person names them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from checks.columns import Column
from copywatch.config.jobs import JobConfig, TableConfig, TableRef
from copywatch.config.model import Config
from copywatch.engines.registry import script_for
from copywatch.engines.sql.layout import listed, where_clause
from copywatch.engines.sql.merging import Action
from copywatch.engines.sql.script import Script
from copywatch.engines.sql.table import SqlTable
from copywatch.watch.sides import Sides


@dataclass(frozen=True)
class TableSql:
    side: str
    connection: str
    sql: Script
    ref: TableRef
    where: str | None = None
    columns: Sequence[Column] = ()

    @property
    def title(self) -> str:
        return f"At the {self.side} ({self.connection}), in {self.sql.product}"

    @property
    def relation(self) -> str:
        return ".".join(self.sql.name(part) for part in (self.ref.schema_name, self.ref.table) if part)

    def beside(self, table: str) -> "TableSql":
        """Another table in the same schema."""
        return replace(self, ref=self.ref.model_copy(update={"table": table}))

    def select(self, columns: Iterable[str], tests: Sequence[str] = (), tail: str = "") -> str:
        """With the job's filter, or from its query."""
        common, relation = self.sql.derived_table(self.ref.query) if self.ref.query else ("", self.relation)
        return f"{common}SELECT {listed(columns)}\nFROM {relation}{self.filtered(tests)}{tail};"

    def filtered(self, tests: Sequence[str]) -> str:
        own = self.sql.users_sql(self.where) if self.where else ""
        # The line break ends a trailing comment.
        return where_clause([f"({own}{chr(10) * ('--' in own)})"] * bool(own) + list(tests))

    def created(self, columns: Sequence[str], rest: str, names: Sequence[str]) -> str:
        """This table, made from `SELECT columns rest`. It has columns of these names."""
        return self.sql.created(self.relation, listed(columns), rest, names)

    def merge(self, using: str, on: Sequence[str], *actions: Action) -> list[str]:
        """The table is `d`, and what it is merged with `s`."""
        return self.sql.merge(self.relation, using, on, actions)


def configured_places(config: Config, job: JobConfig, table: TableConfig) -> tuple[TableSql, TableSql] | None:
    """As the config spells them, without columns. None without a source, or without SQL for people."""
    has_files = table.destination.files or (table.source and table.source.files)
    return None if has_files else compared_places(config, job, table)


def compared_places(config: Config, job: JobConfig, table: TableConfig) -> tuple[TableSql, TableSql] | None:
    """With files too, though no plan prints SQL for them."""
    if not (job.source and job.destination and table.source):
        return None
    source, destination = (script_for(config.connections[name]) for name in (job.source, job.destination))
    if not (source and destination):
        return None
    return (
        TableSql("source", job.source, source, table.source, table.where),
        TableSql("destination", job.destination, destination, table.destination),
    )


def opened_places(places: tuple[TableSql, TableSql], sides: Sides) -> tuple[TableSql, TableSql]:
    return _opened(places[0], sides.source()), _opened(places[1], sides.destination())


def _opened(place: TableSql, table: SqlTable) -> TableSql:
    return replace(place, ref=table.real_name(place.ref), columns=table.columns)
