from datetime import timedelta
from functools import partial

import pytest

from copywatch.azure.fabric_api import FabricApi
from tests.exports.builders import activity, copy_job, item, loaded, pipeline, schedule, step
from tests.support.fabric_server import WORKSPACE, FabricServer, fabric_error


@pytest.fixture
def fabric(monkeypatch):
    with FabricServer() as server:
        monkeypatch.setattr("copywatch.azure.fabric_api.FabricApi", partial(FabricApi, server.endpoint))
        yield server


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
