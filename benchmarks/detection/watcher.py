"""copywatch itself, pointed at a world: its SQL, proofs, run history and incident rules."""

import json
from collections.abc import Callable, Iterator
from datetime import timedelta
from threading import Lock

from pydantic import TypeAdapter

from benchmarks.detection.plan import as_time
from benchmarks.detection.world import World
from checks.findings import Finding, Key
from checks.history.log import History
from checks.incidents import Incident, Observation, Reason, Scope, Subject, advance
from checks.jobs import TableSpec, Write
from checks.rows.comparison import compare
from checks.rows.inspection import CompareOptions
from checks.rows.reconciliation import RowMemory, reconcile
from checks.runs import Run, RunContext, RunStatus
from checks.tables import Row
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.registry import ENGINES
from copywatch.engines.sql.queries import Queries
from copywatch.engines.sql.table import SqlTable

_MEMORY = TypeAdapter(RowMemory)
_KEYS = {
    "integer": {"id": "r[1]"},
    "text": {"id": "'k' || r[1]"},
    "composite": {"tenant": "(r[1] + 700) % 7", "id": "(r[1] + 700) // 7"},
}
_STAMPS = {"timestamp": "make_timestamp(r[2])", "date": "make_timestamp(r[2])::DATE"}


class Database:
    """One side, in memory. `before` is called ahead of each statement."""

    def __init__(self) -> None:
        self._session = DuckDbSession("simulated", timedelta(minutes=1))
        self._session.db.execute("SET threads = 1")
        self._held: str | None = None
        self.before: Callable[[str], None] = lambda _: None
        self.describe, self.close = self._session.describe, self._session.close

    def hold(self, columns: dict[str, str], rows: list[tuple[int, int | None, int]]) -> None:
        spelt = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        select = f"""SELECT {spelt} FROM unnest(from_json('{json.dumps(rows)}', '[["BIGINT"]]')) AS u(r)"""
        if select != self._held:
            self._session.db.execute(f"CREATE OR REPLACE TABLE t AS {select}")
            self._held = select

    def fetch(self, sql: str) -> list[Row]:
        self.before(sql)
        return self._session.db.execute(sql).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        return iter(self.fetch(sql))


class Watcher:
    def __init__(self, world: World, source: Database, destination: Database) -> None:
        self._world, self._source, self._destination = world, source, destination
        self._memory, self._history = RowMemory(), History()
        self._read_at = 0
        self.incident: Incident | None = None
        plan = world.plan
        spec = TableSpec(
            job="job",
            name="t",
            write=Write(plan.write),
            watermark="changed" if plan.watermark else None,
            mirrors_deletes=plan.mirrors_deletes,
            source_timezone=plan.zone,
        )
        self._load()
        key = tuple(_KEYS[plan.key])
        enforced = [key] if world.random.random() < 0.7 else []
        source_table, destination_table = (
            SqlTable(
                traits=ENGINES[engine].traits,
                session=side,
                queries=Queries(DuckDbDialect(), "t", None),
                columns=side.describe("t"),
                unique_keys=enforced if side is source else [],
            )
            for side, engine in ((source, "duckdb"), (destination, "delta" if plan.atomic else "duckdb"))
        )
        self._comparison = compare(spec, key, source_table, destination_table, as_time(world.agenda.now))

    def check(self, meanwhile: Callable[[], None] | None) -> tuple[tuple[Finding, ...], Reason | None]:
        """One check, and the card it earns. `meanwhile` moves the world on between two of its statements."""
        agenda = self._world.agenda
        now = as_time(agenda.now)
        self._load()
        self._source.before = self._destination.before = self._interruption(meanwhile)
        seed = self._world.random.getrandbits(31)
        setting = CompareOptions(
            now=now,
            seed=seed,
            runs=self._runs(),
            clock=lambda: as_time(agenda.now),
            newer_run=self._newer_run,
        )
        done = reconcile(self._comparison, self._memory, setting)
        self._memory = _MEMORY.validate_json(_MEMORY.dump_json(done.memory))
        change = advance(self.incident, Observation(Subject(Scope.TABLE, "job", "t"), done.verdict), now)
        self.incident = change.incident if change.incident and not change.incident.resolved_at else None
        return done.verdict.findings, change.reason

    def number(self, key: Key) -> int:
        """The world's name for a key in a finding."""
        return key[1] * 7 + key[0] - 700 if len(key) == 2 else int(str(key[0]).lstrip("k"))

    def _interruption(self, meanwhile: Callable[[], None] | None) -> Callable[[str], None]:
        """Before the scans, or before one of the look-ups after them. Those never run side by side."""
        lock, left = Lock(), self._world.random.randrange(4)
        waits_for = "GROUP BY" if left == 0 else "IN (SELECT unnest"
        scanned = left == 0

        def before(sql: str) -> None:
            nonlocal meanwhile, left, scanned
            with lock:
                scanned |= "GROUP BY" in sql
                if meanwhile and scanned and waits_for in sql and "ORDER BY cw_b" not in sql:
                    left -= 1
                    if left <= 0:
                        meanwhile()
                        meanwhile = None
                        self._load()

        return before

    def _load(self) -> None:
        plan, world = self._world.plan, self._world
        columns = _KEYS[plan.key] | {"changed": _STAMPS.get(plan.watermark, "r[2]")}
        self._source.hold(columns, [(key, version.stamp, 1) for key, version in world.source.rows.items()])
        if plan.coarse:
            columns["changed"] += "::TIMESTAMP_S"
        if plan.write == "scd2":
            columns["copyjob_is_current"] = "(r[3] = 1)::TEXT"
        copies = world.job.visible().items()
        self._destination.hold(columns, [(key, at, int(now)) for key, held in copies for at, now in held])

    def _newer_run(self) -> Run | None:
        attempts = self._world.job.attempts if self._world.plan.has_history else []
        began = next((as_time(a.began) for a in attempts if a.began > self._read_at), None)
        return began and Run(job="job", run_id="new", status=RunStatus.RUNNING, started_at=began)

    def _runs(self) -> RunContext | None:
        world, now = self._world, self._world.agenda.now
        if not world.plan.has_history:
            return None
        news = []
        for number, attempt in enumerate(world.job.attempts):
            named = {"job": "job", "run_id": f"r{number}", "started_at": as_time(attempt.began)}
            if attempt.ends > now:
                news.append(Run(status=RunStatus.RUNNING, **named))
            elif attempt.ends > self._read_at:
                counts = {"rows_read": attempt.read, "rows_written": attempt.read - attempt.skipped}
                ending = {"status": RunStatus(attempt.outcome), "ended_at": as_time(attempt.ends)}
                news.append(Run(rows_skipped=attempt.skipped, **named, **counts, **ending))
        self._read_at = now
        self._history = self._history.with_runs("file", news).trimmed()
        lag = timedelta(microseconds=world.plan.lag)
        return self._history.context("t", as_time(now), lag, timedelta(hours=24))
