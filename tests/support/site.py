"""The Function app on a clock that a test moves: real ticks and workers, DuckDB, and a queue in memory."""

import json
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import duckdb
import yaml

from copywatch.alerts.transport import Refusal
from copywatch.config.connections import DuckDbConnection
from copywatch.config.loading import load_config
from copywatch.engines import failures
from copywatch.engines.duckdb.reader import DuckDbReader
from copywatch.engines.pool import _connect
from copywatch.service.tick import tick
from copywatch.service.wiring import Service
from copywatch.service.worker import give_up, work
from copywatch.state.sqlite import SqliteStore

START = datetime(2026, 3, 2, 6, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
HOST = json.loads((Path(__file__).parents[2] / "host.json").read_text())
TRIES = HOST["extensions"]["queues"]["maxDequeueCount"]


def write_tables(path, rows=20, lost="3, 7"):
    """`whole`, and `lossy`, which lacks some of its rows."""
    with duckdb.connect(path) as db:
        db.execute("CREATE TABLE whole (id BIGINT PRIMARY KEY, changed TIMESTAMP)")
        db.execute(
            f"INSERT INTO whole SELECT n, TIMESTAMP '2026-01-01' + to_seconds(n) FROM range({rows}) r(n)"
        )
        db.execute(f"CREATE TABLE lossy AS FROM whole WHERE id NOT IN ({lost})")


class CountedStore:
    def __init__(self, store):
        self.inner, self.calls = store, Counter()

    def __getattr__(self, method):
        def call(*arguments):
            self.calls[method] += 1
            return getattr(self.inner, method)(*arguments)

        return call


@dataclass(eq=False)
class Message:
    body: bytes
    visible_at: datetime
    dequeued: int = 0


class MemoryQueue:
    def __init__(self, site):
        self._site, self.messages, self.sent = site, [], []

    def send(self, order):
        self.sent.append(order)
        self.messages.append(Message(order.encoded().encode(), self._site.now))

    def depth(self):
        return len(self.messages)

    def visible(self):
        return [message for message in self.messages if message.visible_at <= self._site.now]


class SiteReader:
    """Every table is `whole`, except the destinations that the site has made lossy."""

    def __init__(self, site, name, real):
        self._site, self._name, self._real = site, name, real

    def open(self, ref, where):
        name = "lossy" if self._name == "to" and ref.table in self._site.lossy else "whole"
        table = self._real.open(ref.model_copy(update={"table": name}), where)
        table.session = _Session(self._site, self._name, ref.table, table.session)
        return table

    def close(self):
        """The file stays open, which is many times quicker."""


class _Session:
    def __init__(self, site, connection, table, real):
        self._before = lambda sql: site.before_statement(connection, table, sql)
        self._real = real

    def fetch(self, sql):
        self._before(sql)
        return self._real.fetch(sql)

    def stream(self, sql):
        self._before(sql)
        return iter(self._real.fetch(sql))


class Site(ExitStack):
    """One job, `crm`, copies tables t0, t1, … from connection `from` to connection `to`."""

    def __init__(self, folder, tables=1, **data):
        super().__init__()
        self.folder, self.now = folder, START
        self.dead, self.lossy, self.connects = set(), set(), Counter()
        self.before_statement = lambda connection, table, sql: None
        self.posts, self.refusal = [], None
        self.store = CountedStore(self.enter_context(closing(SqliteStore(Path(":memory:")))))
        self.queue = MemoryQueue(self)
        write_tables(folder / "tables.duckdb", **data)
        file = DuckDbConnection(type="duckdb", path=folder / "tables.duckdb")
        self._files = {name: self.enter_context(closing(DuckDbReader(name, file))) for name in ("from", "to")}
        self.enter_context(patch("copywatch.engines.pool._connect", self._connect))
        self.tables = [
            {"source": f"t{n}", "destination": f"t{n}", "watermark": "changed"} for n in range(tables)
        ]
        self.settings = {
            "connections": {name: {"type": "duckdb", "path": "tables.duckdb"} for name in self._files},
            "alerts": [{"type": "webhook", "url": "http://127.0.0.1/hook"}],
            "jobs": [{"name": "crm", "source": "from", "destination": "to", "tables": self.tables}],
        }
        self.configure()

    def configure(self, file="copywatch.yaml", **sections):
        self.settings |= sections
        (self.folder / file).write_text(yaml.safe_dump(self.settings))
        self.config = load_config(self.folder / file)

    def connect_really(self, name, settings):
        self.settings["connections"][name] = settings
        del self._files[name]
        self.configure()

    def ran(self, run_id, status="succeeded", ago=2 * MINUTE, **fields):
        times = {"started_at": (self.now - ago).isoformat(), "ended_at": (self.now - ago / 2).isoformat()}
        with (self.folder / "runs.jsonl").open("a") as file:
            print(json.dumps({"job": "crm", "run_id": run_id, "status": status} | times | fields), file=file)
        if "runs" not in self.settings:
            self.configure(runs=[{"type": "file", "path": "runs.jsonl"}])

    @property
    def service(self):
        return Service(self.config, self.store, self.queue, lambda: self.now, self.send)

    def send(self, url, body):
        if self.refusal:
            return Refusal(self.refusal)
        self.posts.append((url, self.now, json.loads(body)))
        return None

    def handle(self, message, service=None):
        """As the host does: a message is deleted once its function returns, or poisoned after five tries."""
        message.dequeued += 1
        message.visible_at = self.now + 10 * MINUTE
        try:
            (work if message.dequeued <= TRIES else give_up)(service or self.service, message.body)
        except Exception:
            message.visible_at = self.now + MINUTE
            raise
        if message in self.queue.messages:
            self.queue.messages.remove(message)

    def tick(self):
        tick(self.service)

    def drain(self):
        while visible := self.queue.visible():
            self.handle(visible[0])

    def run(self, minutes=5):
        """A tick and its work, every five minutes."""
        for _ in range(minutes // 5):
            self.tick()
            self.drain()
            self.now += 5 * MINUTE

    @property
    def incidents(self):
        return self.service.context().state.incidents.open()

    def cards(self):
        """Those sent since the last call, each a list of (reason, kinds)."""
        posts, self.posts = self.posts, []
        return [[(a["reason"], *a["incident"]["kinds"]) for a in body["alerts"]] for _, _, body in posts]

    def _connect(self, name, settings):
        self.connects[name] += 1
        if name in self.dead:
            raise failures.unreachable(name, "Connection refused.")
        return SiteReader(self, name, self._files[name]) if name in self._files else _connect(name, settings)
