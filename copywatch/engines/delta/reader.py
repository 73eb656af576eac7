"""Delta tables, in a folder or in OneLake.

deltalake reads the files, with deletion vectors and column mapping, and streams the columns that a statement
names into DuckDB, which runs it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError

from copywatch.base.redaction import redact
from copywatch.config.connections import DeltaConnection
from copywatch.config.jobs import TableRef
from copywatch.engines import failures
from copywatch.engines.delta.lake import Lake
from copywatch.engines.delta.log import last_write
from copywatch.engines.delta.probe import position_of
from copywatch.engines.delta.session import RELATION, QuerySession, Shared, TableSession, columns_of
from copywatch.engines.delta.statements import DeltaQueries
from copywatch.engines.delta.traits import TRAITS
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable, no_such_table
from copywatch.engines.sql.user_sql import derived_table, enclosed

_DIALECT = DuckDbDialect()


class DeltaReader:
    def __init__(self, name: str, config: DeltaConnection) -> None:
        self._name = name
        self._config = config
        self._lake = Lake(name, config)
        self._engine = DuckDbSession(name, config.timeout)
        self._shared = Shared(self._engine, self.guarded)

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        where = enclosed(where, "duckdb")
        if ref.query:
            relation, tables = self._resolved(ref.query)
            session = QuerySession(self._shared, tables)
            with self.guarded():
                session.register()
                columns = self._engine.describe(relation)
            queries = Queries(_DIALECT, relation, where)
            return SqlTable(traits=TRAITS, session=session, queries=queries, columns=columns)
        table, name = self._load(ref)
        with self.guarded():
            opened, columns = table.version(), columns_of(table)

        def untouched() -> bool:
            with self.guarded():
                table.update_incremental()
                return table.version() == opened

        def written() -> datetime | None:
            with self.guarded():
                return last_write(table)

        own = DeltaQueries(_DIALECT, f"{RELATION} AS {_DIALECT.quote(str(ref.table))}", where)
        rows = TableSession(self._shared, table, own, where)
        return SqlTable(
            traits=TRAITS,
            session=rows,
            queries=own,
            activity=rows.activity,
            recall_answers=rows.recall_answers,
            require_files=rows.require_files,
            columns=columns,
            name=name,
            untouched=untouched,
            last_write=written,
            position=position_of(self._config, name, opened),
        )

    def close(self) -> None:
        self._engine.close()

    @contextmanager
    def guarded(self, opening: bool = False) -> Iterator[None]:
        try:
            yield
        except (DeltaError, OSError) as error:
            message = redact(
                error, (secret.get_secret_value() for secret in self._config.storage_options.values())
            )
            if opening and self._lake.is_remote and isinstance(error, OSError):
                raise failures.unreachable(self._name, message) from None
            raise failures.broken_delta(message) from None
        except BaseException as error:
            # A panic in Rust is no Exception, its class cannot be imported, and its text may quote a value.
            if type(error).__name__ != "PanicException":
                raise
            raise failures.broken_delta("The deltalake library crashed on this table.") from None

    def _load(self, ref: TableRef) -> tuple[DeltaTable, tuple[str, str]]:
        for location, name in self._lake.locations(ref).items():
            with self.guarded(opening=True), suppress(TableNotFoundError):
                return DeltaTable(location, storage_options=self._lake.storage_options()), name
        raise no_such_table(ref, iter(()))

    def _resolved(self, query: str) -> tuple[str, dict[str, DeltaTable]]:
        """The query over registered names, and the table behind each."""
        from sqlglot import exp, parse_one
        from sqlglot.errors import SqlglotError

        try:
            tree = parse_one(str(enclosed(query, "duckdb")), dialect="duckdb")
        except SqlglotError as error:
            raise failures.rejected(
                type(error).__name__, redact(str(error).partition("\n")[0]), "The query has a syntax error"
            ) from None
        tables: dict[str, DeltaTable] = {}
        common = {cte.alias.casefold() for cte in tree.find_all(exp.CTE)}
        for node in list(tree.find_all(exp.Table)):
            if node.name and (node.db or node.name.casefold() not in common):
                name = f"cw_delta{len(tables)}"
                tables[name], _ = self._load(
                    TableRef.model_validate({"schema": node.db or None, "table": node.name})
                )
                node.set("alias", exp.TableAlias(this=exp.to_identifier(node.alias_or_name, quoted=True)))
                node.set("this", exp.to_identifier(name))
                node.set("db", None)
        return derived_table(tree.sql("duckdb"), "duckdb"), tables
