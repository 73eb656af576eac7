import json
import re
from datetime import timedelta

import pytest

from copywatch.config.loading import load_config
from tests.exports.builders import activity, copy_job, external, item, loaded, pipeline, schedule, step
from tests.support.fabric_server import WORKSPACE, fabric_error


@pytest.fixture
def cli(cli, fabric):
    """Every workspace is the loopback one."""
    return lambda *words: cli(*words, *(("--endpoint", fabric.endpoint) if "--workspace" in words else ()))


def test_a_live_workspace_also_gives_ids_paths_and_run_history(fabric, cli, tmp_path, monkeypatch):
    lake = fabric.add_item("Bronze", "Lakehouse")
    content = copy_job(activity(), destination=item(item_id=lake))
    job = fabric.add_item("sales", files={"copyjob-content.json": content})
    calls = pipeline(step("InvokeCopyJob", copyJobId=job))
    runner = fabric.add_item("nightly", "DataPipeline", {"pipeline-content.json": calls})
    fabric.routes[f"workspaces/{WORKSPACE}/items/{runner}/jobs/Pipeline/schedules"] = {"value": [schedule()]}

    assert cli("init", "--workspace", WORKSPACE, "--output", tmp_path / "c.yaml").exit_code == 0
    config = loaded(tmp_path / "c.yaml", monkeypatch)
    assert [(each.name, each.item_id) for each in config.jobs] == [("sales", job), ("nightly", runner)]
    assert config.jobs[0].every == timedelta(hours=1)
    onelake = f"abfss://{WORKSPACE}@onelake.dfs.fabric.microsoft.com/{lake}/Tables"
    assert (config.connections["bronze"].path, config.runs[0].workspace_id) == (onelake, WORKSPACE)


def test_a_refused_definition_names_the_role_and_stops_no_other(fabric, cli, tmp_path, monkeypatch):
    locked = fabric.add_item("locked")
    fabric.routes[f"workspaces/{WORKSPACE}/items/{locked}/getDefinition"] = fabric_error(403, "Forbidden")
    fabric.add_item("sales", files={"copyjob-content.json": copy_job(activity())})
    outcome = cli("init", "--workspace", WORKSPACE, "--output", tmp_path / "c.yaml")
    assert outcome.exit_code == 2
    assert "locked: " in outcome.stderr
    assert "Contributor" in outcome.stderr
    assert [job.name for job in loaded(tmp_path / "c.yaml", monkeypatch).jobs] == ["sales"]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ((), "Give either PATH"),
        ((".", "--workspace", WORKSPACE), "Give either PATH"),
        (("--workspace", WORKSPACE), "holds no Copy Job"),
        (("--workspace", WORKSPACE.replace("1", "9")), "WorkspaceNotFound"),
    ],
)
def test_nothing_to_read_is_bad_usage(fabric, cli, tmp_path, arguments, fault):
    outcome = cli("init", *arguments, "--output", tmp_path / "c.yaml")
    assert (outcome.exit_code, (tmp_path / "c.yaml").exists()) == (2, False)
    assert fault in outcome.stderr


PATHS = {
    "sql": "sql.example.net:1444;sales",
    "postgresql": "pg.example.net;crm",
    "oracle": "ora.example.net:1521/erp",
    "azureblobfs": "https://account.dfs.core.windows.net/",
}


def connect(fabric, connection_id, path, kind="SQL", connectivity="ShareableCloud"):
    details = {"connectionDetails": {"type": kind, "path": path}, "gatewayId": "g"}
    fabric.routes[f"connections/{connection_id}"] = {
        "id": connection_id,
        "connectivityType": connectivity,
    } | details


