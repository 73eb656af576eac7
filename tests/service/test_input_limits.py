"""Oversized input, under a cap on the address space. The config's are in tests/config/test_limits.py."""

import random
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.slow

UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from copywatch.base.errors import UsageError
from copywatch.runs.event_parsing import events_in
from copywatch.exports.folders import read_exports
from copywatch.runs.file import read_runs

resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
read = {"runs": read_runs, "event": lambda path: list(events_in(path.read_bytes())), "export": read_exports}
try:
    print("Read:", read[sys.argv[1]](Path(sys.argv[2])))
except UsageError as error:
    print(error)
"""
GIGABYTE = object()

CASES = {
    "runs: an endless line": (lambda: GIGABYTE, "over 1,000,000 characters"),
    "runs: nesting": (lambda: '{"a":' * 100_000 + "\n", "nests over"),
    "runs: endless lines": (lambda: "\n" * 2_000_001, "over 2,000,000 lines"),
    "event: size": (lambda: "[" + "{}," * 20_000_000 + "{}]", "Read: []"),
    "event: nesting": (lambda: "[" * 1_000_000, "Read: []"),
    "export: size": (lambda: GIGABYTE, "larger than 50 MB"),
    "export: nesting": (lambda: '{"a":' * 1_000_000, "nest"),
    "export: countless values": (lambda: '{"a": [' + "{}," * 16_000_000 + "{}]}", "over 2,000,000 values"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, case):
    make, expected = CASES[case]
    path, content = tmp_path / "copyjob-content.json", make()
    with path.open("w") as file:
        file.truncate(2**30) if content is GIGABYTE else file.write(content)
    command = [sys.executable, "-c", UNDER_A_CAP, case.partition(":")[0], path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert expected in done.stdout, done.stderr[-500:]


@pytest.mark.parametrize("field", ["run_id", "table", "activity", "source_type"])
def test_a_name_too_long_to_store_is_told_and_stops_no_tick(site, logged, field):
    name = random.Random(1).randbytes(450_000).hex()
    for number in range(3):
        site.ran(**{"run_id": f"r{number}", "status": "failed", field: name[number:]})
    site.tick()
    assert (site.cards(), len(logged("heartbeat"))) == ([[("opened", "check_failed")]], 1)
    assert "over 1,000 characters" in site.incidents[0].problems[0].finding.cause
