"""5 rows missing from Parquet files to Delta, beside a DuckDB count and max of both."""

import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.speed.data import Table, build_delta
from benchmarks.speed.race import copywatch_to_delta, five_short, race

_FILES = 10
_FLOOR = """
import sys, duckdb, deltalake
for files in sys.argv[1], deltalake.DeltaTable(sys.argv[2]).file_uris():
    print(duckdb.read_parquet(files).aggregate("count(*), epoch(max(changed))").fetchall()[0][0])
"""


def measure(title: str, rows: int, turns: int) -> dict[str, float]:
    five, lost = five_short(rows)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        _build(scratch / "landing", rows)
        build_delta(scratch / "lake", five)
        floor = [sys.executable, "-c", _FLOOR, f"{scratch}/landing/*", f"{scratch}/lake/five"]
        connection = {"type": "files", "path": "landing"}
        table = {"source": {"files": "*.parquet"}, "key": "id"}
        tools = {
            "floor": (floor, lambda output: output.split() == [str(rows), str(rows - 5)]),
            "copywatch": copywatch_to_delta(connection, table, scratch, lost),
        }
        return race(title, tools, scratch, turns)


def _build(folder: Path, rows: int) -> None:
    folder.mkdir()
    db, size = duckdb.connect().execute("SET TimeZone = 'UTC'"), rows // _FILES
    for number in range(_FILES):
        select = Table("items", rows).select(f"generate_series({number * size + 1}, {(number + 1) * size})")
        select = f"SELECT * REPLACE (changed::timestamptz AS changed) FROM ({select})"
        db.sql(select).write_parquet(str(folder / f"{number}.parquet"))
