"""PostgreSQL, through psycopg."""

import math
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors

from checks.columns import Column
from checks.tables import Row
from copywatch.base.redaction import redact
from copywatch.config.connections import PostgresConnection
from copywatch.config.jobs import TableRef
from copywatch.engines import failures
from copywatch.engines.postgres import dsn
from copywatch.engines.postgres.activity import read_activity
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.postgres.traits import TRAITS
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable, choose_table, no_such_table
from copywatch.engines.sql.user_sql import derived_table, enclosed
from copywatch.engines.sql.volatility import changing_columns

_DIALECT = PostgresDialect()

_DEFAULTS: dict[str, Any] = {"application_name": "copywatch", "keepalives_idle": 30}

# Sent with the login, so that no statement ever runs without them.
_SETTINGS = {
    "default_transaction_read_only": "on",
    "lock_timeout": "30s",
    "standard_conforming_strings": "on",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "extra_float_digits": "1",
    # Enough for the finest buckets, so that the aggregate never spills to disk.
    "work_mem": "32MB",
    # Each worker takes a tenth of a second to compile a scan, which pays from some millions of rows.
    "jit_above_cost": "250000",
    # Unoptimised, the compiled scan is no faster than none.
    "jit_optimize_above_cost": "250000",
}

_UNKNOWN_NAME = {"42703", "42P01", "42883", "42702", "3F000"}
# By SQLSTATE, or by its class.
_FAULTS = {
    "25006": "The query tried to write in a read-only session",
    "42601": "The query has a syntax error",
    "40": "The query gave way to another transaction, or to a replica's recovery",
    "53": "The server ran out of memory or disk",
    "P0": "A function or view raised an error",
    "XX": "The server met damaged data or an internal error",
}

_RELATIONS = """
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
"""

_CATALOGUE = f"""
SELECT n.nspname, c.relname, current_schemas(false)::text[], c.relkind IN ('r', 'm'), c.relhassubclass,
  pg_current_snapshot()::text,
  CASE WHEN c.relkind = 'r' AND NOT c.relhassubclass AND c.reltuples > 0
    THEN greatest(c.reltuples::bigint, pg_stat_get_live_tuples(c.oid)) END,
  (SELECT json_agg(json_build_array(a.attname, CASE t.typtype
       WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) WHEN 'e' THEN 'enum'
       ELSE format_type(a.atttypid, a.atttypmod) END, NOT a.attnotnull,
       a.attcollation IN (SELECT oid FROM pg_collation WHERE NOT collisdeterministic)) ORDER BY a.attnum)
   FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
   WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
  (SELECT json_agg(json_build_array(i.indisprimary, (
       SELECT json_agg(a.attname ORDER BY k.place) FROM unnest(i.indkey) WITH ORDINALITY k(attnum, place)
       JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum WHERE k.place <= i.indnkeyatts)))
   FROM pg_index i
   WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL),
  -- A small table is cheaper to scan than to misjudge.
  (SELECT json_object_agg(s.attname, (SELECT coalesce(max(v), 0)
       FROM unnest(s.histogram_bounds::text::bigint[] || s.most_common_vals::text::bigint[]) v))
   FROM pg_stats s JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = s.attname
   WHERE s.schemaname = n.nspname AND s.tablename = c.relname AND c.reltuples >= 100000
     AND a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype))
{_RELATIONS} AND c.relname = ANY (ARRAY(
  SELECT unnest(ARRAY[typed::name, lower(typed)::name]) FROM unnest(%(tables)s::text[]) typed))
"""

_VIEW = """
SELECT pg_get_viewdef(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'v' AND c.relname IN ({name}, lower({name}))
  AND (n.nspname IN ({schema}, lower({schema})) OR {schema} = '' AND pg_table_is_visible(c.oid))
"""


