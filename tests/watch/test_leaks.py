"""No row value reaches a channel or a log, and no secret reaches anything."""

import json
import logging
import re
import shutil
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

from copywatch.base.redaction import redact
from tests.support.watched import numbered

ROWS = numbered(20)


@pytest.fixture
def told(webhook, caplog):
    """Checks, sends the digest, and gives the result and all that left the machine."""

    def check(copy):
        caplog.set_level(logging.DEBUG, "copywatch")
        copy.config["alerts"] = [
            {"name": kind, "type": kind, "url": webhook.url} for kind in ("teams", "webhook")
        ]
        checked = copy.check(hours=1)
        assert len(webhook.posts) == 2
        digest = copy.command("digest", hours=2)
        assert digest.stdout, digest.stderr
        return checked, json.dumps(webhook.posts) + digest.stdout + caplog.text

    return check


@pytest.fixture
def examined(cli):
    def doctor(copy):
        copy.path.write_text(yaml.safe_dump(copy.config))
        return cli("doctor", "--config", copy.path)

    return doctor


def test_a_missing_file_does_not_tell_its_partition(watch, told):
    copy = watch("duckdb", "delta")
    copy.fill(ROWS, ROWS)
    folder = copy.destination.folder("dst")
    rows = pa.Table.from_pylist([{"id": key, "changed": at, "v": "customer-ACME"} for key, at in ROWS])
    shutil.rmtree(folder)
    write_deltalake(folder, rows, partition_by=["v"])
    next(folder.glob("v=*/*.parquet")).unlink()
    checked, sent = told(copy)
    assert "ACME" not in sent
    assert "A file of the Delta table is missing" in sent
    assert "ACME" in checked["check_failed"]["evidence"]["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("state", ["P0001", "42703", "42501", "57014"])
def test_a_view_that_raises_does_not_tell_the_value(watch, told, examined, state):
    copy = watch("postgres", "duckdb")
    copy.fill(ROWS, ROWS)
    copy.source.execute(
        "CREATE FUNCTION vet() RETURNS bool LANGUAGE plpgsql AS "
        f"""$$ BEGIN RAISE 'column "ACME" is bad' USING ERRCODE = '{state}'; END $$;"""
        "CREATE VIEW vetted AS SELECT * FROM src WHERE vet()"
    )
    copy.table["source"] = "vetted"
    checked, sent = told(copy)
    assert "ACME" not in sent
    assert "ACME" in checked["check_failed"]["evidence"]["detail"]
    assert "ACME" in examined(copy).stdout


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_name_from_the_config_is_told(watch, engine):
    copy = watch(engine, "duckdb")
    copy.fill(ROWS, ROWS)
    copy.table["where"] = "regoin = 'EU'"
    assert "regoin" in copy.check()["check_failed"]["cause"]


def test_a_run_tells_its_code_and_known_words(watch, told):
    copy = watch()
    copy.fill(ROWS, ROWS)
    copy.ran(0, "failed", error_code="RestCallFailed", error="503 for ACME Ltd. x-api-key: hunter2")
    checked, sent = told(copy)
    assert "RestCallFailed" in sent
    assert "503" in sent
    assert "ACME" not in sent
    assert "hunter2" not in sent + repr(checked)
    assert "ACME" in copy.command("explain", checked.incidents[0]["id"], hours=2).stdout


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Basic hunter2",
        "Ocp-Apim-Subscription-Key: hunter2",
        '{"password": "a hunter2"}',
        r"{\"client_secret\":\"hunter2\"}",
        "{'apiKey': 'hunter2'}",
        "https://a.example/x?sv=1&sig=hunter2&se=2",
        "https://a.example/x?code=hunter2",
        'access_token="a hunter2"',
        "postgresql://me:a@hunter2@db",
    ],
)
def test_a_secret_is_hidden_by_its_shape(text):
    assert "hunter2" not in redact(f"It failed. {text}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "dsn",
    [
        "host=127.0.0.1 port={port} user=x;password=hunter2",
        "host=127.0.0.1 port={port} user= password=hunter2",
        "host=127.0.0.1 port={port} user=x:hunter2",
        "host=127.0.0.1 port={port} user=x,pass=hunter2",
        "host=127.0.0.1 port={port} user=postgres dbname=db;Pwd=hunter2",
        "jdbc:postgresql://127.0.0.1:{port}/db?user=x&password=hunter2",
        "postgresql://postgres@127.0.0.1:{port}/db&password=hunter2",
        "postgresql://x%3Ahunter2@127.0.0.1:{port}/db",
    ],
)
def test_a_mistyped_dsn_keeps_its_password(watch, told, examined, dsn):
    copy = watch("postgres", "duckdb")
    copy.fill(ROWS, ROWS)
    copy.config["connections"]["from"]["dsn"] = dsn.format(port=urlsplit(copy.source.connection["dsn"]).port)
    checked, sent = told(copy)
    doctor = examined(copy).stdout
    assert "`dsn`" in doctor
    assert "hunter2" not in sent + repr(checked) + doctor


@pytest.mark.parametrize(
    "connection",
    [
        {"type": "sqlserver", "server": "127.0.0.1;Pwd=hunter2", "database": "db"},
        {"type": "sqlserver", "connection_string": "Server=127.0.0.1;Uid=me Pwd=hunter2"},
        {"type": "delta", "path": "http://127.0.0.1/lake?sv=1&sig=hunter2"},
        {"type": "duckdb", "path": "postgresql://me:hunter2@127.0.0.1/db"},
    ],
)
def test_a_secret_in_the_wrong_setting_is_not_printed(watch, examined, connection):
    copy = watch()
    copy.fill(ROWS, ROWS)
    copy.config["connections"]["from"] = connection
    doctor = examined(copy)
    assert re.search(
        "holds a secret|not written for ODBC|driver cannot be loaded", doctor.stdout + doctor.stderr
    )
    assert "hunter2" not in doctor.stdout + doctor.stderr


@pytest.mark.parametrize("feature", ["typeWidening", "notYetInvented"])
def test_an_unsupported_delta_feature_is_named(watch, feature):
    copy = watch("duckdb", "delta")
    copy.fill(ROWS, ROWS)
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= dict.fromkeys(("readerFeatures", "writerFeatures"), (feature, "timestampNtz"))
    folder = copy.destination.folder("dst")
    commit = folder / f"_delta_log/{DeltaTable(folder).version() + 1:020}.json"
    commit.write_text(json.dumps({"protocol": protocol}))
    finding = copy.check()["check_failed"]
    assert feature in finding["cause"]
    assert "SQL analytics endpoint" in finding["advice"]
