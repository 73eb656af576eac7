import subprocess
import sys

import pytest

from tests.support.needs import ROOT

LOAD_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from copywatch.config.loading import UsageError, load_config
resource.setrlimit(resource.RLIMIT_DATA, (400_000_000, 400_000_000))
try:
    print(len(load_config(Path(sys.argv[1])).jobs[0].tables), "tables")
except UsageError as error:
    print(error)
"""


def chain(first, link, count):
    return f"x-0: &a0 {first}\n" + "".join(
        f"x-{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(count)
    )


def many_tables():
    columns = "".join(f"        source_column_{n}: destination_column_{n}\n" for n in range(100))
    tables = "".join(f"    - destination: t{n}\n      columns:\n{columns}" for n in range(2000))
    job = f"- name: a\n  destination: db\n  tables:\n{tables}"
    return "connections: {db: {type: duckdb, path: x}}\njobs:\n" + job


CASES = {
    "size": (lambda: "#" * 32_000_001, "limit of 32,000,000 bytes"),
    "brackets": (lambda: "jobs: " + "[" * 1_000_000, "limit of 32 levels"),
    "nested aliases": (lambda: chain("[a]", "[@]", 100) + "jobs: *a100", "limit of 32 levels"),
    "multiplied aliases": (lambda: chain("[a]", "[@, @, @, @]", 30), "limit of 200,000"),
    "multiplied merges": (lambda: chain("{a: b}", "{<<: [@, @, @]}", 30), "limit of 200,000"),
    "repeated text": (lambda: chain("a" * 1_000_000, "[@, @]", 10), "limit of 32,000,000 characters"),
    "alias of itself": (lambda: "jobs: &a [*a]", "No finished &anchor"),
    "endless mistakes": (lambda: "".join(f"k{n}: v\n" for n in range(5000)), "There may be more"),
    "2,000 tables of 100 columns": (many_tables, "2000 tables"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_limits_hold_under_a_memory_cap(tmp_path, case):
    content, expected = CASES[case]
    (tmp_path / "c.yaml").write_text(content())
    command = [sys.executable, "-c", LOAD_UNDER_A_CAP, tmp_path / "c.yaml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert expected in done.stdout, done.stderr
