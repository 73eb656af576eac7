"""What one repeat check reads: the source's rows, and the Delta table's bytes. It needs Linux."""

import subprocess
import sys
from pathlib import Path

import psycopg

from benchmarks.speed import tools
from benchmarks.speed.scenarios import Scenario

# Imports read files too, so a dry run comes first in the same process.
_TWICE = """
import runpy, sys
from contextlib import suppress
def read(*more):
    sys.argv[1:] = [*given, *more]
    with suppress(SystemExit):
        runpy.run_module("copywatch", run_name="__main__")
    return int(open("/proc/self/io").read().split()[1])
given = sys.argv[1:]
before = read("--dry-run")
print(read() - before)
"""
_OTHERS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'copywatch'"
_ROWS = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = %s"


def reads(scenario: Scenario, site: tools.Site) -> str:
    (source,), (copy,) = scenario.sources, scenario.copies
    before = _rows_read(site, source.name)
    command = [sys.executable, "-c", _TWICE, *tools.copywatch(scenario, site)[0][1:]]
    read = int(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])
    rows = (_rows_read(site, source.name) - before) // 2
    stored = sum(file.stat().st_size for file in Path(site.lake, copy.name).rglob("*.parquet"))
    return (
        f"{scenario.title}: {rows:,} source rows ({rows / source.rows:.2%}), "
        f"and {read / 1e6:.2f} MB of files ({read / stored:.2%} of the Delta table)."
    )


def _rows_read(site: tools.Site, table: str) -> int:
    with psycopg.connect(site.dsn("source"), autocommit=True) as db:
        while db.execute(_OTHERS).fetchone()[0]:
            pass  # A session hands in its counts as it ends.
        return db.execute(_ROWS, [table]).fetchone()[0]
