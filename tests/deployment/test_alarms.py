import json
import os
import shutil
import subprocess

import pytest

from tests.deployment.templates import alarm_queries, firing, only
from tests.support.needs import NODE_MODULES, ROOT, need

pytestmark = pytest.mark.slow

HEARTBEAT = 'copywatch.heartbeat {"queued": 3}'
POISONED = 'copywatch.poisoned {"table": "dim_customer"}'
CHECK = 'copywatch.check {"table": "copywatch.heartbeat copywatch.poisoned "}'


@pytest.mark.parametrize(
    ("messages", "alarms"),
    [
        ([], {"silent"}),
        (["Executed 'Functions.tick' (Failed)", CHECK], {"silent"}),
        ([HEARTBEAT], set()),
        ([HEARTBEAT, CHECK] * 6, set()),
        ([HEARTBEAT, POISONED], {"poisoned"}),
        ([POISONED], {"silent", "poisoned"}),
    ],
)
def test_alarms_fire_on_silence_and_on_poison(messages, alarms):
    assert firing(messages) == alarms


def test_one_row_is_enough_to_send_the_email():
    rule = only("Insights/scheduledQueryRules")["properties"]
    [criterion] = rule["criteria"]["allOf"]
    assert [criterion[key] for key in ("timeAggregation", "operator", "threshold")] == [
        "Count",
        "GreaterThan",
        0,
    ]
    assert "actionGroups" in rule["actions"]["actionGroups"][0]


def test_microsofts_analyser_accepts_the_queries():
    need(shutil.which("node") and (NODE_MODULES / "@kusto").is_dir(), "Microsoft's KQL analyser")
    queries = [*alarm_queries().values(), "traces | where Message has 'the workspace spells it so'"]
    done = subprocess.run(
        ["node", ROOT / "tests/runs/analyse_kql.js"],
        input=json.dumps({"schemas": {"traces": "(timestamp:datetime, message:string)"}, "queries": queries}),
        env=os.environ | {"NODE_PATH": str(NODE_MODULES)},
        capture_output=True,
        text=True,
        check=True,
    )
    *ours, wrong = [report["errors"] for report in json.loads(done.stdout)]
    assert ours == [[]] * len(alarm_queries())
    assert wrong


def test_nothing_samples_or_filters_heartbeats_away():
    logging = json.loads((ROOT / "host.json").read_bytes())["logging"]
    assert logging["applicationInsights"]["samplingSettings"]["isEnabled"] is False
    levels = logging.get("logLevel", {})
    categories = ("Function.tick.User", "Function.tick", "Function", "default")
    assert next((levels[name] for name in categories if name in levels), "Information") == "Information"
    assert only("Insights/components")["properties"]["SamplingPercentage"] == 100
    assert "workspaceCapping" not in only("OperationalInsights/workspaces")["properties"]
