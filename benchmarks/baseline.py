"""Prints how well the baseline detects, and what it costs.

python -m benchmarks.baseline [FOLDER]   # FOLDER holds NAB's nyc_taxi.csv and windows.json
"""

import json
import sys
from pathlib import Path
from time import process_time

from pydantic import TypeAdapter

from checks.performance.judgement import Baseline, judge_run, judge_silence
from checks.runs import Run
from tests.checks.performance import histories
from tests.checks.performance.histories import DAY, HEALTHY, HOUR, JOB, MINUTE

SEEDS = range(5)
RUNS = 100_000


def taxi(folder: Path) -> None:
    runs, windows = histories.taxi(folder)
    inside, false = histories.score(runs, windows)
    print(f"nyc_taxi: {sum(map(bool, inside))} of {len(windows)} windows, {len(false)} false episodes")
    print(f"  warned hours by window: {inside}; false: {', '.join(f'{at:%F %H}h' for at in false)}")
    print(f"  cut to zero: {histories.caught(runs, 0):.1%}; to a tenth: {histories.caught(runs, 0.1):.1%}")


def shapes() -> None:
    print(f"\n{'Healthy shape':45}{'runs':>8}{'warnings':>10}{'a tenth caught':>16}")
    for name in HEALTHY:
        samples = [histories.healthy(name, seed) for seed in SEEDS]
        false = sum(len(histories.warnings(runs)) for runs in samples)
        share = histories.caught(samples[0], 0.1, stride=23)
        print(f"{name:45}{sum(map(len, samples)):8,}{false:10}{f'{share:.1%}' if share else '-':>16}")


def cost() -> None:
    print(f"\n{'Runs every':18}{'judge_run':>12}{'judge_silence':>15}{'stored':>10}   (times: x json.loads)")
    for step in (MINUTE, 15 * MINUTE, HOUR, DAY):
        starts = histories.every(step, RUNS * step)
        runs = [histories.run(at, 1200 + i * 7919 % 200, 60 + i % 11) for i, at in enumerate(starts)]
        parsing = _parsing_time(runs)
        baseline, known, began = Baseline(), [], process_time()
        for run in runs:
            judge_run(baseline, run, JOB, "orders")
        judged = process_time()
        for at in starts:
            judge_silence(JOB, known, at)
            known.append(at)
        ratios = (judged - began) / parsing, (process_time() - judged) / parsing
        size = len(TypeAdapter(Baseline).dump_json(baseline)) / 1000
        print(f"{step!s:18}{ratios[0]:12.1f}{ratios[1]:15.1f}{size:7.0f} kB")


def _parsing_time(runs: list[Run]) -> float:
    names = ("job", "run_id", "status", "started_at", "ended_at", "rows_read", "rows_written")
    lines = [json.dumps({name: getattr(run, name) for name in names}, default=str) for run in runs]
    began = process_time()
    for line in lines:
        json.loads(line)
    return process_time() - began


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        taxi(Path(folder))
    shapes()
    cost()
