"""Parquet files to Delta by key, with 5 rows missing, against a DuckDB count and max of both."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.speed.data import Table, build_delta
from benchmarks.speed.meter import run
from benchmarks.speed.tools import NOW

FILES = 10
FLOOR = """
import sys, duckdb
for files in sys.argv[1:]:
    print(duckdb.sql(f"SELECT count(*), epoch(max(changed)) FROM read_parquet('{files}')").fetchall()[0][0])
"""


def build(folder: Path, rows: int) -> Path:
    (folder / "landing").mkdir()
    db, size = duckdb.connect().execute("SET TimeZone = 'UTC'"), rows // FILES
    for number in range(FILES):
        select = Table("items", rows).select(f"generate_series({number * size + 1}, {(number + 1) * size})")
        select = f"SELECT * REPLACE (changed::timestamptz AS changed) FROM ({select})"
        db.sql(select).write_parquet(str(folder / "landing" / f"{number}.parquet"))
    build_delta(folder / "lake", Table("five", rows, without=f"n % {rows // 5} = 17"))
    table = {"source": {"files": "*.parquet"}, "destination": "five", "key": "id", "watermark": "changed"}
    config = {
        "connections": {"a": {"type": "files", "path": "landing"}, "b": {"type": "delta", "path": "lake"}},
        "jobs": [{"name": "bench", "source": "a", "destination": "b", "tables": [table]}],
    }
    (folder / "copywatch.yaml").write_text(json.dumps(config))
    return folder / "copywatch.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="a multiple of 10")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        config = build(Path(scratch), rows)
        floor = [sys.executable, "-c", FLOOR, f"{scratch}/landing/*", f"{scratch}/lake/five/*.parquet"]
        check = [sys.executable, "-m", "copywatch", "check", "--dry-run", "--format", "json"]
        check += ["--config", str(config), "--now", NOW]
        turns = [(run(floor, dict(os.environ)), run(check, dict(os.environ))) for _ in range(3)]
    for counted, checked in turns:
        found = {each["kind"]: each["keys"] for each in json.loads(checked.output)["findings"]}
        lost = [[17 + step * (rows // 5)] for step in range(5)]
        if counted.output.split() != [str(rows), str(rows - 5)] or found != {"rows_missing": lost}:
            raise SystemExit(f"A wrong answer:\n{counted.output}\n{checked.output[-3000:]}")
    least = median(counted.seconds for counted, _ in turns)
    print("| Parquet to Delta, 5 missing | Seconds | x floor | Peak MB |\n|---|--:|--:|--:|")
    for name, runs in zip(("floor", "copywatch"), zip(*turns, strict=True), strict=True):
        seconds, peak = median(each.seconds for each in runs), max(each.megabytes for each in runs)
        print(f"| {name} | {seconds:.2f} | {seconds / least:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
