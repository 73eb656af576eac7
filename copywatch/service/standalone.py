"""The Functions host's part on one machine: the timer, the queue and its workers, as threads."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Event, Thread

from copywatch.alerts.digest_sending import send_digests
from copywatch.base.errors import UsageError
from copywatch.config.loading import load_config
from copywatch.config.model import Config
from copywatch.service.health import Report, health_report
from copywatch.service.planning import TICK
from copywatch.service.queue import Order, TaskOrder
from copywatch.service.tasks import send_task
from copywatch.service.telemetry import described, emit
from copywatch.service.tick import tick
from copywatch.service.wiring import Service
from copywatch.service.worker import send_alerts, work
from copywatch.state import open_store, state_file
from copywatch.state.schedules import TableSchedule

_CHECK_WORKERS = 4
_TASK_WORKERS = 2
_GLANCE_SECONDS = 0.25


class ThreadQueue:
    """Tasks have a lane of their own, so that a person does not wait behind the schedule."""

    def __init__(self) -> None:
        self.checks: Queue[bytes | None] = Queue()
        self.tasks: Queue[bytes | None] = Queue()

    def send(self, order: Order | TaskOrder) -> None:
        (self.tasks if isinstance(order, TaskOrder) else self.checks).put(order.encoded().encode())

    def depth(self) -> int:
        return self.checks.unfinished_tasks + self.tasks.unfinished_tasks

    def close(self) -> None:
        for lane in self.lanes():
            lane.put(None)

    def lanes(self) -> list[Queue[bytes | None]]:
        """One entry for each worker."""
        return [self.checks] * _CHECK_WORKERS + [self.tasks] * _TASK_WORKERS


class Standalone:
    def __init__(self, config_file: Path, status_url: str) -> None:
        self._file = config_file.absolute()
        self._status_url = status_url
        self._edited = self._last_edit()
        self._config = self._load()
        self._mistake: str | None = None  # In the file as it is now.
        self._queue = ThreadQueue()
        with self.open_service() as service:
            _start_afresh(service)

    @contextmanager
    def open_service(self) -> Iterator[Service]:
        config = self._config
        with closing(open_store(config)) as store:
            yield Service(config, store, self._queue, config_file=self._file)

    def health(self) -> Report:
        report = health_report(self.open_service)
        if self._mistake:
            return report | {"status": "unwell", "problems": [self._mistake, *report["problems"]]}
        return report

    def run(self, stop: Event) -> None:
        """Ticks at once, then every five minutes and after each edit of the config."""
        for lane in self._queue.lanes():
            Thread(target=self._work, args=(lane,), daemon=True).start()
        ticked_at, owes_news = 0.0, False
        with closing(self._queue):
            while not stop.is_set():
                # By the wall clock, which goes on while a laptop sleeps.
                is_due = self._follow_config() or not 0 <= time.time() - ticked_at < TICK.total_seconds()
                if owes_news and (is_due or not self._queue.checks.unfinished_tasks):
                    owes_news = False
                    self._guarded(_tell)
                if is_due:
                    ticked_at, owes_news = time.time(), True
                    self._guarded(tick)
                stop.wait(_GLANCE_SECONDS)

    def _work(self, lane: Queue[bytes | None]) -> None:
        while message := lane.get():
            self._guarded(partial(work, message=message))
            lane.task_done()

    def _guarded(self, function: Callable[[Service], None]) -> None:
        """What failed is still stored as due, so the next tick tries it again."""
        try:
            with self.open_service() as service:
                function(service)
        except Exception as error:
            emit("unwell", level=logging.ERROR, problems=[described(error)])

    def _follow_config(self) -> bool:
        """Whether there is a new one. A slip in the file must not end the watch."""
        edited = self._last_edit()
        if edited == self._edited:
            return False
        self._edited = edited
        try:
            self._config, self._mistake = self._load(), None
        except UsageError as error:
            self._mistake = f"The config has a mistake, so the last good one is in use. {error}"
            emit("unwell", level=logging.ERROR, problems=[self._mistake])
        return self._mistake is None

    def _last_edit(self) -> int | None:
        try:
            return self._file.stat().st_mtime_ns
        except OSError:
            return None

    def _load(self) -> Config:
        config = load_config(self._file)
        return config if config.status_url else config.model_copy(update={"status_url": self._status_url})


def _tell(service: Service) -> None:
    """Once the tick's checks are done, so that the first digest has something to say."""
    send_alerts(service)
    send_digests(service.config)


def _start_afresh(service: Service) -> None:
    """Makes every table due, and frees what the last `serve` held. A shared store's leases are others'."""
    state, now, is_own = service.state, service.clock(), state_file(service.config) is not None
    for key, _ in list(state.schedules.items()):
        state.schedules.update(key, lambda schedule: schedule and _due(schedule, now, release=is_own))
    if not is_own:
        return
    for key, slots in list(state.slots.items()):
        state.slots.discard(key, slots)
    for key, task in list(state.tasks.items()):
        if not task.finished_at:
            state.tasks.put(key, replace(task, holder=None, held_until=None))
            send_task(service, task)


def _due(schedule: TableSchedule, now: datetime, *, release: bool) -> TableSchedule:
    ticket = None if release else schedule.ticket
    return replace(schedule, ticket=ticket, look_again_at=now, rests_until=None)
