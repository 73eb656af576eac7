"""Instances of the Function app as real processes, on Azurite's tables and queue and on PostgreSQL."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psycopg
import yaml
from azure.core.exceptions import HttpResponseError, ResourceExistsError
from azure.storage.queue import BinaryBase64DecodePolicy, QueueClient

from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.service.queue import QUEUE
from copywatch.service.tick import tick
from copywatch.service.wiring import open_service
from copywatch.service.worker import work
from tests.support.needs import ROOT
from tests.support.site import CountedStore


def checks_queue(secret):
    """Decodes as the trigger does."""
    return QueueClient.from_connection_string(secret, QUEUE, message_decode_policy=BinaryBase64DecodePolicy())


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return answer


class Fleet(ExitStack):
    """Tables s0, s1, … are copied to d0, d1, …. The first `lossy` of them lack a row."""

    def __init__(self, folder, azurite, dsn, url, tables, lossy=0):
        super().__init__()
        self.path, self.dsn = folder / "copywatch.yaml", dsn
        with psycopg.connect(dsn, autocommit=True) as db:
            db.execute("CREATE TABLE rows AS SELECT n id, n changed FROM generate_series(1, 20) n")
            for n in range(tables):
                db.execute(
                    f"CREATE VIEW s{n} AS TABLE rows;"
                    f"CREATE VIEW d{n} AS SELECT * FROM rows WHERE id <> {3 if n < lossy else 0}"
                )
        pairs = [
            {"source": f"s{n}", "destination": f"d{n}", "key": "id", "watermark": "changed"}
            for n in range(tables)
        ]
        config = {
            "connections": {name: {"type": "postgres", "dsn": dsn} for name in ("from", "to")},
            "state": {"type": "azure_tables", "connection_string": azurite, "table": f"t{uuid4().hex}"},
            "alerts": [{"type": "webhook", "url": url}],
            "schedule": {"freshness": "1d", "recheck": "1d"},  # However slow the machine, each is due once.
            "jobs": [{"name": "crm", "source": "from", "destination": "to", "tables": pairs}],
        }
        self.path.write_text(yaml.safe_dump(config))
        self.settings = {"COPYWATCH_CONFIG": str(self.path), "AzureWebJobsStorage": azurite}
        self.queue = self.enter_context(checks_queue(azurite))
        with suppress(HttpResponseError):
            self.queue.delete_queue()

    def start(self):
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.instances"],
            cwd=ROOT,
            env=os.environ | self.settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return Instance(process)

    @property
    def incidents(self):
        with open_context(load_config(self.path)) as context:
            return context.state.incidents.open()


class Instance:
    def __init__(self, process):
        self.process = process

    def begin(self, action, minutes_on=0):
        """`tick`, or `drain`, which works until the queue is empty, on a clock that is this far ahead."""
        print(action, minutes_on, file=self.process.stdin, flush=True)

    def end(self):
        """What the action cost: store calls by method, and messages."""
        return Counter(json.loads(self.process.stdout.readline()))


def together(instances, action, minutes_on=0):
    for instance in instances:
        instance.begin(action, minutes_on)
    return sum((instance.end() for instance in instances), Counter())


def _invoke(function, ahead, *arguments):
    with open_service() as service:
        store = CountedStore(service.store)
        function(replace(service, store=store, clock=lambda: datetime.now(UTC) + ahead), *arguments)
    return store.calls


def _drain(ahead):
    cost = Counter()
    with checks_queue(os.environ["AzureWebJobsStorage"]) as queue:  # noqa: SIM112
        with suppress(ResourceExistsError):
            queue.create_queue()
        while queue.get_queue_properties().approximate_message_count:
            while message := queue.receive_message(visibility_timeout=600):
                cost += _invoke(work, ahead, message.content) + Counter(messages=1)
                queue.delete_message(message)
            time.sleep(0.1)
    return cost


if __name__ == "__main__":
    for line in sys.stdin:
        action, minutes = line.split()
        ahead = timedelta(minutes=int(minutes))
        print(json.dumps(_invoke(tick, ahead) if action == "tick" else _drain(ahead)), flush=True)
