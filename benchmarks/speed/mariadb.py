"""5 rows missing from MariaDB to Delta, beside reladiff between two MariaDB tables."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.speed.data import Table, build_delta
from benchmarks.speed.race import copywatch_to_delta, five_short, race
from benchmarks.speed.tools import PEERS, Prepared
from tests.support.servers import MariaDbServer


def measure(title: str, lake: Path, rows: int, turns: int, peers: bool = False) -> dict[str, float]:
    whole, (five, lost) = Table("items", rows), five_short(rows)
    with MariaDbServer("--innodb-buffer-pool-size=1G") as server, tempfile.TemporaryDirectory() as folder:
        scratch, database = Path(folder), server.create_database()
        url = server.url(database)
        with ThreadPoolExecutor() as others:
            built = others.map(partial(_build, server, database), (whole, five) if peers else (whole,))
            build_delta(lake, five)
            list(built)
        copy = lake / five.name
        check = copywatch_to_delta({"type": "mysql", "url": url}, {"source": "items"}, copy, scratch, lost)
        tools = {"floor": _floor(url, copy, rows), "copywatch": check}
        tools |= {"reladiff": _reladiff(url, five.name, lost)} if peers else {}
        return race(title, tools, scratch, turns)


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


def _floor(url: str, copy: Path, rows: int) -> Prepared:
    script = str(Path(__file__).with_name("floor.py"))
    command = [sys.executable, script, url, "items", str(copy.parent), copy.name]
    return command, lambda output: output.split() == [str(rows), str(rows - 5)]


def _reladiff(url: str, copy: str, lost: list[int]) -> Prepared:
    command = [str(PEERS / "reladiff/bin/reladiff"), url, "items", url, copy, "-k", "id", "-t", "changed"]
    command += ["--algorithm", "hashdiff", "--threads", "4", "--json"]

    def right(output: str) -> bool:
        differences = (json.loads(line) for line in output.splitlines() if line[:3] in ('["-', '["+'))
        return sorted((sign, int(row[0])) for sign, row in differences) == [("-", key) for key in lost]

    return command, right
