"""The real ticks and workers beside the estate. The clock jumps between ticks, and runs while they work."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import yaml

from benchmarks.week.estate import HOUR, START, Estate, Loss, Size
from copywatch.config.loading import load_config
from copywatch.engines import pool
from copywatch.service.queue import Order
from copywatch.service.tick import tick
from copywatch.service.wiring import Service
from copywatch.service.worker import work
from copywatch.state.sqlite import SqliteStore
from tests.support.site import CountedStore

_TICK = timedelta(minutes=5)
_LAST_CHANCE = 26 * HOUR  # For a loss to be paged, once the week is over.


@dataclass
class Invocation:
    function: str
    seconds: float = 0.0
    store_calls: int = 0
    statements: int = 0
    sessions: int = 0


@dataclass
class Tally:
    """Costs are counted for the week itself, and not for the wait after it."""

    size: Size
    losses: list[Loss] = field(default_factory=list)
    surprises: Counter[str] = field(default_factory=Counter)
    false_pages: list[str] = field(default_factory=list)
    warnings: Counter[str] = field(default_factory=Counter)
    invocations: list[Invocation] = field(default_factory=list)
    depths: Counter[str] = field(default_factory=Counter)
    sessions: Counter[str] = field(default_factory=Counter)
    # For each connection, its seconds in each hour.
    busy: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    log_lines: int = 0
    log_bytes: int = 0

    @property
    def delays(self) -> list[timedelta]:
        """From the first run that left the rows behind, to the page."""
        return sorted(
            max(loss.paged_at - (loss.left_at or loss.paged_at), timedelta())
            if loss.paged_at
            else timedelta.max
            for loss in self.losses
        )

    def busiest_day(self, connection: str) -> float:
        """The share of the busiest 24 hours, or of the whole if that is shorter."""
        span, hours = min(self.size.hours, 24), self.busy[connection]
        starts = range(self.size.hours - span + 1)
        return max(sum(hours[start + hour] for hour in range(span)) for start in starts) / (span * 3600)


class _Queue(list[Order]):
    send = list.append
    depth = list.__len__

    def close(self) -> None:
        self.clear()


class Week(logging.Handler):
    def __init__(self, folder: Path, dsn: str, size: Size, seed: int) -> None:
        super().__init__()
        self._folder, self._estate = folder, Estate(folder, dsn, size, seed)
        self._tally = Tally(size, self._estate.losses, self._estate.surprises)
        self._counted = self._tally
        self._now, self._since = START, perf_counter()
        self._invocation = Invocation("")

    def run(self, progress: Callable[[int], None] = lambda _: None) -> Tally:
        estate, end, log = self._estate, START + self._tally.size.hours * HOUR, logging.getLogger("copywatch")
        (self._folder / "copywatch.yaml").write_text(yaml.safe_dump(estate.config()))
        config, queue, at = load_config(self._folder / "copywatch.yaml"), _Queue(), START
        with ExitStack() as stack:
            stack.enter_context(estate.db)
            store = CountedStore(stack.enter_context(closing(SqliteStore(Path(":memory:")))))
            stack.enter_context(patch.object(pool, "_connect", self._counting(pool._connect)))
            stack.enter_context(patch.object(log, "handlers", [self]))
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.INFO)

            def invoke(function: Callable[..., None], *arguments: bytes) -> None:
                self._invocation, began = Invocation(function.__name__), perf_counter()
                store.calls.clear()
                function(Service(config, store, queue, self._clock, self._send), *arguments)
                self._invocation.seconds = perf_counter() - began
                self._invocation.store_calls = store.calls.total()
                self._counted.invocations.append(self._invocation)

            busy = estate.busy_seconds()
            while at < end or (at < end + _LAST_CHANCE and not all(loss.paged_at for loss in estate.losses)):
                self._counted = self._tally if at < end else Tally(self._tally.size)
                estate.advance(at, with_losses=START < at < end)
                estate.db.execute("SELECT pg_stat_force_next_flush()")  # Five minutes pass in no time.
                self._now, self._since = max(at, self._clock()), perf_counter()
                invoke(tick)
                while queue:
                    invoke(work, queue.pop(0).encoded().encode())
                before, busy = busy, estate.busy_seconds()
                self._counted.busy["shop, by its server"][(at - START) // HOUR] += busy - before
                at += _TICK
                if not at.minute:
                    progress((at - START) // HOUR)
        return self._tally

    def emit(self, record: logging.LogRecord) -> None:
        line, tally = record.getMessage(), self._counted
        tally.log_lines += 1
        tally.log_bytes += len(line.encode())
        if line.startswith("copywatch.check "):
            check, hour = json.loads(line.partition(" ")[2]), (self._now - START) // HOUR
            tally.depths[check["depth"]] += 1
            tally.busy["shop"][hour] += check["source_seconds"]
            tally.busy["lake"][hour] += check["destination_seconds"]
            self._invocation.statements += check["queries"]

    def _clock(self) -> datetime:
        return self._now + timedelta(seconds=perf_counter() - self._since)

    def _counting(self, connect: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
        def counted(name: str, settings: Any) -> Any:
            self._counted.sessions[name] += 1
            self._invocation.sessions += 1
            return connect(name, settings)

        return counted

    def _send(self, _url: str, body: bytes) -> None:
        for alert in json.loads(body)["alerts"]:
            incident = alert["incident"]
            table = self._estate.tables.get(incident["table"])
            loss = table.loss if table else None
            said = f"{self._clock():%a %H:%M} {incident['table']} {alert['reason']} {incident['kinds']}"
            if incident["severity"] == "warning":
                self._tally.warnings.update(incident["kinds"])
            elif alert["reason"] == "recovered":
                if table and loss and loss.mended:
                    table.loss = None
                elif loss:
                    self._tally.false_pages.append(said)
            elif loss and not loss.mended and "rows_missing" in incident["kinds"]:
                loss.paged_at = loss.paged_at or self._clock()
            else:
                self._tally.false_pages.append(said)
