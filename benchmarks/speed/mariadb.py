"""5 rows missing from MariaDB to Delta, beside reladiff between two MariaDB tables."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import yaml

from benchmarks.speed.data import Table, build_delta
from benchmarks.speed.meter import run
from benchmarks.speed.tools import NOW, PEERS, Prepared
from tests.support.servers import MariaDbServer

NAME, TITLE = "mariadb", "5 rows missing, MariaDB to Delta"


def measure(rows: int, peers: bool) -> dict[str, float]:
    """Prints its rows of the table, and returns each tool's multiple of the floor."""
    whole, five = Table("items", rows), Table("five", rows, without=f"n % {rows // 5} = 17")
    lost = [17 + step * (rows // 5) for step in range(5)]
    with MariaDbServer("--innodb-buffer-pool-size=1G") as server, tempfile.TemporaryDirectory() as folder:
        scratch, database = Path(folder), server.create_database()
        url = server.url(database)
        for table in (whole, five) if peers else (whole,):
            _build(server, database, table)
        build_delta(scratch / "lake", five)
        tools = {"floor": _floor(url, scratch, rows), "copywatch": _copywatch(url, scratch, lost)}
        tools |= {"reladiff": _reladiff(url, lost)} if peers else {}
        rounds = {name: [] for name in tools}
        for _ in range(4):
            for name, (command, is_right) in tools.items():
                shutil.rmtree(scratch / "state", ignore_errors=True)
                rounds[name].append(timed := run(command, os.environ | {"HOME": folder}))
                if not is_right(timed.output):
                    raise SystemExit(f"{name} gave a wrong answer:\n{timed.output[-3000:]}")
    # The first round warms the caches.
    seconds = {name: median(timed.seconds for timed in runs[1:]) for name, runs in rounds.items()}
    for name, runs in rounds.items():
        print(
            f"| {TITLE if name == 'floor' else ''} | {name} | {seconds[name]:.2f} "
            f"| {seconds[name] / seconds['floor']:.1f} | | | {max(timed.megabytes for timed in runs):.0f} |",
            flush=True,
        )
    return {name: seconds[name] / seconds["floor"] for name in tools if name != "floor"}


def _build(server: MariaDbServer, database: str, table: Table) -> None:
    columns = "id bigint PRIMARY KEY, name varchar(40), tenant int, amount decimal(10,2), changed datetime(6)"
    with server.connect(database) as db:
        db.query("SET unique_checks = 0, foreign_key_checks = 0")  # An empty table is then loaded in bulk.
        db.query(f"CREATE TABLE {table.name} ({columns})")
        db.query(
            f"INSERT INTO {table.name} SELECT n, CONCAT('Customer ', n), n % 997, n % 9999 / 100, "
            "TIMESTAMP '2025-01-01 00:00:00' + INTERVAL n * 100123 MICROSECOND "
            f"FROM (SELECT seq AS n FROM seq_1_to_{table.rows}) AS numbers WHERE NOT ({table.without})"
        )


def _floor(url: str, scratch: Path, rows: int) -> Prepared:
    script = str(Path(__file__).with_name("floor.py"))
    command = [sys.executable, script, url, "items", str(scratch / "lake"), "five"]
    return command, lambda output: output.split() == [str(rows), str(rows - 5)]


def _copywatch(url: str, scratch: Path, lost: list[int]) -> Prepared:
    table = {"source": "items", "destination": "five", "watermark": "changed"}
    config = {
        "connections": {"a": {"type": "mysql", "url": url}, "b": {"type": "delta", "path": "lake"}},
        "state": {"type": "sqlite", "path": "state/state.db"},
        "schedule": {"reconciliation": "7d"},
        "jobs": [{"name": "bench", "source": "a", "destination": "b", "tables": [table]}],
    }
    path = scratch / "copywatch.yaml"
    path.write_text(yaml.safe_dump(config))

    def right(output: str) -> bool:
        found = [(finding["kind"], finding["keys"]) for finding in json.loads(output)["findings"]]
        return found == [("rows_missing", [[key] for key in lost])]

    program = str(Path(sys.executable).with_name("copywatch"))
    return [program, "check", "--config", str(path), "--format", "json", "--now", NOW], right


def _reladiff(url: str, lost: list[int]) -> Prepared:
    command = [str(PEERS / "reladiff/bin/reladiff"), url, "items", url, "five", "-k", "id", "-t", "changed"]
    command += ["--algorithm", "hashdiff", "--threads", "4", "--json"]

    def right(output: str) -> bool:
        differences = (json.loads(line) for line in output.splitlines() if line[:3] in ('["-', '["+'))
        return sorted((sign, int(row[0])) for sign, row in differences) == [("-", key) for key in lost]

    return command, right
