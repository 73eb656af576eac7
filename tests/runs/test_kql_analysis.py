import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.kql_servers import SCHEMAS
from tests.support.needs import NODE_MODULES, ROOT, need

pytestmark = pytest.mark.slow

NAMES = ['a") or true //', "back\\", "it's @'x' ```", "two\r\nlines\t\x00", "é\u2028\u2029\x85😀", "{0}"]


def analyse(queries):
    need(shutil.which("node") and (NODE_MODULES / "@kusto").is_dir(), "Microsoft's KQL analyser")
    schemas = {
        table: "({})".format(", ".join(f"{name}:{kind}" for name, kind in columns.items()))
        for table, columns in SCHEMAS.items()
    }
    schemas["Loads_CL"] = "(TimeGenerated:datetime, Job:string, Id:string, Result:string, Rows:long)"
    done = subprocess.run(
        ["node", Path(__file__).with_name("analyse_kql.js")],
        input=json.dumps({"schemas": schemas, "queries": queries}).encode(),
        env=os.environ | {"NODE_PATH": str(NODE_MODULES)},
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)


def test_microsofts_analyser_accepts_every_query_and_reads_names_as_text(logs, eventhouse, poll):
    example = re.search(r"query: \|\n((?: {6}.*\n)+)", (ROOT / "docs/run-sources.md").read_text("utf-8"))[1]
    built_in = [logs.source, logs.source | {"table": "ADFActivityRun"}, eventhouse.source]
    for jobs in ([], [{"name": name, "item_id": name} for name in NAMES]):
        poll.jobs = jobs
        for source in built_in:
            poll(source)
    poll(logs.source | {"query": example})
    sent = [request.body["query"] for request in logs.requests]
    sent += [request.body["csl"] for request in eventhouse.requests]

    *reports, control = analyse([*sent, "ADFActivityRun | where Absent == 1"])

    assert [report["errors"] for report in reports] == [[]] * 7
    assert sum(set(NAMES) <= set(report["literals"]) for report in reports) == 3
    assert control["errors"]
