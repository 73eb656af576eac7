"""5 rows missing from Parquet files to Delta, beside a DuckDB count and max of both."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.data import Table, build_delta, in_duckdb
from benchmarks.speed.race import copywatch_to_delta, five_short, race

_FILES = 10
_FLOOR = """
import sys, duckdb, deltalake
for files in sys.argv[1], deltalake.DeltaTable(sys.argv[2]).file_uris():
    print(duckdb.read_parquet(files).aggregate("count(*), epoch(max(changed))").fetchall()[0][0])
"""


def measure(title: str, lake: Path, rows: int, turns: int) -> dict[str, float]:
    five, lost = five_short(rows)
    with tempfile.TemporaryDirectory() as folder:
        scratch, copy = Path(folder), lake / five.name
        with ThreadPoolExecutor(1) as other:
            landed = other.submit(_build, scratch / "landing", rows)
            build_delta(lake, five)
            landed.result()
        floor = [sys.executable, "-c", _FLOOR, f"{scratch}/landing/*", str(copy)]
        connection = {"type": "files", "path": "landing"}
        table = {"source": {"files": "*.parquet"}, "key": "id"}
        tools = {
            "floor": (floor, lambda output: output.split() == [str(rows), str(rows - 5)]),
            "copywatch": copywatch_to_delta(connection, table, copy, scratch, lost),
        }
        return race(title, tools, scratch, turns)


def _build(folder: Path, rows: int) -> None:
    folder.mkdir()
    size = rows // _FILES
    for number in range(_FILES):
        numbers = f"generate_series({number * size + 1}, {(number + 1) * size})"
        in_duckdb(Table("items", rows), numbers).write_parquet(str(folder / f"{number}.parquet"))
