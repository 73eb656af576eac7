"""copywatch itself, pointed at a world. Only its store, its connections and its webhook are stand-ins."""

import json
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.detection.database import KEYS, TABLE, Database, number_of
from benchmarks.detection.job import Attempt, Copy
from benchmarks.detection.oracle import Said
from benchmarks.detection.plan import HOUR, as_time
from benchmarks.detection.source import REGIONS
from benchmarks.detection.world import World
from copywatch.actions.accept import Terms, accept_selection
from copywatch.config.model import Config
from copywatch.config.selection import select
from copywatch.context import open_context
from copywatch.repair.plan import Step
from copywatch.repair.planning import plan_repair
from copywatch.reports.json import as_json
from copywatch.state.catalogue import State
from copywatch.state.sqlite import SqliteStore
from copywatch.state.tables import table_key
from copywatch.watch.check import run_check

_ITEM = "6f1c2a52-0d0b-4c57-9a55-3f1f0e7c1b11"
_LAG = 3 * HOUR
_OF_RUNS = {"run_failed", "retried", "refresh_delayed", "timeout_risk"}


class Watcher(ExitStack):
    def __init__(self, world: World, source: Database, destination: Database) -> None:
        super().__init__()
        self._world, self._source, self._destination = world, source, destination
        self._folder = Path(self.enter_context(TemporaryDirectory()))
        self._store = store = SqliteStore(Path(":memory:"))
        self.callback(store.close)
        self.enter_context(patch.object(store, "close"))
        self.enter_context(patch("copywatch.context.open_store", lambda _: store))
        sides = {"shop": source, "lake": destination}
        self.enter_context(patch("copywatch.engines.pool._connect", lambda name, *_: sides[name]))
        # Each pass draws its hash. With one for the history, it plays the same every time.
        self.enter_context(patch("random.getrandbits", lambda _: world.starts[0]))
        source.begin(world.plan)
        destination.begin(world.plan)
        self._carded: set[str] = set()
        self._failing: list[Any] = []
        self.result: dict[str, Any] = {}

    def check(self) -> Said:
        alerts: list[dict[str, Any]] = []
        result = run_check(
            self._config(), self._now, send=lambda _, body: alerts.extend(json.loads(body)["alerts"])
        )
        self.result = json.loads(as_json(result))
        (table,) = (entry for entry in self.result["checked"] if entry["table"])
        self._carded |= {alert["incident"]["id"] for alert in alerts}
        were_failing = {incident.id for incident in self._failing}
        self._failing = [
            incident
            for incident in result.incidents
            if incident.id in self._carded and any(_is_loss(vars(p.finding)) for p in incident.problems)
        ]
        recovered = {alert["incident"]["id"] for alert in alerts if alert["reason"] == "recovered"}
        news = [f for alert in alerts if alert["reason"] != "recovered" for f in alert["findings"]]
        losses = [f for f in self.result["findings"] if _is_loss(f) and not f["kind"].startswith("watermark")]
        whole_as_of = table.get("whole_as_of")
        return Said(
            failing=bool(self._failing),
            keys=frozenset(number_of(key) for finding in losses for key in finding["keys"]),
            paged=any(map(_is_loss, news)),
            recovered=bool(recovered & were_failing) and not self._failing,
            standing=table.get("standing"),
            whole_as_of=whole_as_of and int(datetime.fromisoformat(whole_as_of).timestamp()),
        )

    def unread(self) -> list[str]:
        """Why the latest check could not compare the table."""
        return [f["cause"] for f in self.result["findings"] if f["kind"] == "check_failed" and f["table"]]

    def look_again_at(self) -> int | None:
        state = State(self._store).tables.get(table_key(self._world.settings.job, TABLE))
        return int(state.rows.look_again_at.timestamp()) if state and state.rows.look_again_at else None

    def accept(self) -> None:
        with open_context(self._config(), self._now) as context:
            list(accept_selection(context, select(context.config), Terms("on call")))
        self._failing = []

    def repair(self) -> list[Step]:
        """For the table's own incident, where it has one."""
        incident = max(self._failing, key=lambda incident: incident.subject.table is not None)
        with open_context(self._config(), self._now) as context:
            return list(plan_repair(context, incident, None, None).steps)

    def execute(self, step: Step) -> None:
        self._load()
        side = self._source if step.connection == "shop" else self._destination
        for statement in step.sql:
            rows = side.fetch(statement)
        if step.into:
            self._destination.load(step.into, rows)
        elif side is self._source:
            self._world.source.rows = {key: held[0].row for key, held in side.read_back().items()}
        else:
            self._world.job.copies = side.read_back()

    @property
    def _now(self) -> datetime:
        return as_time(self._world.agenda.now)

    def _load(self) -> None:
        self._source.hold({key: (Copy(row),) for key, row in self._world.source.rows.items()})
        self._destination.hold(self._world.job.copies)

    def _config(self) -> Config:
        """As it stands now. The tables and the run file are brought up to date with it."""
        self._load()
        world, plan, settings = self._world, self._world.plan, self._world.settings
        since = settings.window_from
        table = {
            "source": TABLE,
            "destination": TABLE,
            "write": plan.write,
            "key": settings.other_key and list(KEYS["integer" if plan.key == "text" else "text"]),
            "watermark": plan.watermark and ("revised" if settings.other_watermark else "changed"),
            "where": world.job.regions < REGIONS and f"region < {world.job.regions}",
            "window": since and {"column": "created", "from": as_time(since).date().isoformat()},
            "deletes": plan.mirrors_deletes and "mirrored",
        }
        job = {
            "name": settings.job,
            "item_id": _ITEM,
            "source": "shop",
            "destination": "lake",
            "every": plan.declares_every and f"{plan.every // HOUR}h",
            "grace": plan.grace and f"{plan.grace // HOUR}h",
            "tables": [_given(table)],
        }
        config = {
            "connections": {name: {"type": "duckdb", "path": name} for name in ("shop", "lake")},
            "runs": plan.run_source and [{"type": "file", "path": self._write_runs()}],
            "alerts": [{"type": "webhook", "url": "http://127.0.0.1/hook"}],
            "jobs": [_given(job)],
        }
        return Config.model_validate(_given(config), context={"folder": self._folder})

    def _write_runs(self) -> str:
        world, path = self._world, self._folder / "runs.jsonl"
        sort = world.plan.run_source
        known = world.agenda.now - _LAG * (sort == "lagging")
        listed = [a for a in world.job.attempts if (a.ends if sort == "ended" else a.began) <= known]
        path.write_text("".join(json.dumps(self._record(attempt, known)) + "\n" for attempt in listed))
        if sort == "failing" and world.agenda.now in world.outage:
            path.unlink()
        return str(path)

    def _record(self, attempt: Attempt, known: int) -> dict[str, Any]:
        run = {"job": self._world.settings.job, "item_id": _ITEM, "run_id": f"r{attempt.began}"}
        run |= {"status": "running", "started_at": as_time(attempt.began).isoformat()}
        if attempt.ends <= known:
            run |= {"status": attempt.outcome, "ended_at": as_time(attempt.ends).isoformat()}
        if run["status"] == "succeeded" and self._world.plan.counts_rows:
            run |= {"table": TABLE, "rows_read": attempt.rows, "rows_written": attempt.rows}
        return run


def _is_loss(finding: dict[str, Any]) -> bool:
    return finding["severity"] == "failing" and finding["kind"] not in _OF_RUNS


def _given(section: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in section.items() if value}
