import io
import json
import logging
import os
import re
import sys
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import pytest

from copywatch.azure.calls import forget_tokens
from copywatch.engines.sqlserver.address import Address
from tests.support.anysql import THROUGH_SQL, Sqlite, through_sql
from tests.support.engines import ENGINES, MYSQLS, Delta, DuckDb, MySql, Postgres
from tests.support.needs import ROOT
from tests.support.servers import Azurite, MariaDbServer, MySqlServer, PostgresServer
from tests.support.webhook import Webhook

SERVER_FIXTURES = {"postgres_server", *MYSQLS, "azurite", "chromium"}
IN_PROCESS = {"sql-sqlite", "duckdb", "delta"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _may_start_a_server(item):
            item.add_marker(pytest.mark.slow)


def _may_start_a_server(item):
    """`engines` can start any, unless the test's parameters name only those that run in this process."""
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    values = (part for value in given for part in (value if isinstance(value, tuple) else [value]))
    named = {value for value in values if isinstance(value, str)} & {
        *ENGINES,
        *MYSQLS,
        *THROUGH_SQL,
        "sqlserver_odbc",
        "azure_tables",
    }
    if "engines" in item.fixturenames and not named:
        return True
    return bool(named - IN_PROCESS or SERVER_FIXTURES & set(item.fixturenames))


class FixedCredential:
    def get_token(self, *scopes, **options):
        from azure.core.credentials import AccessToken

        return AccessToken("fixed-test-token", 2**32)


def _on_loopback(spell):
    """A driver for SQL Server is always there, and would dial whatever an example config names."""

    def checked(address):
        if not re.fullmatch(r"(tcp:)?127\.0\.0\.1,\d+", address.settings.get("server", "")):
            pytest.fail("A test may connect only to its own TDS server.")
        return spell(address)

    return checked


@pytest.fixture(autouse=True)
def _away_from_azure(monkeypatch):
    """No test meets a real identity, or the settings of whoever runs it."""
    monkeypatch.setattr("copywatch.azure.credentials.credential", FixedCredential)
    forget_tokens()
    monkeypatch.setattr(Address, "for_pyodbc", _on_loopback(Address.for_pyodbc))
    monkeypatch.setattr(Address, "for_mssql_python", _on_loopback(Address.for_mssql_python))
    for name in list(os.environ):
        if name.upper().startswith(("WEBSITE_", "COPYWATCH_", "AZUREWEBJOBSSTORAGE")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def postgres(postgres_server):
    """Call it for the DSN of a fresh database."""
    return postgres_server.create_database


@pytest.fixture(scope="session")
def mysql():
    with MySqlServer() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with MariaDbServer() as server:
        yield server


@pytest.fixture(scope="session")
def azurite():
    """A connection string. Tests share the account, so each names its own table, queue or container."""
    with Azurite() as server:
        yield server.connection_string


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture(scope="session")
def samples():
    """Third-party data, which is kept outside the repository."""
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("needs the sample data in ../shared/samples")
    return folder


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(monkeypatch):
    """Runs the command's real entry point in this process."""
    from copywatch.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["copywatch", *map(str, arguments)])
        stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        exit_code = 0
        with redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                main()
            except SystemExit as stop:
                exit_code = stop.code or 0
        return Outcome(exit_code, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode())

    return run


@pytest.fixture
def engines(request, tmp_path_factory):
    """Call it with a name from ENGINES or MYSQLS for a fresh, empty database of that engine."""
    with ExitStack() as stack:

        def fresh(name):
            if name in ("sql-postgres", "sql-mariadb"):
                return through_sql(fresh(name.removeprefix("sql-")))
            if name == "sql-sqlite":
                made = Sqlite(tmp_path_factory.mktemp("sqlite"))
            elif name == "postgres":
                made = Postgres(request.getfixturevalue("postgres")())
            elif name in MYSQLS:
                made = MySql(name, request.getfixturevalue(name))
            elif name.startswith("sqlserver"):
                from tests.support.sqlserver import SqlServer

                made = SqlServer("pyodbc" if name == "sqlserver_odbc" else "mssql-python")
            else:
                made = {"duckdb": DuckDb, "delta": Delta}[name](tmp_path_factory.mktemp(name))
            return stack.enter_context(closing(made))

        yield fresh


@pytest.fixture(params=ENGINES)
def engine(request, engines):
    return engines(request.param)


@pytest.fixture
def watch(engines, cli, tmp_path):
    """Call it with two engine names for a watched copy between fresh databases."""
    from tests.support.watched import Watched

    return lambda source="duckdb", destination="duckdb": Watched(
        tmp_path, cli, engines(source), engines(destination)
    )


@pytest.fixture
def desk(tmp_path, cli, webhook):
    from tests.support.desk import Desk

    return Desk(tmp_path, cli, webhook)


@pytest.fixture(params=["sqlite", "azure_tables"])
def any_desk(request, desk):
    if request.param == "azure_tables":
        secret = request.getfixturevalue("azurite")
        desk.sections["state"] = {
            "type": request.param,
            "connection_string": secret,
            "table": f"t{uuid4().hex}",
        }
    return desk


@pytest.fixture
def make_project(tmp_path, webhook):
    from tests.support.run_history import Project

    return partial(Project, tmp_path, webhook)


@pytest.fixture
def project(make_project):
    return make_project()


@pytest.fixture
def orders(watch, webhook):
    """A faithful copy between two PostgreSQL tables, whose first check has taken the snapshot."""
    from tests.support.watched import at

    columns = {"id": "int", "changed": "timestamp", "amount": "int", "note": "text"}
    watched = watch("postgres", "postgres")
    rows = [(number, at(number), number, "n") for number in range(1, 21)]
    watched.fill(rows, rows, columns, key=["id"])
    watched.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    assert watched.check().counts == {}
    return watched


@pytest.fixture
def make_site(tmp_path_factory):
    from tests.support.site import Site

    with ExitStack() as stack:
        yield lambda *tables, **data: stack.enter_context(
            Site(tmp_path_factory.mktemp("site"), *tables, **data)
        )


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def logged(caplog):
    """Call it with an event's name for the JSON of those logged since the last call."""
    caplog.set_level(logging.INFO, "copywatch")

    def events(name):
        lines = [record.getMessage().partition(" ") for record in caplog.records]
        caplog.clear()
        return [json.loads(fields) for event, _, fields in lines if event == f"copywatch.{name}"]

    return events


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a client would have slept."""
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)
    return slept


@pytest.fixture
def tokens(monkeypatch):
    """Each token is new. Holds the scopes that were asked for."""
    from azure.core.credentials import AccessToken

    scopes = []

    class Counting:
        def get_token(self, scope):
            scopes.append(scope)
            return AccessToken(f"token-{len(scopes)}", 2**32)

    monkeypatch.setattr("copywatch.azure.credentials.credential", Counting)
    return scopes


@pytest.fixture
def fabric():
    from tests.support.fabric_server import FabricServer

    with FabricServer() as server:
        yield server
