"""The source, the lake and the jobs. It knows which rows were left behind, and no rule of copywatch's."""

import json
import random
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
from deltalake import write_deltalake

START = datetime(2026, 3, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_TABLES_A_JOB = 20
_RUN_TAKES = timedelta(seconds=90)
_MENDED_AFTER = 2 * HOUR
_SCHEMA = pa.schema(
    {"id": pa.int64(), "changed": pa.timestamp("us", "UTC"), "amount": pa.int32(), "note": pa.string()}
)


@dataclass(frozen=True)
class Size:
    tables: int = 200
    hours: int = 168
    rows: int = 1_000
    large_rows: int = 500_000  # One table in forty has so many.
    losses: float = 10.0  # A day, and as many counter resets and rolled-back inserts.
    budget: float = 2.0  # Percent. A tight one makes small tables as dear as huge ones are by default.


@dataclass
class Loss:
    kind: str
    table: "Table"
    ids: list[int]
    left_at: datetime | None = None  # The end of the first run that began after their commit.
    paged_at: datetime | None = None
    mended: bool = False


@dataclass
class Table:
    name: str
    shape: str  # table, view or partitioned
    activity: float  # The chance of new rows in an hour.
    rows: int = 0
    mark: datetime = _LONG_AGO  # The job's watermark.
    commits: int = 0
    is_behind: bool = True
    loss: Loss | None = None  # Until its recovery is told.

    @property
    def stored_as(self) -> str:
        return f"{self.name}_rows" if self.shape == "view" else self.name


@dataclass
class Job:
    name: str
    next_run: datetime
    tables: list[Table] = field(default_factory=list)


class Estate:
    def __init__(self, folder: Path, dsn: str, size: Size, seed: int) -> None:
        self._folder, self._size, self._chance = folder, size, random.Random(seed)
        self.db = psycopg.connect(dsn, autocommit=True, options="-c TimeZone=UTC")
        self.losses: list[Loss] = []
        self.surprises: Counter[str] = Counter()
        self.jobs: list[Job] = []
        self.tables: dict[str, Table] = {}
        self._runs: deque[str] = deque(maxlen=size.tables)
        for number in range(size.tables):
            if not number % _TABLES_A_JOB:
                self.jobs.append(Job(f"job{len(self.jobs)}", START - HOUR * self._chance.uniform(1.1, 2)))
            self.jobs[-1].tables.append(self._create(number))
        self.db.execute("ANALYZE")

    def config(self) -> dict[str, Any]:
        """Defaults throughout. Half of the tables have a contract."""

        def entry(number: int, table: Table) -> dict[str, Any]:
            own = {"source": table.name, "destination": table.name, "key": "id", "watermark": "changed"}
            return own | ({"freshness": {"within": "4h", "when": "changed"}} if number % 2 else {})

        return {
            "connections": {
                "shop": {"type": "postgres", "dsn": self.db.info.dsn, "budget": f"{self._size.budget}%"},
                "lake": {"type": "delta", "path": "lake", "budget": f"{self._size.budget}%"},
            },
            "runs": [{"type": "file", "path": "runs.jsonl"}],
            "alerts": [{"type": "webhook", "url": "http://127.0.0.1/hook"}],
            "jobs": [
                {"name": job.name, "source": "shop", "destination": "lake"}
                | {"tables": [entry(*each) for each in enumerate(job.tables)]}
                for job in self.jobs
            ],
        }

    def advance(self, now: datetime, *, with_losses: bool) -> None:
        """Everything that happens in the five minutes up to `now`."""
        for job in self.jobs:
            while job.next_run + _RUN_TAKES <= now:
                self._run(job)
        for table in self.tables.values():
            loss = table.loss
            if loss and loss.paged_at and not loss.mended and now - loss.paged_at > _MENDED_AFTER:
                self._copy(table, "id = ANY(%s)", [loss.ids], now)
                loss.mended = True
            if self._chance.random() < table.activity / 12:
                self._insert(table, self._chance.randint(1, 50), now)
        for happen in (self._reset_counters, self._roll_back, *([self._lose] if with_losses else [])):
            if self._chance.random() < self._size.losses / 288:
                happen(self._chance.choice(list(self.tables.values())), now)

    def busy_seconds(self) -> float:
        """By the server's own account, and so with the jobs' and the shop's statements."""
        query = "SELECT active_time / 1000 FROM pg_stat_database WHERE datname = current_database()"
        return float(self.db.execute(query).fetchall()[0][0])

    def _create(self, number: int) -> Table:
        shape = {1: "view", 2: "partitioned"}.get(number % 7, "table")
        table = Table(f"t{number}", shape, activity=0.8 if number % 10 == 0 else 0.04)
        name, by_hash = table.stored_as, " PARTITION BY HASH (id)" if shape == "partitioned" else ""
        columns = "id bigint PRIMARY KEY, changed timestamptz NOT NULL, amount int, note text"
        self.db.execute(f"CREATE TABLE {name} ({columns}){by_hash}; CREATE INDEX ON {name} (changed)")
        for part in range(2) if by_hash else ():
            share = f"FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
            self.db.execute(f"CREATE TABLE {name}_{part} PARTITION OF {name} {share}")
        if shape == "view":
            self.db.execute(f"CREATE VIEW {table.name} AS TABLE {name}")
        rows = self._size.large_rows if number % 40 == 0 else self._size.rows
        self._insert(table, rows, START - 3 * HOUR, span=timedelta(days=300))
        self.tables[table.name] = table
        return table

    def _insert(self, table: Table, rows: int, last: datetime, span: timedelta = HOUR / 60) -> list[int]:
        first, table.rows, table.is_behind = table.rows + 1, table.rows + rows, True
        self.db.execute(
            f"INSERT INTO {table.stored_as} SELECT n, %s - (%s - n) * %s, n %% 997, 'order ' || n "
            "FROM generate_series(%s::bigint, %s) n",
            (last, table.rows, span / rows, first, table.rows),
        )
        return list(range(first, table.rows + 1))

    def _run(self, job: Job) -> None:
        began, ended = job.next_run, job.next_run + _RUN_TAKES
        for table in job.tables:
            if table.is_behind:
                self._copy(table, "changed > %s AND changed <= %s", [table.mark, began], ended)
                newest = self.db.execute(f"SELECT max(changed) FROM {table.name}").fetchall()[0][0]
                table.is_behind = newest > table.mark
            if table.loss and not table.loss.left_at:
                table.loss.left_at = ended
        times = {"started_at": began.isoformat(), "ended_at": ended.isoformat()}
        self._runs.append(json.dumps({"job": job.name, "run_id": str(began), "status": "succeeded"} | times))
        (self._folder / "runs.jsonl").write_text("\n".join(self._runs) + "\n")
        job.next_run += HOUR

    def _copy(self, table: Table, where: str, values: list[Any], at: datetime) -> None:
        rows = self.db.execute(f"SELECT * FROM {table.name} WHERE {where}", values).fetchall()
        if not rows:
            return
        path = self._folder / "lake" / table.name
        write_deltalake(path, pa.table(list(zip(*rows, strict=True)), schema=_SCHEMA), mode="append")
        # The writer dates a commit by the real clock.
        commit = path / "_delta_log" / f"{table.commits:020}.json"
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for action in actions:
            action.get("commitInfo", {})["timestamp"] = int(at.timestamp() * 1000)
        commit.write_text("\n".join(map(json.dumps, actions)))
        table.commits += 1
        table.mark = max(table.mark, *(row[1] for row in rows))

    def _lose(self, table: Table, now: datetime) -> None:
        """Rows arrive with a time that the job has passed: long ago, or just before its watermark."""
        if table.loss is None:
            kind = self._chance.choice(["back-fill", "late commit"])
            behind = timedelta(days=self._chance.uniform(2, 200)) if kind == "back-fill" else HOUR / 3600
            table.loss = Loss(
                kind, table, self._insert(table, self._chance.randint(1, 5), table.mark - behind)
            )
            self.losses.append(table.loss)
            # These are the ones that could hide it.
            self._chance.choice([self._reset_counters, self._roll_back, *[lambda *_: None] * 4])(table, now)

    def _reset_counters(self, table: Table, _: datetime) -> None:
        self.surprises["counter resets"] += 1
        self.db.execute("SELECT pg_stat_force_next_flush()")
        self.db.execute(
            "SELECT pg_stat_reset_single_table_counters(oid) FROM pg_class WHERE relname ~ %s",
            [f"^{table.name}(_|$)"],
        )

    def _roll_back(self, table: Table, now: datetime) -> None:
        self.surprises["rolled-back inserts"] += 1
        with self.db.transaction(force_rollback=True):
            self._insert(table, self._chance.randint(1, 50), now)
