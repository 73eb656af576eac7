"""The main job on real input: PostgreSQL to Delta, watched by the timer, with its state in Azurite."""

import csv
import gzip
import json
import threading
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import yaml
from deltalake import DeltaTable, write_deltalake

from copywatch.alerts.elements import card_as_text
from tests.support.engines import arrow_table
from tests.support.worker import Worker

RENTAL = {
    "rental_id": "int",
    "rental_date": "timestamp",
    "inventory_id": "int",
    "customer_id": "int",
    "return_date": "timestamp",
    "staff_id": "int",
    "last_update": "timestamp",
}
CLOCK = "clock_timestamp() AT TIME ZONE 'UTC'"
LATE = [20_001, 20_002, 20_003, 20_004, 20_005]


class WatermarkCopy:
    def __init__(self, source, lake):
        self._source, self._folder, self._watermark = source, lake.folder("rental"), "-infinity"

    def run(self):
        self._watermark = max(row[-1] for row in self.copy(f"last_update > '{self._watermark}'"))

    def copy(self, where):
        rows = self._source.execute(f"SELECT * FROM rental WHERE {where}")
        if self._folder.exists():
            merge = DeltaTable(self._folder).merge(
                arrow_table(RENTAL, rows), "s.rental_id = d.rental_id", "s", "d"
            )
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        else:
            write_deltalake(self._folder, arrow_table(RENTAL, rows))
        return rows


def take_back(db, rental):
    db.execute(f"UPDATE rental SET return_date = {CLOCK}, last_update = {CLOCK} WHERE rental_id = {rental}")


@contextmanager
def other_writes(dsn):
    done = threading.Event()

    def write():
        with psycopg.connect(dsn, autocommit=True) as db:
            for step in range(1, 100_000):
                take_back(db, step * 37 % 16_000)
                if done.wait(0.01):
                    return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def test_a_late_commit_is_named_and_told_once(samples, engines, azurite, webhook, tmp_path):
    source, lake = engines("postgres"), engines("delta")
    with gzip.open(samples / "sakila" / "rental.csv.gz", "rt") as lines:
        rows = [[cell or None for cell in row] for row in csv.reader(lines)][1:]
    source.write("rental", RENTAL, rows, ["rental_id"])
    table = {"source": "public.rental", "destination": "rental", "watermark": "last_update"}
    config = {
        "connections": {"store": source.connection, "lake": lake.connection},
        "state": {"type": "azure_tables", "connection_string": azurite, "table": "sakila"},
        "alerts": [{"type": "teams", "url": webhook.url, "include_keys": True}],
        "jobs": [{"name": "rentals_to_lake", "source": "store", "destination": "lake", "tables": [table]}],
    }
    (tmp_path / "copywatch.yaml").write_text(yaml.safe_dump(config))
    job, dsn = WatermarkCopy(source, lake), source.connection["dsn"]
    job.run()

    with Worker(COPYWATCH_CONFIG=tmp_path / "copywatch.yaml") as worker, other_writes(dsn):

        def tick(hours_later):
            worker.ahead += timedelta(hours=hours_later)
            webhook.posts.clear()
            worker.call("tick", {"IsPastDue": False})
            cards = [card_as_text(post) for post in webhook.posts]
            print(f"tick: {len(cards)} card(s)", *cards, sep="\n")
            return cards

        assert tick(0) == []
        with psycopg.connect(dsn) as slow:
            slow.execute(f"INSERT INTO rental SELECT unnest(ARRAY{LATE}), {CLOCK}, 1, 1, NULL, 1, {CLOCK}")
            take_back(source, 1)
            job.run()

        (opened,) = tick(24)
        assert "5 rows are missing from rental." in opened
        assert json.dumps(LATE)[1:-1] in opened
        assert "out of date" not in opened
        job.run()
        assert tick(1) == []

        job.copy(f"rental_id BETWEEN {LATE[0]} AND {LATE[-1]}")
        (recovered,) = tick(1)
        assert "RECOVERED" in recovered
