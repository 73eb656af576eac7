"""Times tools in turns, for the scenarios whose source is not PostgreSQL."""

import json
import os
import shutil
import sys
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks.speed.data import Table
from benchmarks.speed.meter import run
from benchmarks.speed.tools import NOW, Prepared


def five_short(rows: int) -> tuple[Table, list[int]]:
    """The copy, and the keys that it lacks."""
    lost = [17 + step * (rows // 5) for step in range(5)]
    return Table(f"five_of_{rows}", rows, without=f"n % {rows // 5} = 17"), lost


def copywatch_to_delta(
    connection: dict[str, str], table: dict[str, Any], copy: Path, scratch: Path, lost: list[int]
) -> Prepared:
    table = table | {"destination": copy.name, "watermark": "changed", "sweep": "off"}
    config = {
        "connections": {"a": connection, "b": {"type": "delta", "path": str(copy.parent)}},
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


def race(title: str, tools: dict[str, Prepared], scratch: Path, turns: int) -> dict[str, float]:
    """Prints its rows of the table, and returns each tool's multiple of the floor."""
    rounds = {name: [] for name in tools}
    for _ in range(turns):
        for name, (command, is_right) in tools.items():
            shutil.rmtree(scratch / "state", ignore_errors=True)
            rounds[name].append(timed := run(command, os.environ | {"HOME": str(scratch)}))
            if not is_right(timed.output):
                raise SystemExit(f"{name} gave a wrong answer:\n{timed.output[-3000:]}")
    seconds = {name: median(timed.seconds for timed in runs) for name, runs in rounds.items()}
    for name, runs in rounds.items():
        print(
            f"| {title if name == 'floor' else ''} | {name} | {seconds[name]:.2f} "
            f"| {seconds[name] / seconds['floor']:.1f} | | | {max(timed.megabytes for timed in runs):.0f} |",
            flush=True,
        )
    return {name: seconds[name] / seconds["floor"] for name in tools if name != "floor"}
