import json
import logging
import subprocess
import sys
from dataclasses import replace

import azure.functions as func
import pytest

import function_app
from copywatch.context import open_context
from copywatch.page.view import build_page
from copywatch.service.health import examine
from copywatch.service.tick import tick
from copywatch.service.wiring import current_config
from copywatch.state.mutes import Mute
from copywatch.watch.check import run_check
from tests.support.needs import ROOT
from tests.support.servers import free_ports
from tests.support.site import MINUTE
from tests.support.sqlserver import through


@pytest.fixture
def route(site, monkeypatch):
    monkeypatch.setenv("COPYWATCH_CONFIG", str(site.folder / "copywatch.yaml"))

    def get():
        reply = function_app.health(func.HttpRequest("GET", "/api/health", body=b""))
        return reply.status_code, json.loads(reply.get_body())

    return get


def test_the_route_is_unwell_until_a_tick_has_finished(route):
    status, report = route()
    assert (status, report["problems"][0][:24]) == (503, "No tick has finished yet")
    function_app.tick(None)
    status, report = route()
    assert report.pop("last_tick")
    assert (status, report) == (
        200,
        {"status": "ok", "problems": [], "store": "ok", "pending_alerts": 0, "queue_depth": 0},
    )


def test_an_unresolved_key_vault_reference_is_named(site, route, monkeypatch):
    monkeypatch.setenv("HOOK", "http://127.0.0.1/hook")
    site.configure(alerts=[{"type": "teams", "url": "${HOOK}"}])
    monkeypatch.setenv("HOOK", "@Microsoft.KeyVault(SecretUri=https://vault.example/secrets/hook)")
    status, report = route()
    assert status == 503
    assert "HOOK is a Key Vault reference" in report["problems"][0]


@pytest.mark.slow
def test_storage_that_does_not_answer_is_named_without_its_key(route, monkeypatch):
    [port] = free_ports(1)
    account = f"AccountName=a;AccountKey=c2VjcmV0a2V5;QueueEndpoint=http://127.0.0.1:{port}/a"
    monkeypatch.setenv("AzureWebJobsStorage", account)
    monkeypatch.setattr("azure.core.pipeline.transport.HttpTransport.sleep", lambda *_: None)
    status, report = route()
    assert status == 503
    assert "The queue copywatch-checks cannot be used" in report["problems"][1]
    assert "c2VjcmV0a2V5" not in str(report)


def test_each_sql_server_connections_driver_is_loaded_and_named(site, monkeypatch):
    site.run()
    for driver in (names := ["pyodbc", "mssql-python"]):
        connection = {"type": "sqlserver", "server": "127.0.0.1", "database": "d"}
        site.settings["connections"][driver] = connection | through(driver)
    site.configure()
    report = examine(site.service)
    assert report["problems"] == []
    assert [report["sqlserver_drivers"][name].split()[0] for name in names] == names

    site.settings["connections"]["mssql-python"]["driver"] = "Another that is not installed"
    site.configure()
    monkeypatch.setattr(
        "mssql_python.get_native_provider_info", lambda: {"id": "x", "driver_path": "/no/lib.so"}
    )
    [problem] = examine(site.service)["problems"]
    assert "mssql-python has no driver that loads" in problem


def test_the_heartbeat_stops_while_no_worker_takes_the_work(site, logged):
    beats = []
    for _ in range(12):
        site.tick()
        beats.append(len(logged("heartbeat")))
        site.now += 5 * MINUTE
    assert beats == [1] * 10 + [0] * 2
    site.drain()
    site.tick()
    assert logged("heartbeat")


def test_the_heartbeat_stops_while_an_alert_stays_undelivered(site, logged):
    site.lossy.add("t0")
    site.refusal = "The webhook answered HTTP 404."
    site.run(45)
    assert len(logged("heartbeat")) == 7
    assert "undelivered" in examine(site.service)["problems"][0]
    site.refusal = None
    site.run()
    assert [beat["alerts_sent"] for beat in logged("heartbeat")] == [1]


@pytest.mark.slow
def test_an_alert_that_waits_under_a_mute_is_not_stuck(site, logged):
    site.lossy.add("t0")
    site.run()
    site.service.state.mutes.add(Mute("crm", None, site.now + 120 * MINUTE, "Known"))
    site.run(55)
    assert len(logged("heartbeat")) == 12


def test_the_config_is_parsed_once_and_the_sdk_logs_no_requests(route, caplog):
    caplog.set_level(logging.INFO)
    assert current_config() is current_config()
    assert not logging.getLogger("azure.core.pipeline.policies.http_logging_policy").isEnabledFor(
        logging.INFO
    )


@pytest.mark.slow
def test_importing_the_app_loads_no_driver():
    listing = "import sys, function_app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], cwd=ROOT, capture_output=True, text=True).stdout
    assert "function_app" in loaded.split()
    assert not {"pyodbc", "mssql_python", "psycopg", "duckdb", "deltalake", "sqlite3"} & set(loaded.split())


@pytest.mark.parametrize("runs", [[], [{"type": "file", "path": "runs.jsonl"}]], ids=["events", "polled"])
@pytest.mark.parametrize("by", ["timer", "command"])
def test_the_page_knows_when_jobs_without_tables_were_checked(site, runs, by):
    site.ran("r1", ago=600 * MINUTE)
    site.configure(jobs=[{"name": "crm"}], runs=runs)
    with open_context(site.config, site.now) as context:
        tick(replace(site.service, store=context.state.store)) if by == "timer" else run_check(
            site.config, site.now
        )
        fresh, later = (build_page(replace(context, now=site.now + m * MINUTE)) for m in (1, 180))
    assert (fresh.checked_at, fresh.silent, later.silent) == (site.now, False, True)
