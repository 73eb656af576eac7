"""The templates, the code, the example settings and the manual use the same names."""

import ast
import json
import logging
import re
from contextlib import closing
from importlib import import_module

import pytest

from copywatch.azure import credentials
from copywatch.config.loading import load_config
from copywatch.config.services import AzureTablesState
from copywatch.service.queue import QUEUE, LocalQueue
from copywatch.service.tick import tick
from copywatch.service.wiring import Service
from copywatch.state import open_store
from tests.deployment.templates import alarm_queries, children, compiled, delivery, firing, module
from tests.support.needs import ROOT
from tests.support.worker import Worker

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs/deployment.md").read_text("utf-8")
EXAMPLE_CONFIG = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
EXAMPLE_SECRETS = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])
SOURCES = [ROOT / "function_app.py", *(ROOT / "copywatch").rglob("*.py")]

FOR_THE_PLATFORM = {
    "APPLICATIONINSIGHTS_AUTHENTICATION_STRING",
    "APPLICATIONINSIGHTS_CONNECTION_STRING",
    "AzureWebJobsStorage__blobServiceUri",
    "AzureWebJobsStorage__clientId",
    "AzureWebJobsStorage__credential",
    "COPYWATCH_VAULT_REVISION",
}
# The platform's own, the optional relay's, and other ways to name the storage account.
NOT_FROM_THE_TEMPLATES = re.compile(
    r"WEBSITE_\w+|COPYWATCH_EVENTSTREAM\w*|AzureWebJobsStorage(__accountName)?"
)


@pytest.fixture(scope="module")
def triggers():
    with Worker() as worker:
        bindings = worker.bindings.items()
        return {
            name: each for name, listed in bindings for each in listed if each["type"].endswith("Trigger")
        }


def given():
    always = module("app")["parameters"]["settings"]["value"]
    return set(always) | set(
        re.findall(r"createObject\('(\w+)'", module("settings")["parameters"]["own"]["value"])
    )


def read():
    """The first argument of each look-up in os.environ, evaluated in its module."""
    names = set()
    for path in SOURCES:
        text = path.read_text("utf-8")
        if "os.environ" not in text and "os.getenv" not in text:
            continue
        known = vars(import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("os.environ.get", "os.getenv"):
                names.add(eval(ast.unparse(node.args[0]), dict(known)))
    return names


def variables():
    return set(re.findall(r"\$\{(\w+)\}", EXAMPLE_CONFIG))


def test_the_templates_give_every_setting_that_the_code_reads():
    assert {name for name in read() - given() if not NOT_FROM_THE_TEMPLATES.fullmatch(name)} == set()


def test_every_setting_that_the_templates_give_has_a_reader():
    assert given() - read() - variables() == FOR_THE_PLATFORM


def test_the_example_settings_list_what_the_templates_give_and_the_manual_reads():
    example = json.loads((ROOT / "local.settings.example.json").read_bytes())["Values"]
    # Locally the developer signs in, and one connection string stands for the storage settings.
    wanted = {name.partition("__")[0] for name in given() - FOR_THE_PLATFORM - {"AZURE_CLIENT_ID"}}
    assert set(example) == wanted | variables() | {"FUNCTIONS_WORKER_RUNTIME"}
    assert example["COPYWATCH_CONFIG"] == module("app")["parameters"]["settings"]["value"]["COPYWATCH_CONFIG"]
    assert f"!/{example['COPYWATCH_CONFIG']}" in (ROOT / ".funcignore").read_text("utf-8").splitlines()


def test_the_manuals_config_loads_with_its_secrets_and_the_status_link(tmp_path, monkeypatch, triggers):
    assert variables() - given() == set(EXAMPLE_SECRETS)
    own = module("settings")["parameters"]["own"]["value"]
    link = re.search(r"'(\{0\}/\.auth/[^']*)'", own)[1].format("https://app.example")
    for name in variables():
        monkeypatch.setenv(name, "https://service.example/api")
    monkeypatch.setenv("COPYWATCH_STATUS_URL", link)
    (tmp_path / "copywatch.yaml").write_text(EXAMPLE_CONFIG, "utf-8")
    assert load_config(tmp_path / "copywatch.yaml").status_url == link
    assert link.endswith(f"=/api/{triggers['status']['route']}")


def test_the_manual_lists_each_parameter_with_its_azd_variable():
    mapped = json.loads((ROOT / "infra/main.parameters.json").read_bytes())["parameters"]
    listed = re.findall(r"^\| `(\w+)` \| `(\w+)` \|", MANUAL, re.MULTILINE)
    given = {name: entry["value"].strip("${}").partition("=") for name, entry in mapped.items()}
    assert dict(listed) == {name: variable for name, (variable, _, _) in given.items()}
    for name, (_, _, default) in given.items():
        assert default == str(compiled()["parameters"][name].get("defaultValue") or "")
    assert all(output in MANUAL for output in compiled()["outputs"])


def test_the_manuals_cost_adds_up_and_states_the_benchmarks_assumptions():
    from benchmarks.week import bill

    operations = (ROOT / "docs/operations.md").read_text("utf-8")
    *items, total = map(float, re.findall(r"\| \**\$([\d.]+)\** \|$", operations, re.MULTILINE))
    assert sum(items) == pytest.approx(total, abs=0.03)  # Each item is rounded to a cent.
    assert f"about ${total:.0f} a month" in MANUAL
    calls = f"{bill.STORE_CALL * 1000:.0f} ms a store call, {bill.STATEMENT * 1000:.0f} ms a statement"
    assert f"{calls} and {bill.SESSION} s a session" in operations


def test_the_queues_are_those_that_the_app_writes_and_reads(triggers):
    queued = [trigger for trigger in triggers.values() if trigger["type"] == "queueTrigger"]
    assert children("queueServices/queues") == {trigger["queueName"] for trigger in queued}
    assert children("queueServices/queues") == {QUEUE, f"{QUEUE}-poison"}
    assert {f"{trigger['connection']}__queueServiceUri" for trigger in queued} <= given()


def test_the_table_is_the_one_that_holds_the_state():
    assert children("tableServices/tables") == {AzureTablesState(type="azure_tables").table}


def test_events_go_to_the_function_that_takes_them(triggers):
    function = delivery()["destination"]["properties"]["resourceId"].split("'")[-2]
    assert triggers[function]["type"] == "eventGridTrigger"


def test_flex_consumption_counts_as_azure_though_it_sets_no_instance_id(monkeypatch):
    assert not credentials.running_in_azure()
    monkeypatch.setenv("WEBSITE_SITE_NAME", "copywatch-abc")
    assert credentials.running_in_azure()


def test_the_alarms_look_for_events_that_the_service_logs():
    logged = {name for path in SOURCES for name in re.findall(r'emit\(\s*"(\w+)"', path.read_text("utf-8"))}
    sought = {re.search(r'"copywatch\.(\w+) "', query)[1] for query in alarm_queries().values()}
    assert sought <= logged


def test_the_log_of_a_real_tick_keeps_the_alarms_quiet(tmp_path, caplog):
    (tmp_path / "copywatch.yaml").write_text(
        "connections: {db: {type: duckdb, path: db}}\njobs: [{name: load}]"
    )
    config = load_config(tmp_path / "copywatch.yaml")
    with closing(open_store(config)) as store, caplog.at_level(logging.INFO):
        tick(Service(config, store, LocalQueue()))
    assert firing(caplog.messages) == set()
