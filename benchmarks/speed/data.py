"""The benchmark's tables, built in PostgreSQL and Delta on first use."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import psycopg
from deltalake import write_deltalake

# Both engines compute the same row from a number n.
_WATERMARK = "TIMESTAMP '2025-01-01' + n * INTERVAL '100123 microseconds'"
_KEYS = {
    "id": "n AS id",
    "guid": "md5(n::text)::uuid AS guid",
    "shop, line": "(n % 1000)::int AS shop, (n / 1000)::int AS line",
}


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    key: str = "id"
    without: str = "false"  # The rows n that are left out,
    later: str = "false"  # that have a watermark above all others,
    earlier: str = "false"  # that have an older one,
    renamed: str = "false"  # and that have another name.
    keyless: bool = False
    indexed: bool = False  # On the watermark.

    def select(self, numbers: str) -> str:
        shift = f"CASE WHEN {self.later} THEN 300 WHEN {self.earlier} THEN -300 ELSE 0 END * INTERVAL '1 day'"
        return f"""
            SELECT {_KEYS[self.key]}, CASE WHEN {self.renamed} THEN 'Other' ELSE 'Customer ' || n END AS name,
                   (n % 997)::int AS tenant, (n % 9999 / 100.0)::decimal(10,2) AS amount,
                   {_WATERMARK} + {shift} AS changed
            FROM {numbers} AS numbers(n) WHERE NOT ({self.without})
        """


def build_postgres(dsn: str, table: Table) -> None:
    with psycopg.connect(dsn, autocommit=True) as db:
        if db.execute("SELECT to_regclass(%s)", [table.name]).fetchone()[0]:
            return
        db.execute("SET maintenance_work_mem = '1GB'")
        with db.transaction():  # Unlogged, a table is quicker to build and the same to read.
            numbers = f"(SELECT generate_series(1::bigint, {table.rows}))"
            db.execute(f"CREATE UNLOGGED TABLE {table.name} AS {table.select(numbers)}")
            if not table.keyless:
                db.execute(f"ALTER TABLE {table.name} ADD PRIMARY KEY ({table.key})")
            if table.indexed:
                db.execute(f"CREATE INDEX ON {table.name} (changed)")
        db.execute(f"VACUUM ANALYZE {table.name}")


def build_delta(folder: Path, table: Table) -> None:
    if not (folder / table.name).exists():
        append_delta(folder, table, f"generate_series(1, {table.rows})")


def append_delta(folder: Path, table: Table, numbers: str) -> None:
    write_deltalake(folder / table.name, in_duckdb(table, numbers), mode="append")


def in_duckdb(table: Table, numbers: str) -> duckdb.DuckDBPyRelation:
    db = duckdb.connect().execute("SET TimeZone = 'UTC'")
    zoned = "make_timestamptz(epoch_us(changed))"  # A cast would ask the calendar for each row.
    return db.sql(f"SELECT * REPLACE ({zoned} AS changed) FROM ({table.select(numbers)})")
