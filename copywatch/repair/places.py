"""The two ends of a copy, as SQL for a person names them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from checks.columns import Column
from checks.schema.safe_types import Target
from copywatch.config.jobs import JobConfig, TableConfig, TableRef
from copywatch.config.model import Config
from copywatch.engines.sql.table import SqlTable
from copywatch.engines.sql.user_sql import enclosed, tsql_derived_table
from copywatch.repair.layout import listed, where_clause
from copywatch.repair.sql import Sql
from copywatch.reports.ddl import target_of, using_clause
from copywatch.watch.sides import Sides

_PRODUCTS = {
    Target.DELTA: "a notebook's Spark SQL",
    Target.WAREHOUSE: "T-SQL (a Lakehouse's SQL endpoint can only read)",
    Target.SQLSERVER: "T-SQL",
    Target.POSTGRES: "PostgreSQL",
    Target.DUCKDB: "DuckDB",
}


@dataclass(frozen=True)
class TableSql:
    side: str
    connection: str
    sql: Sql
    ref: TableRef
    where: str | None = None
    columns: Sequence[Column] = ()

    @property
    def title(self) -> str:
        return f"At the {self.side} ({self.connection}), in {_PRODUCTS[self.sql.target]}"

    @property
    def relation(self) -> str:
        return ".".join(self.sql.name(part) for part in (self.ref.schema_name, self.ref.table) if part)

    def beside(self, table: str) -> "TableSql":
        """Another table in the same schema."""
        return replace(self, ref=self.ref.model_copy(update={"table": table}))

    def select(self, columns: Iterable[str], tests: Sequence[str] = (), tail: str = "") -> str:
        """With the job's filter, or from its query."""
        common, relation = "", self.relation
        if self.ref.query and self.sql.dialect == "tsql":
            common, relation = tsql_derived_table(self.ref.query)
        elif self.ref.query:
            relation = f"({self._own(self.ref.query)}\n) AS cw_query"
        return f"{common}SELECT {listed(columns)}\nFROM {relation}{self.filtered(tests)}{tail};"

    def filtered(self, tests: Sequence[str]) -> str:
        own = self._own(self.where) if self.where else ""
        # The line break ends a trailing comment.
        return where_clause([f"({own}{chr(10) * ('--' in own)})"] * bool(own) + list(tests))

    def created(self, columns: Sequence[str], rest: str, names: Sequence[str]) -> str:
        """This table, made from `SELECT columns rest`. It has columns of these names."""
        if self.sql.dialect == "tsql":
            return f"SELECT {listed(columns)}\nINTO {self.relation}\n{rest};"
        using = using_clause(self.sql.target, names)
        return f"CREATE TABLE {self.relation}{using} AS\nSELECT {listed(columns)}\n{rest};"

    def merge(self, using: str, on: Sequence[str], *clauses: str) -> str:
        """The table is `d`, and what it is merged with `s`."""
        lines = [f"MERGE INTO {self.relation} AS d", f"USING {using} AS s", "ON " + "\n  AND ".join(on)]
        return "\n".join([*lines, *clauses]) + ";"

    def _own(self, text: str) -> str:
        if self.sql.dialect != "spark":
            return str(enclosed(text, self.sql.dialect)).strip()
        from sqlglot import transpile
        from sqlglot.errors import SqlglotError

        # The config speaks of Delta tables in DuckDB's SQL.
        text = str(enclosed(text, "duckdb")).strip()
        try:
            return transpile(text, "duckdb", "spark")[0]
        except SqlglotError:
            return text


def configured_places(config: Config, job: JobConfig, table: TableConfig) -> tuple[TableSql, TableSql] | None:
    """As the config spells them, without columns. None where it names no source."""
    if not (job.source and job.destination and table.source):
        return None
    source, destination = (Sql(target_of(config.connections[name])) for name in (job.source, job.destination))
    return (
        TableSql("source", job.source, source, table.source, table.where),
        TableSql("destination", job.destination, destination, table.destination),
    )


def opened_places(places: tuple[TableSql, TableSql], sides: Sides) -> tuple[TableSql, TableSql]:
    return _opened(places[0], sides.source()), _opened(places[1], sides.destination())


def _opened(place: TableSql, table: SqlTable) -> TableSql:
    return replace(place, ref=table.real_name(place.ref), columns=table.columns)
