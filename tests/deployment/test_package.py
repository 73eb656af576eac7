import os
import shutil
import subprocess

import pytest
import yaml

from tests.deployment.templates import only
from tests.support.needs import ROOT, need

pytestmark = pytest.mark.slow

PROJECT = yaml.safe_load((ROOT / "azure.yaml").read_bytes())
LOCAL_FILES = """
    .azure/prod/.env .env .tools/conda/bin/bicep .venv/lib/site-packages/copywatch/base/errors.py README.md
    benchmarks/replay.py checks/__pycache__/runs.cpython-313.pyc copywatch.db copywatch.db-wal
    copywatch_env/pyvenv.cfg docs/copywatch.yaml exports/checks/job.json infra/main.bicep
    local.settings.example.json local.settings.json pyproject.toml runs.jsonl secrets.json source.duckdb
    state.db tests/conftest.py tools/install
"""


def test_the_package_holds_the_app_and_its_config_and_nothing_else(tmp_path):
    need(shutil.which("git"), "git")
    code = [path for folder in ("checks", "copywatch") for path in (ROOT / folder).rglob("*")]
    wanted = {
        path.relative_to(ROOT).as_posix()
        for path in code
        if path.is_file() and "__pycache__" not in path.parts
    } | {"copywatch.yaml", "function_app.py", "host.json", "requirements.txt"}
    for name in [*wanted, *LOCAL_FILES.split()]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    listing = ["git", "ls-files", "--others", f"--exclude-from={ROOT / '.funcignore'}"]
    assert set(subprocess.check_output(listing, cwd=tmp_path, text=True).splitlines()) == wanted


def test_azd_finds_the_app_by_its_tag():
    assert list(PROJECT["services"]) == [only("Web/sites")["tags"]["azd-service-name"]]


def run_hook(name, folder, **settings):
    command = ["/bin/sh", "-ec", PROJECT["hooks"][name]["posix"]["run"]]
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, check=False)


def test_packaging_stops_without_a_config(tmp_path):
    refused = run_hook("prepackage", tmp_path)
    assert (refused.returncode, "copywatch.yaml" in refused.stderr) == (2, True)
    (tmp_path / "copywatch.yaml").touch()
    assert run_hook("prepackage", tmp_path).returncode == 0


def test_the_subscription_is_deployed_after_the_code_to_azds_own_group(tmp_path):
    (tmp_path / "az").write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    (tmp_path / "az").chmod(0o755)
    settings = {"AZURE_SUBSCRIPTION_ID": "sub", "AZURE_RESOURCE_GROUP": "rg(data)"}
    words = run_hook("postdeploy", ROOT, PATH=os.fspath(tmp_path), **settings).stdout.splitlines()
    options = dict(zip(words[3::2], words[4::2], strict=True))
    assert words[:3] == ["deployment", "group", "create"]
    assert (options["--subscription"], options["--resource-group"]) == tuple(settings.values())
    assert (ROOT / options["--template-file"]).is_file()
