"""Times `replay` against json.loads on the same lines. The target is under 20 times, at any size."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from copywatch.reports.json import as_json
from copywatch.watch.replay import replay_file

TARGET = 20
SHAPES = (("1 job, every 15 min", 1, 1, 15), ("20 jobs of 5 tables, hourly", 20, 5, 60))
TROUBLES: dict[str, dict[str, object]] = {
    "retries": {"status": "succeeded", "retries": 1, "error": "429 Too Many Requests."},
    "fails": {"status": "failed", "error": "Login failed for user 'etl'."},
    "skips a row": {"status": "succeeded", "rows_skipped": 1},
}


def write_runs(path: Path, count: int, jobs: int, tables: int, minutes: int, **always: object) -> None:
    """Of the runs, 1% fail, 1% retry and 0.1% skip a row."""
    chance = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            tick, place = divmod(number, jobs * tables)
            start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes * tick)
            rows, luck = int(chance.gauss(5_000, 300)), chance.random()
            run: dict[str, object] = {
                "job": f"job{place // tables}",
                "run_id": f"r{tick}",
                "table": f"table{place % tables}",
                "status": "failed" if luck < 0.01 else "succeeded",
                "started_at": start.isoformat(),
                "ended_at": (start + timedelta(seconds=int(chance.gauss(240, 15)))).isoformat(),
                "rows_read": rows,
                "rows_written": rows - (luck > 0.999),
            }
            if luck < 0.02:
                run |= {"retries": 1, "error": f"Request {number} got 429 Too Many Requests."}
            file.write(json.dumps(run | always) + "\n")


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def ratio(path: Path, label: str) -> float:
    """The replay lies between two parses, so that a busy machine slows both sides alike."""

    def parse() -> object:
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    before, replaying, after = map(cpu_time, (parse, lambda: as_json(replay_file(path)), parse))
    parsing = (before + after) / 2
    print(f"{label}: json.loads {parsing:.2f} s, replay {replaying:.2f} s, {replaying / parsing:.1f} times")
    return replaying / parsing


def main() -> int:
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        for label, *shape in SHAPES:
            for count in (25_000, 100_000):
                write_runs(path, count, *shape)
                ratios.append(ratio(path, f"{label}, {count:,} runs"))
        for label, always in TROUBLES.items():
            for count in (25_000, 100_000):
                write_runs(path, count, 1, 1, 60, **always)
                ratios.append(ratio(path, f"1 job, hourly, every run {label}, {count:,} runs"))
    return int(max(ratios) >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
