"""Signing in, TLS and failures, through each real driver against the loopback TDS server."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
import stamina

from checks.findings import Unreadable
from checks.tables import Buckets, Field, Form, Measure, View
from copywatch.config.connections import SqlServerConnection
from copywatch.engines.sqlserver.address import Address
from tests.support.needs import ROOT
from tests.support.sqlserver import SqlServer
from tests.support.tds import HangUp, Login, Redirect, Result, SqlError, TdsServer, authority

pytestmark = pytest.mark.slow

COUNT = Measure("count")
SIGN_IN = """
import sys
from copywatch.config.connections import SqlServerConnection
from copywatch.engines.sqlserver.session import sign_in
for text in sys.argv[1:]:
    sign_in("db", SqlServerConnection(type="sqlserver", connection_string=text)).close()
"""


@pytest.fixture(scope="module", params=["pyodbc", "mssql-python"])
def running(request):
    with closing(SqlServer(request.param)) as server:
        server.write("t", {"k": "int"}, [(1,)], key=["k"])
        yield server


@pytest.fixture
def server(running):
    for seen in (running.logins, running.statements, running.login_errors, running.errors):
        seen.clear()
    with stamina.set_testing(True, attempts=4):
        yield running


def failure_of(action):
    with pytest.raises(Unreadable) as failure:
        action()
    return failure.value


def test_an_entra_login_sends_the_token_and_escapes_the_address(server, read):
    read(server, database="a};Uid=x")
    [login] = server.logins
    assert (login.token, login.database, login.user) == ("fixed-test-token", "a};Uid=x", "")


def test_the_portals_connection_string_signs_in_and_its_password_stays_out_of_errors(server, read):
    text = (
        f"Driver={{{server.options['driver']}}};Server=tcp:{server.address};Database=erp;Uid=me;APP=ours;"
        "Pwd={hunter2;Driver=}}x};Encrypt=yes;TrustServerCertificate=yes;Connection Timeout=30;"
    )
    connection = {"type": "sqlserver", "connection_string": text}
    assert read(connection).measure(COUNT) == (1,)
    assert server.logins == [Login("me", "hunter2;Driver=}x", "erp", token=None)]
    server.login_errors.append(SqlError(18456, "Login failed with hunter2;Driver=}x.", 14))
    failure = failure_of(lambda: read(connection))
    assert (failure.detail, failure.connection) == ("Login failed with ***. (18456)", "db")


def test_a_string_for_another_driver_keeps_its_meaning():
    def given(text):
        text = f"Server=127.0.0.1,1;ConnectRetryCount=2;{text}"
        address = Address.of(SqlServerConnection(type="sqlserver", connection_string=text))
        return set(address.for_mssql_python().split(";")) - {"server={127.0.0.1,1}", "connectretrycount={2}"}

    assert given("Driver={ODBC Driver 17 for SQL Server}") == {"encrypt={no}"}
    assert given("Driver=FreeTDS;TDS_Version=7.4") == set()


def test_a_certificate_needs_a_known_authority_and_the_servers_name(server, read, tmp_path):
    failure = failure_of(lambda: read(server, trust_server_certificate=False))
    assert ("`trust_server_certificate" in failure.advice, server.logins) == (True, [])

    # A driver reads SSL_CERT_FILE once, so this takes a process of its own.
    authority().cert_pem.write_to_path(tmp_path / "ca.pem")
    with closing(TdsServer(server, certified_as="other.test")) as other:
        start = f"Driver={{{server.options['driver']}}};Uid=me;Pwd=x;Server=127.0.0.1,{other.port}"
        texts = [f"{start};Database=right;HostNameInCertificate=other.test", f"{start};Database=wrong"]
        settings = os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
        run = subprocess.run(
            [sys.executable, "-c", SIGN_IN, *texts], cwd=ROOT, env=settings, capture_output=True
        )
    assert [login.database for login in server.logins] == ["right"], run.stderr
    assert b"is for another name" in run.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.1\\pbidedicated-dw"], ids=["azure_sql", "fabric"])
def test_a_redirect_is_followed_with_the_token(server, read, host):
    with closing(TdsServer(server)) as gateway:
        server.login_errors.append(Redirect(host, server.tds.port))
        table = read(server, server=f"127.0.0.1,{gateway.port}")
    assert (table.measure(COUNT), [login.token for login in server.logins]) == (
        (1,),
        ["fixed-test-token"] * 2,
    )


def test_a_paused_or_busy_database_is_given_time(server, read):
    server.login_errors += [SqlError(40613), SqlError(40501), SqlError(10928)]
    assert read(server).measure(COUNT) == (1,)


def test_a_login_that_times_out_is_tried_once_more_and_names_the_ports(server, read, monkeypatch):
    monkeypatch.setattr("copywatch.engines.sqlserver.session._LOGIN_SECONDS", 1)
    server.login_errors += [TimeoutError()] * 3
    assert "11000 to 11999" in failure_of(lambda: read(server)).advice
    assert len(server.logins) == 2


@pytest.mark.parametrize(("number", "said"), [(40615, "firewall refused"), (24801, "throttled")])
def test_a_refused_login_says_why(server, read, number, said):
    server.login_errors.append(SqlError(number))
    failure = failure_of(lambda: read(server))
    assert (said in failure.cause, failure.connection) == (True, "db")


def test_errors_are_sorted_by_their_numbers(server, read):
    table = read(server)
    for number, said, connection in [
        (1222, "long lock", None),
        (1205, "long lock", None),
        (229, "Grant this login", None),
        (8114, "hold what their types say", None),
        (207, "column names", None),
        *((number, "load on the capacity", "db") for number in (24801, 40501, 10928)),
    ]:
        server.errors.append(SqlError(number))
        failure = failure_of(lambda: table.measure(COUNT))
        assert (said in failure.advice, failure.connection) == (True, connection), number


def test_a_statement_that_met_ddl_is_tried_again(server, read):
    table = read(server)
    server.errors += [SqlError(3961)] * 2
    assert table.measure(COUNT) == (1,)
    server.errors += [SqlError(3961)] * 3
    assert "kept changing" in failure_of(lambda: table.measure(COUNT)).cause


def test_rows_are_read_past_an_empty_result_and_in_pages(server, read):
    rows = [(number, "é😀") for number in range(6_000)]
    session = read(server).session
    server.errors.append([Result(), Result(1), Result(2, rows)])
    assert session.fetch("SELECT 1") == rows


@pytest.mark.parametrize("rows", [0, 3, 6_000])
@pytest.mark.parametrize(("then", "connection"), [(HangUp(), "db"), (SqlError(1205), None)])
def test_a_result_that_breaks_off_is_never_taken_for_whole(server, read, rows, then, connection):
    session = read(server).session
    server.errors.append([Result(1, [(number,) for number in range(rows)], then)])
    assert failure_of(lambda: session.fetch("SELECT 1")).connection == connection


def test_a_statement_that_times_out_is_cancelled_at_the_server(server, read):
    table, before = read(server, timeout="1s"), server.tds.cancels
    slow = "SELECT MAX(a.range * b.range) FROM range(1000000) AS a, range(1000000) AS b"
    assert "raise `timeout`" in failure_of(lambda: table.session.fetch(slow)).advice
    assert server.tds.cancels == before + 1
    assert len(list(table.rows(View((Field(table.columns[0], Form.INTEGER),)), Buckets()))) == 1
