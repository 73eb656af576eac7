"""A `Table` over any engine that speaks SQL."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

from checks.columns import Column, find_name
from checks.findings import Key, Unreadable
from checks.jobs import TableSpec
from checks.tables import KEY, Activity, Buckets, Checksum, Condition, FileSet, Measure, Row, Traits, View
from checks.wording import suggestion
from copywatch.config.jobs import TableRef
from copywatch.config.runs import FabricRuns
from copywatch.engines.commits import LogPosition
from copywatch.engines.failures import NoSuchTable
from copywatch.engines.sql.queries import Queries


class Session(Protocol):
    """Runs one statement at a time, read-only and under a timeout. Failures raise `Unreadable`."""

    def fetch(self, sql: str) -> list[Row]: ...

    def stream(self, sql: str) -> Iterator[Row]: ...


class Reader(Protocol):
    """One open connection."""

    def open(self, ref: TableRef, where: str | None) -> "SqlTable": ...

    def close(self) -> None: ...


@runtime_checkable
class Prefetching(Protocol):
    """A reader that can describe many tables at once."""

    def prefetch(self, refs: Sequence[TableRef]) -> None:
        """The next `open` of each uses what this found. What an earlier call found is forgotten."""


@dataclass(frozen=True)
class Partner:
    """The other side of a copy, from which files take their types."""

    spec: TableSpec
    is_destination: bool
    columns: Sequence[Column]  # None of them, where it cannot be read.
    single_file: str | None = None  # Where the config names just that.

    @classmethod
    def of(cls, spec: TableSpec, table: "SqlTable | None", *, is_destination: bool) -> "Partner":
        files = table and table.files
        single = files.pattern if files and [file.path for file in files.listed] == [files.pattern] else None
        return cls(spec, is_destination, table.columns if table else (), single)


@dataclass(kw_only=True)
class SqlTable:
    traits: Traits
    session: Session
    queries: Queries
    columns: Sequence[Column]
    name: tuple[str, str] | None = None  # Schema and table, as the catalogue spells them. A query has none.
    primary_key: tuple[str, ...] = ()
    unique_keys: Sequence[tuple[str, ...]] = ()
    hash_family: str | None = None
    keeps_rows: bool = False
    estimates: dict[str, int] = field(default_factory=dict)  # Integer columns' highest values, by statistics.
    estimated_rows: int | None = None
    changing_columns: Callable[[], Collection[str]] = tuple
    untouched: Callable[[], bool] = lambda: False
    activity: Callable[..., Activity | None] = lambda *_: None
    last_write: Callable[[], datetime | None] = lambda: None
    require_files: Callable[[], None] = lambda: None  # Raises if its log names a file that is lost.
    recall_answers: Callable[[], None] = lambda: None  # Then an unchanged version is not read again.
    position: LogPosition | None = None  # Of its log, when it was opened.
    files: FileSet | None = None
    fit: Callable[[Partner], None] = lambda _: None  # Files learn their columns so, before any row is read.
    # Set where reads can lag behind writes. It asks in these workspaces, and says if they no longer do.
    catch_up: Callable[[Sequence[FabricRuns]], bool] | None = None
    statements: int = field(default=1, init=False)  # Opening took one.

    def real_name(self, configured: TableRef) -> TableRef:
        """For printed SQL: a quoted name needs the catalogue's letter case."""
        if self.name is None:
            return configured
        return configured.model_copy(update={"schema_name": self.name[0] or None, "table": self.name[1]})

    def measure(self, *measures: Measure, where: Sequence[Condition] = ()) -> tuple[Any, ...]:
        return tuple(self._fetch(self.queries.measure(measures, where))[0])

    def has_more_rows_than(self, rows: int, where: Sequence[Condition] = ()) -> bool:
        return bool(self._fetch(self.queries.count_up_to(rows + 1, where))[0][0] > rows)

    def digests(
        self, view: View, buckets: Buckets, only: Collection[int] | None = None
    ) -> dict[int | None, Checksum]:
        return {
            row[0]: Checksum._make(row[1:]) for row in self._fetch(self.queries.digests(view, buckets, only))
        }

    def rows(
        self, view: View, buckets: Buckets, only: Collection[int] | None = None, limit: int | None = None
    ) -> Iterator[Row]:
        self.statements += 1
        return self.session.stream(self.queries.rows(view, buckets, only, limit))

    def lookup(self, view: View, buckets: Buckets, keys: Collection[Key]) -> list[Row]:
        by_nulls: dict[tuple[bool, ...], list[Key]] = {}
        for key in keys:
            by_nulls.setdefault(tuple(part is None for part in key) if None in key else (), []).append(key)
        size, end = self.queries.keys_per_query, KEY + len(view.key)
        found: list[Row] = []
        for batch in (own[at : at + size] for own in by_nulls.values() for at in range(0, len(own), size)):
            # Collations and padding can match more keys than were asked for.
            exact = set(batch)
            found += (
                row for row in self._fetch(self.queries.lookup(view, buckets, batch)) if row[KEY:end] in exact
            )
        return found

    def _fetch(self, sql: str) -> list[Row]:
        self.statements += 1
        return self.session.fetch(sql)


def choose_table(
    ref: TableRef, known: Collection[tuple[str, str]], default_schemas: Collection[str]
) -> tuple[str, str]:
    """The (schema, table) that a reference means. Letter case counts only where it tells two apart."""
    in_schema = [(schema, table) for schema, table in known if table.casefold() == str(ref.table).casefold()]
    schemas = [schema for schema, _ in in_schema]
    if ref.schema_name:
        schema = find_name(ref.schema_name, set(schemas))
    else:
        schema = next((name for name in default_schemas if name in schemas), None)
    table = find_name(str(ref.table), (name for owner, name in in_schema if owner == schema))
    if schema is None or table is None:
        raise no_such_table(ref, (".".join(filter(None, name)) for name in known))
    return schema, table


def no_such_table(ref: TableRef, names: Iterator[str]) -> Unreadable:
    advice = f"{suggestion(str(ref), names)} Check the name, and that this login may read the table."
    return NoSuchTable(f"Table {ref} was not found.", advice.strip())