def described(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from described(child)


def serve_what_it_names(fabric, job, content):
    for part in described(content):
        kind, settings = str(part.get("type")).lower(), part.get("typeProperties", {})
        if item_id := settings.get("artifactId"):
            workspace = settings["workspaceId"] if settings["workspaceId"].strip("0-") else WORKSPACE
            collection, properties = {
                "lakehouse": ("lakehouses", {}),
                "datawarehouse": ("warehouses", {"connectionString": "w.datawarehouse.fabric.microsoft.com"}),
                "fabricsqldatabase": (
                    "sqlDatabases",
                    {"serverFqdn": "s.example.net,1433", "databaseName": "d-1"},
                ),
            }[kind]
            found = {"id": item_id, "displayName": f"item {item_id[:4]}", "properties": properties}
            fabric.routes[f"workspaces/{workspace}/{collection}/{item_id}"] = found
        elif connection := part.get("externalReferences", {}).get("connection"):
            family = next((name for name in reversed(PATHS) if name in kind), "sql")
            connect(fabric, connection, PATHS[family], family)
            if str(connection).startswith("@"):
                chosen = fabric.routes[f"connections/{connection}"] | {"id": "chosen"}
                fabric.routes[f"workspaces/{WORKSPACE}/items/{job}/connections"] = {"value": [chosen]}


def variables(file):
    return set(re.findall(r"\$\{(\w+)\}", file.read_text(encoding="utf-8")))


@pytest.mark.slow
def test_the_real_exports_leave_only_logins_and_the_webhook(samples, fabric, cli, tmp_path, monkeypatch):
    for content in sorted((samples / "fabric").glob("*/*-content.json")):
        files = {file.name: file.read_bytes() for file in content.parent.iterdir()}
        job = fabric.add_item(content.parent.stem, content.parent.suffix[1:], files)
        serve_what_it_names(fabric, job, json.loads(files[content.name]))
    logs = fabric.add_item("Monitoring KQL database", "KQLDatabase")
    uri = {"queryServiceUri": "https://logs.example.net"}
    fabric.routes[f"workspaces/{WORKSPACE}/kqlDatabases/{logs}"] = {"id": logs, "properties": uri}
    file = tmp_path / "c.yaml"

    assert cli("init", "--workspace", WORKSPACE, "--output", file).exit_code == 0
    assert {name for name in variables(file) if not name.endswith(("_USER", "_PASSWORD"))} == {
        "TEAMS_WEBHOOK_URL"
    }
    runs = loaded(file, monkeypatch).runs
    assert [source.endpoint for source in runs] == [fabric.endpoint, "https://logs.example.net"]
    before = [path.read_bytes() for path in sorted(tmp_path.glob("c.yaml*"))]
    fabric.items.reverse()
    assert "Nothing changed" in cli("init", "--workspace", WORKSPACE, "--update", "--output", file).stdout
    assert [path.read_bytes() for path in sorted(tmp_path.glob("c.yaml*"))] == before


@pytest.mark.parametrize(
    ("kind", "path", "key", "address"),
    [
        ("PostgreSql", "pg:6432;my db", "dsn", "postgresql://me:p%40%2F%7D%3B@pg:6432/my%20db"),
        ("MySql", "my;shop", "url", "mysql://me:p%40%2F%7D%3B@my/shop"),
        ("Oracle", "ora:1521/erp", "url", "oracle://me:p%40%2F%7D%3B@ora:1521/?service_name=erp"),
        (
            "SqlServer",
            "ms:1444;erp",
            "connection_string",
            "Server={ms,1444};Database={erp};UID={me};PWD={p@/}};}",
        ),
    ],
)
def test_any_password_joins_the_address(fabric, cli, tmp_path, monkeypatch, kind, path, key, address):
    fabric.add_item("sales", files={"copyjob-content.json": copy_job(activity(), source=external(kind))})
    connect(fabric, "c-1", path, connectivity="OnPremisesGateway")
    said = cli("init", "--workspace", WORKSPACE, "--output", tmp_path / "c.yaml").stdout
    [name] = re.findall(r"reaches (\w+) through a gateway", said)
    monkeypatch.setenv(f"{name.upper()}_USER", "me")
    monkeypatch.setenv(f"{name.upper()}_PASSWORD", "p@/};")
    connection = load_config(tmp_path / "c.yaml").connections[name]
    assert getattr(connection, key).get_secret_value() == address


def test_a_refused_lookup_leaves_a_variable_until_it_is_allowed_and_takes_nothing_away(fabric, cli, tmp_path):
    fabric.add_item(
        "sales", files={"copyjob-content.json": copy_job(activity(), source=external("PostgreSql"))}
    )
    file, refusal = tmp_path / "c.yaml", fabric_error(403, "Forbidden")
    fabric.routes["connections/c-1"] = refusal
    assert "User role on that connection" in cli("init", "--workspace", WORKSPACE, "--output", file).stdout
    assert "POSTGRESQL_DSN" in variables(file)

    connect(fabric, "c-1", "pg;crm")
    fabric.items[0]["displayName"] = "orders"
    said = cli("init", "--workspace", WORKSPACE, "--update", "--output", file).stdout
    assert "POSTGRESQL_PASSWORD: " in said
    assert "gateway" not in said
    assert [job.name for job in load_config(file).jobs] == ["orders"]

    fabric.routes["connections/c-1"] = refusal
    assert "Nothing changed" in cli("init", "--workspace", WORKSPACE, "--update", "--output", file).stdout
    assert "postgresql://pg/crm" in file.read_text()


def test_without_a_lock_a_moved_server_is_told_under_the_configs_name(fabric, cli, tmp_path):
    fabric.add_item("sales", files={"copyjob-content.json": copy_job(activity(), source=external("MySql"))})
    arguments = ("init", "--workspace", WORKSPACE, "--output", tmp_path / "c.yaml")
    connect(fabric, "c-1", "old;shop")
    cli(*arguments)
    (tmp_path / "c.yaml.lock").unlink()
    connect(fabric, "c-1", "new;shop", connectivity="OnPremisesGateway")
    said = cli(*arguments, "--update").stdout
    assert "connection shop keeps your address. The exports give `url` mysql://new/shop." in said
    assert "There was no c.yaml.lock" in said
    assert "reaches shop through a gateway" in said


def test_a_refused_job_type_drops_no_item(fabric, cli, tmp_path, monkeypatch):
    added = [{"name": "upper", "value": "$$UPPERBOUND"}]
    content = copy_job(activity(watermark={"name": "modified"}, auditColumns=added))
    job = fabric.add_item("sales", files={"copyjob-content.json": content})
    jobs = f"workspaces/{WORKSPACE}/items/{job}/jobs"
    fabric.routes[f"{jobs}/Execute/schedules"] = fabric_error(400, "InvalidJobType")
    fabric.routes[f"{jobs}/CopyJob/schedules"] = {"value": [schedule()]}
    assert cli("init", "--workspace", WORKSPACE, "--output", tmp_path / "c.yaml").exit_code == 0
    (found,) = loaded(tmp_path / "c.yaml", monkeypatch).jobs
    assert (found.every, found.tables[0].bound_column) == (timedelta(hours=1), "upper")
