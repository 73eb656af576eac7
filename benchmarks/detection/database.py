"""One side of a history as a DuckDB table in memory, and a reader of it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from benchmarks.detection.job import Copies, Copy
from benchmarks.detection.plan import Plan
from benchmarks.detection.source import Row
from copywatch.config.jobs import TableRef
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.duckdb.traits import TRAITS
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable

TABLE = "orders"
KEYS = {"integer": ("id",), "text": ("code",), "composite": ("tenant", "serial")}
_TIME = "make_timestamp({} * 1000000)"
_STAMPS = {"timestamp": _TIME, "date": _TIME + "::DATE"}


def number_of(key: list[int | str]) -> int:
    """The world's name for a key in a finding."""
    return int(key[1]) * 7 + int(key[0]) - 7 if len(key) == 2 else int(str(key[0]).lstrip("k"))


class Database:
    """It serves one history after another, since DuckDB takes long to start."""

    def __init__(self, *, is_source: bool) -> None:
        self._session = DuckDbSession("simulated", timedelta(minutes=1))
        self._session.db.execute("SET threads = 1")
        self._answers: dict[str, list[tuple]] = {}
        self._is_source = is_source

    def begin(self, plan: Plan) -> None:
        self._plan, self._held = plan, []
        key = {"id": "r[1]", "code": "'k' || r[1]", "tenant": "(r[1] + 7) % 7", "serial": "(r[1] + 7) // 7"}
        columns = {name: key[name] for name in (*KEYS[plan.key], "id", "code")}
        if plan.watermark:
            columns |= dict.fromkeys(("changed", "revised"), _STAMPS.get(plan.watermark, "{}").format("r[2]"))
        columns |= {"value": "r[3]", "created": _TIME.format("r[4]"), "region": "r[5]"}
        # Nothing but SCD2's name for it means anything to copywatch.
        self._flag = "copyjob_is_current" if plan.write == "scd2" else "noted"
        columns |= {} if self._is_source else {self._flag: "r[6] = 1"}
        self._spelt = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        self._create([])
        self._columns = self._session.describe(TABLE)

    def hold(self, copies: Copies) -> None:
        rows = [(key, *row, int(current)) for key, held in copies.items() for row, current in held]
        if rows != self._held:
            self._create(rows)

    def read_back(self) -> Copies:
        stamp = {None: "NULL", "integer": "{}"}.get(self._plan.watermark, "epoch({})::BIGINT")
        flag = "true" if self._is_source else f"coalesce({self._flag}, true)"
        stamps = ", ".join(map(stamp.format, ("changed", "revised")))
        copies: Copies = {}
        sql = (
            f"SELECT id, {stamps}, value, epoch(created)::BIGINT, region, {flag} FROM {TABLE} ORDER BY rowid"
        )
        before = {row[0]: row[1] for row in self._held or ()} if self._is_source else {}
        for key, changed, revised, *rest, current in self.fetch(sql):
            # The two watermarks are twins, and a repair sets only the one in the config.
            row = Row(revised if key in before and changed == before[key] else changed, *rest)
            copies[key] = (*copies.get(key, ()), Copy(row, current))
        self._held = None
        return copies

    def open(self, ref: TableRef, where: str | None) -> SqlTable:
        return SqlTable(
            traits=replace(TRAITS, atomic_runs=self._plan.atomic),
            session=self,
            queries=Queries(DuckDbDialect(), TABLE, where and f"({where})"),
            columns=self._columns,
            name=("main", TABLE),
            primary_key=KEYS[self._plan.key] if self._is_source else (),
            unique_keys=[KEYS[self._plan.key], ("id",), ("code",)] if self._is_source else [],
            untouched=lambda: True,
        )

    def fetch(self, sql: str) -> list[tuple]:
        """DuckDB's planning is most of a history's cost, so an answer is kept until the table changes."""
        if not sql.startswith(("SELECT", "WITH")):
            self._answers.clear()
            return self._session.db.execute(sql).fetchall()
        if sql not in self._answers:
            self._answers[sql] = self._session.db.execute(sql).fetchall()
        return list(self._answers[sql])

    def stream(self, sql: str) -> Iterator[tuple]:
        return iter(self.fetch(sql))

    def load(self, table: str, rows: list[tuple]) -> None:
        for row in rows:
            cells = ", ".join("NULL" if cell is None else f"'{cell}'" for cell in row)
            self.fetch(f"INSERT INTO {table} VALUES ({cells})")

    def close(self) -> None:
        """A check has ended. The table stays."""

    def _create(self, rows: list[tuple]) -> None:
        cells = f"""unnest(from_json('{json.dumps(rows)}', '[["BIGINT"]]')) AS u(r)"""
        self.fetch(f"CREATE OR REPLACE TABLE {TABLE} AS SELECT {self._spelt} FROM {cells}")
        self._held = rows