class PostgresReader:
    def __init__(self, name: str, config: PostgresConnection) -> None:
        self._name = name
        self._config = config
        self._prefetched: dict[str, dict[tuple[str, str], Row]] = {}
        self._dsn = config.dsn.get_secret_value()
        given = dsn.parsed(name, self._dsn)
        given.setdefault("connect_timeout", min(15, math.ceil(config.timeout.total_seconds())))
        settings = _SETTINGS | {"statement_timeout": f"{config.timeout.total_seconds() * 1000:.0f}"}
        options = " ".join([given.pop("options", ""), *(f"-c {key}={to}" for key, to in settings.items())])
        given["client_encoding"] = "utf8"
        try:
            self._db = psycopg.connect(**(_DEFAULTS | given), options=options, autocommit=True)
        except psycopg.Error as error:
            if dsn.looks_misread(given):
                raise dsn.mistyped(name) from None
            raise failures.unreachable(name, redact(error, [self._dsn])) from None

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        where = enclosed(where, "postgres")
        if ref.query:
            relation = derived_table(ref.query, "postgres")
            with self._guarded(relation):
                described = self._db.execute(f"SELECT * FROM {relation} LIMIT 0".encode()).description or ()
            columns = [_column(c.name, c.type_display) for c in described]
            table = self._table(relation, where, columns)
            table.changing_columns = lambda: changing_columns(ref.query, columns, "postgres", self._view)
            return table
        name, (_, stored_here, has_children, snapshot, rows, attributes, indexes, estimates) = self._find(ref)
        columns = [_column(*attribute) for attribute in attributes or ()]
        # Only a large table has estimates, or is worth seeking in. A child may lack its parent's index.
        indexed = [key[0] for _, key in indexes or () if estimates and not has_children]
        relation = ".".join(map(_DIALECT.quote, name))
        table = self._table(relation, where, columns, indexed)
        table.activity = lambda since=None, behind=(): read_activity(self, relation, since, behind)
        table.name, table.estimates, table.estimated_rows = name, estimates or {}, rows
        table.unique_keys = [tuple(key) for _, key in indexes or ()]
        table.primary_key = next((tuple(key) for primary, key in indexes or () if primary), ())
        if stored_here:
            table.untouched = lambda: self.fetch("SELECT pg_current_snapshot()::text") == [(snapshot,)]
        else:
            table.changing_columns = lambda: changing_columns(
                self._view(*name), columns, "postgres", self._view
            )
        return table

    def prefetch(self, refs: Sequence[TableRef]) -> None:
        self._prefetched = {}
        for name, row in self._described(*(str(ref.table) for ref in refs)).items():
            self._prefetched.setdefault(name[1].lower(), {})[name] = row

    def fetch(self, sql: str) -> list[Row]:
        with self._guarded(sql):
            # Only the catalogue query repeats enough to be worth preparing.
            return self._db.execute(sql.encode(), binary=True, prepare=False).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        with self._guarded(sql), self._db.cursor(binary=True) as cursor:
            yield from cursor.stream(sql.encode(), size=5_000)

    def cut_line(self) -> None:
        """From another thread, it ends any call at once. On a silent server one would wait for ever."""
        with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(self._db.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._db.close()

    def _find(self, ref: TableRef) -> tuple[tuple[str, str], Row]:
        """The catalogue's index finds a name as typed or in lower case. Any other spelling takes a scan."""
        typed = str(ref.table)
        ahead = self._prefetched.get(typed.lower(), {})
        if found := {name: row for name, row in ahead.items() if name[1] in (typed, typed.lower())}:
            with suppress(failures.NoSuchTable):
                name = choose_table(ref, found, next(iter(found.values()))[0])
                # A second `open` asks again, and so does any namesake, whose choice this one could change.
                del self._prefetched[typed.lower()]
                return name, found[name]
        if found := self._described(typed):
            with suppress(failures.NoSuchTable):
                name = choose_table(ref, found, next(iter(found.values()))[0])
                return name, found[name]
        known = self.fetch(f"SELECT n.nspname, c.relname {_RELATIONS}")
        name = choose_table(ref, known, self.fetch("SELECT current_schemas(false)::text[]")[0][0])
        if name not in (found := self._described(name[1])):
            raise no_such_table(ref, iter(()))
        return name, found[name]

    def _view(self, schema: str, name: str) -> str | None:
        found = self.fetch(_VIEW.format(schema=_DIALECT.string(schema), name=_DIALECT.string(name)))
        return found[0][0] if found else None

    def _described(self, *tables: str) -> dict[tuple[str, str], Row]:
        with self._guarded():
            return {row[:2]: row[2:] for row in self._db.execute(_CATALOGUE, {"tables": list(tables)})}

    def _table(
        self, relation: str, where: str | None, columns: list[Column], indexed: Collection[str] = ()
    ) -> SqlTable:
        encoding = self._db.info.parameter_status("server_encoding")
        return SqlTable(
            traits=TRAITS,
            session=self,
            queries=Queries(PostgresDialect(encoding), relation, where, indexed),
            columns=columns,
            hash_family=f"postgres {encoding}",
        )

    @contextmanager
    def _guarded(self, sql: str = "") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            message = redact(error.diag.message_primary or error, [self._dsn])
            if self._db.closed or self._db.broken:
                raise failures.unreachable(self._name, message) from None
            if isinstance(error, errors.QueryCanceled | errors.LockNotAvailable):
                raise failures.timed_out(self._name, message) from None
            if isinstance(error, errors.InsufficientPrivilege):
                raise failures.denied(message) from None
            if isinstance(error, psycopg.DataError):
                raise failures.bad_value(type(error).__name__) from None
            state = error.sqlstate or ""
            code = f"SQLSTATE {state}" if state else type(error).__name__
            if state in _UNKNOWN_NAME:
                raise failures.unknown_name(code, message, sql) from None
            raise failures.rejected(code, message, _FAULTS.get(state) or _FAULTS.get(state[:2], "")) from None


def _column(name: str, kind: str, nullable: bool = True, loosely_collated: bool = False) -> Column:
    return Column(name, TRAITS.parse_type(kind), nullable, loosely_collated or kind == "citext")
