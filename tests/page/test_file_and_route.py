import re
from base64 import b64encode
from hashlib import sha256

import pytest
import yaml
from azure.functions import HttpRequest

from copywatch.page.serving import serve_page
from tests.page.estates import NOW, job
from tests.support.worker import Worker

SIGNED_IN = {"x-ms-client-principal-id": "5f0c"}


@pytest.fixture
def config(tmp_path, webhook):
    path = tmp_path / "copywatch.yaml"
    connections = {name: {"type": "duckdb", "path": "absent.duckdb"} for name in ("crm", "lake")}
    alerts = [{"type": "teams", "url": webhook.url}]
    path.write_text(yaml.safe_dump({"connections": connections, "alerts": alerts, "jobs": [job("j", ["t"])]}))
    return path


def test_report_touches_no_source_and_sends_nothing(cli, config, webhook):
    output = config.parent / "new" / "status.html"
    outcome = cli("report", "--config", config, "--now", NOW.isoformat(), "--output", output)
    assert (outcome.exit_code, outcome.stdout, webhook.posts) == (0, f"Wrote {output}.\n", [])
    page = output.read_text(encoding="utf-8")
    assert "1 not checked yet" in page
    assert "2026-03-19 02:10 UTC" in page


def test_report_takes_a_period_and_one_table(cli, config):
    output = config.parent / "status.html"
    usual = ("report", "--config", config, "--output", output)
    assert cli(*usual, "--from", "2026-03-01", "--to", "2026-03-07", "--table", "t").exit_code == 0
    page = output.read_text(encoding="utf-8")
    assert "2026-03-01 to 2026-03-07" in page
    assert f"copywatch check --job j --table t --config {config}" in page
    refused = cli(*usual, "--from", "yesterday")
    assert (refused.exit_code, "is not a day" in refused.stderr) == (2, True)


@pytest.mark.parametrize("name", ["copywatch.yaml", "copywatch.db", ".", "copywatch.yaml/page.html"])
def test_report_refuses_an_output_that_is_no_place_for_a_page(cli, config, name):
    before = config.read_bytes()
    outcome = cli("report", "--config", config, "--output", config.parent / name)
    assert (outcome.exit_code, config.read_bytes()) == (2, before)
    assert "Give another --output." in outcome.stderr


@pytest.fixture
def get(monkeypatch, shop_config):
    def got(enabled, headers, config=shop_config):
        monkeypatch.setenv("COPYWATCH_CONFIG", str(config))
        monkeypatch.setenv("COPYWATCH_ALLOWED_USERS", "5f0c")
        if enabled:
            monkeypatch.setenv("WEBSITE_AUTH_ENABLED", enabled)
        response = serve_page(HttpRequest("GET", "/api/status", headers=headers, body=b""))
        assert response.headers["Cache-Control"] == "no-store"
        return response, response.get_body().decode()

    return got


@pytest.mark.parametrize(
    ("enabled", "headers", "advice"),
    [
        (None, {}, "turn on App Service authentication"),
        (None, SIGNED_IN, "turn on App Service authentication"),
        ("False", SIGNED_IN, "turn on App Service authentication"),
        ("True", {}, "/.auth/login/aad"),
        ("True", {"x-ms-client-principal-id": " "}, "/.auth/login/aad"),
    ],
)
def test_a_caller_whom_the_platform_has_not_signed_in_gets_one_line(get, enabled, headers, advice):
    response, body = get(enabled, headers)
    assert (response.status_code, len(body.splitlines())) == (401, 1)
    assert advice in body


def test_a_signed_in_caller_gets_the_page_under_a_policy_that_names_its_own_code(get):
    response, body = get("True", SIGNED_IN)
    assert (response.status_code, "14,000 rows are missing" in body) == (200, True)
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert policy.endswith("frame-ancestors 'none'")
    for tag in ("style", "script"):
        (code,) = re.findall(rf"<{tag}>(.*?)</{tag}>", body, re.DOTALL)
        assert f"{tag}-src 'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'" in policy


def test_a_state_that_cannot_be_read_is_no_empty_page(get, config):
    config.with_name("copywatch.db").write_text("not a database, but long enough to be looked at")
    response, body = get("True", SIGNED_IN, config)
    assert (response.status_code, body.startswith("The status is not known.")) == (503, True)


@pytest.mark.slow
def test_the_route_needs_no_key():
    with Worker() as worker:
        trigger = worker.bindings["status"][0]
    assert (trigger["route"], trigger["methods"], trigger["authLevel"]) == (
        "status",
        ["GET", "POST"],
        "ANONYMOUS",
    )
