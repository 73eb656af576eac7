"""Each server here would hold its caller for ever, so a test passes by ending."""

import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from checks.findings import Unreadable
from checks.tables import Buckets, Field, Form, View
from copywatch.alerts.transport import post
from copywatch.azure.fabric_api import FabricApi
from copywatch.base.errors import StateError
from copywatch.config.connections import PostgresConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool
from copywatch.state.azure_tables import AzureTablesStore
from tests.support.stalling import dripping, freezing
from tests.support.watched import numbered, without

ROWS = numbered(20)
BODY = b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"


def run_to_its_exit(copy):
    copy.path.write_text(yaml.safe_dump(copy.config))
    command = [sys.executable, "-m", "copywatch", "check", "--format", "json", "--config", copy.path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=40, check=False)
    assert done.stderr == ""
    return done.returncode, json.loads(done.stdout)["findings"]


def behind(proxy, dsn):
    return dsn.replace(f":{urlsplit(dsn).port}/", f":{proxy.server_port}/")


@pytest.mark.slow
@pytest.mark.parametrize("after", [0, 700], ids=["at sign-in", "in a query"])
def test_a_silent_postgres_is_waited_for_once_and_another_job_is_told(watch, webhook, after):
    copy = watch("postgres", "duckdb")
    copy.fill(ROWS, without(ROWS, 7))
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.destination.execute("".join(f"CREATE VIEW v{n} AS FROM dst;" for n in range(8)))
    tables = [copy.table | {"destination": f"v{n}"} for n in range(8)]
    copy.config["jobs"].insert(0, copy.job | {"name": "stuck", "source": "silent", "tables": tables})
    dsn = copy.source.connection["dsn"]
    with freezing(urlsplit(dsn).port, after) as proxy:
        copy.config["connections"]["silent"] = {
            "type": "postgres",
            "dsn": behind(proxy, dsn),
            "timeout": "1s",
        }
        status, findings = run_to_its_exit(copy)
    assert (status, {f["kind"] for f in findings}) == (1, {"check_failed", "rows_missing"})
    assert proxy.calls <= 2  # The connection's `concurrency`.
    [card] = webhook.posts
    assert "1 failing, 1 unknown" in json.dumps(card)


@pytest.mark.slow
def test_a_stream_that_stalls_fails_its_connection(engines):
    server = engines("postgres")
    server.execute("CREATE TABLE t AS SELECT generate_series(1, 50000) AS k")
    dsn = server.connection["dsn"]
    with freezing(urlsplit(dsn).port, 300_000) as proxy:
        pool = ReaderPool({"db": PostgresConnection(type="postgres", dsn=behind(proxy, dsn), timeout="1s")})
        table = pool.open("db", TableRef.model_validate("t"))
        rows = table.rows(View((Field(table.columns[0], Form.INTEGER),)), Buckets())
        assert next(rows)
        with pytest.raises(Unreadable, match="did not answer") as failure:
            list(rows)
        pool.close()
    assert failure.value.connection == "db"


@pytest.mark.slow
def test_a_silent_delta_endpoint_fails_its_connection(watch):
    copy = watch()
    copy.fill(ROWS, ROWS)
    with dripping() as server:
        options = {
            "account_name": "a",
            "account_key": "a2V5cw==",
            "endpoint": server.url,
            "allow_http": "true",
        }
        lake = {"type": "delta", "path": "az://lake/Tables", "storage_options": options, "timeout": "1s"}
        copy.config["connections"]["to"] = lake
        status, findings = run_to_its_exit(copy)
    assert (status, {f["cause"] for f in findings}) == (3, {"It did not answer within its `timeout` of 1 s."})


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="A named pipe stands in for a hung mount.")
def test_a_scan_that_stalls_holds_up_no_exit(watch):
    copy = watch("duckdb", "delta")
    copy.fill(ROWS, ROWS)
    file = next(copy.destination.folder("dst").glob("*.parquet"))
    file.unlink()
    os.mkfifo(file)
    copy.config["connections"]["to"]["timeout"] = "1s"
    status, findings = run_to_its_exit(copy)
    assert (status, {f["cause"] for f in findings}) == (3, {"It did not answer within its `timeout` of 1 s."})


def test_a_webhook_that_drips_its_headers_is_a_refusal():
    with dripping() as server:
        assert post(server.url, b"{}", answer_seconds=0.2).error == "The webhook did not answer in time."


def test_a_webhook_that_drips_its_body_has_accepted():
    with dripping(BODY) as server:
        assert post(server.url, b"{}") is None


def test_fabric_may_not_drip_its_body(monkeypatch):
    monkeypatch.setattr("copywatch.azure.fabric_api._TIMEOUT", (0.1, 0.2))
    with dripping(BODY) as server, pytest.raises(Unreadable, match="No answer"):
        FabricApi(server.url).items("workspace")


@pytest.mark.slow
def test_table_storage_may_not_drip_its_body(monkeypatch):
    monkeypatch.setattr("copywatch.state.azure_tables._ANSWER_SECONDS", 0.2)
    with dripping(BODY) as server:
        secret = f"AccountName=a;AccountKey=a2V5cw==;TableEndpoint={server.url}/a"
        with pytest.raises(StateError, match="No answer"):
            AzureTablesStore.from_connection_string(secret, "state").get("kind", "key")
