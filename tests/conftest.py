import io
import json
import os
import sys
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from tests.support.engines import ENGINES, Delta, DuckDb, Postgres
from tests.support.needs import ROOT
from tests.support.servers import Azurite, PostgresServer
from tests.support.webhook import Webhook


class FixedCredential:
    def get_token(self, *scopes, **options):
        from azure.core.credentials import AccessToken

        return AccessToken("fixed-test-token", 2**32)


@pytest.fixture(autouse=True)
def _away_from_azure(monkeypatch):
    """No test meets a real identity, or the settings of whoever runs it."""
    monkeypatch.setattr("copywatch.azure.credentials.credential", FixedCredential)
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
    """Call it with a name from ENGINES for a fresh, empty database of that engine."""
    with ExitStack() as stack:

        def fresh(name):
            if name == "postgres":
                made = Postgres(request.getfixturevalue("postgres")())
            elif name == "sqlserver":
                from tests.support.sqlserver import SqlServer

                made = SqlServer(request.getfixturevalue("monkeypatch"))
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
