"""A small source, and a job that copies it the way Fabric's does."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import duckdb
from deltalake import DeltaTable, write_deltalake

JOB = "crm_to_lake"
TABLE = "dim_customer"
_LARGEST_INT = 2**31 - 1

CONFIG = f"""\
connections:
  crm:  {{type: duckdb, path: crm.duckdb}}
  lake: {{type: delta, path: lake}}
runs:
  - {{type: file, path: runs.jsonl}}
jobs:
  - name: {JOB}
    source: crm
    destination: lake
    owner: CRM data team
    every: 1d
    tables:
      - {{source: customer, destination: {TABLE}, watermark: last_modified}}
"""


class CopyJob:
    def __init__(self, folder: Path, start: datetime) -> None:
        self.now = start
        self._folder = folder
        self._destination = folder / "lake" / TABLE
        self._watermark = datetime(1970, 1, 1, tzinfo=UTC)
        self._points = "INTEGER"  # The mapping's type for that column.
        self._runs = 0
        self._chance = Random(1)
        self.on_source(
            "CREATE TABLE customer "
            "(customer_id INTEGER PRIMARY KEY, name TEXT, points INTEGER, last_modified TIMESTAMPTZ)"
        )

    def on_source(self, sql: str) -> None:
        with self._source() as db:
            db.execute(sql)

    def next_day(self) -> None:
        self.now += timedelta(days=1)
        self.add_customers(self._chance.randint(1_800, 2_200))

    def add_customers(self, count: int, age: timedelta = timedelta(hours=1), points: int = 0) -> None:
        """One a second, ending `age` ago."""
        self.on_source(f"""
            INSERT INTO customer
            SELECT top + n, 'Customer ' || (top + n), {points} + n % 500,
                   TIMESTAMPTZ '{self.now - age}' - to_seconds({count} - n)
            FROM range(1, {count + 1}) AS numbers(n),
                 (SELECT coalesce(max(customer_id), 0) AS top FROM customer)
        """)

    def run(self, *, skewed: bool = False, **details: Any) -> dict[str, Any]:
        """Copies the rows strictly above the watermark, and skips those that the mapping cannot hold."""
        newer = f"last_modified > '{self._watermark}'"
        fitting = f"{newer} AND points <= {_LARGEST_INT}" if self._points == "INTEGER" else newer
        with self._source() as db:
            [(read, written, highest)] = db.sql(
                f"SELECT count(*), count(*) FILTER ({fitting}), epoch(max(last_modified)) "
                f"FROM customer WHERE {newer}"
            ).fetchall()
        if read:
            self.merge(f"SELECT * REPLACE (points::{self._points} AS points) FROM customer WHERE {fitting}")
            self._watermark = datetime.fromtimestamp(highest, UTC)
        counts = {"rows_read": read, "rows_written": written, "rows_skipped": read - written}
        if skewed:
            few = read // 100
            details["partitions"] = [{"rows": few, "seconds": 6}] * 7 + [
                {"rows": read - 7 * few, "seconds": 208}
            ]
        return self.log(status="succeeded", **counts, **details)

    def merge(self, query: str) -> None:
        with self._source() as db:
            rows = db.sql(query)
            if not self._destination.exists():
                write_deltalake(self._destination, rows)
                return
            merge = DeltaTable(self._destination).merge(rows, "s.customer_id = d.customer_id", "s", "d")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def widen_and_reload(self) -> None:
        self._points = "BIGINT"
        with self._source() as db:
            write_deltalake(
                self._destination, db.sql("FROM customer"), mode="overwrite", schema_mode="overwrite"
            )

    def log(self, **fields: Any) -> dict[str, Any]:
        self._runs += 1
        run = {
            "job": JOB,
            "run_id": f"r{self._runs}",
            "table": TABLE,
            "started_at": self.now.isoformat(),
            "ended_at": (self.now + timedelta(seconds=self._chance.randint(215, 265))).isoformat(),
            **fields,
        }
        with (self._folder / "runs.jsonl").open("a", encoding="utf-8") as runs:
            runs.write(json.dumps(run) + "\n")
        return run

    def _source(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(self._folder / "crm.duckdb").execute("SET TimeZone = 'UTC'")
