import re

import pytest

from tests.support import tsql
from tests.support.sqlserver import through
from tests.support.tds import SqlError
from tests.support.watched import at, numbered

FABRIC = "abc.datawarehouse.fabric.microsoft.com"


@pytest.fixture
def copy(watch):
    copy = watch("sqlserver")
    copy.fill(numbered(3), numbered(3))
    copy.source.execute(
        "CREATE MACRO main.user_name() AS 'id]copywatch'; CREATE MACRO main.object_id(x) AS x;"
        "CREATE MACRO main.has_perms_by_name(a, b, c) AS 0"
    )
    return copy


def statements(outcome):
    found = re.findall(r"^ +((?:GRANT|CREATE) .*;)$", outcome.stdout, re.MULTILINE)
    assert not any(tsql.parse(statement)[1] for statement in found)
    return found


def test_a_healthy_database_passes_and_a_repeated_key_does_not(copy, doctor):
    healthy = doctor(copy.config)
    assert (healthy.exit_code, "as id]copywatch. Read 1 table." in healthy.stdout) == (0, True)
    assert not any(tsql.parse(sql)[1] for sql in copy.source.statements)
    copy.fill([*numbered(3), (1, at(9))], numbered(3))
    assert "not unique" in doctor(copy.config).stdout


def test_an_identity_without_a_user_gets_one_by_name(copy, doctor, managed_identity):
    refusal = SqlError(18456, "Login failed for user '<token-identified principal>'.")
    copy.source.login_errors.append(refusal)
    outcome = doctor(copy.config)
    assert statements(outcome) == [
        "CREATE USER [id-copywatch] FROM EXTERNAL PROVIDER;",
        "GRANT SELECT ON OBJECT::[dbo].[src] TO [id-copywatch];",
    ]
    assert (outcome.exit_code, managed_identity in outcome.stdout) == (3, False)


def test_a_sql_login_without_a_user_gets_one_and_keeps_its_password(copy, doctor):
    address = f"Server={copy.source.address};Database=db;Pwd={{a;Uid=s3cret}};Uid=dog"
    copy.config["connections"]["from"] = copy.source.options | {"connection_string": address}
    copy.source.login_errors.append(SqlError(4060, "Cannot open database requested by the login."))
    outcome = doctor(copy.config)
    assert statements(outcome)[0] == "CREATE USER [dog] FOR LOGIN [dog];"
    assert "s3cret" not in outcome.stdout


def test_fabric_needs_a_role_and_a_tenant_setting_instead(copy, doctor, managed_identity, monkeypatch):
    monkeypatch.setattr(
        "copywatch.engines.sqlserver.address.Address.host", FABRIC
    )  # The drivers never read this.
    copy.source.login_errors.append(SqlError(18456, "Could not login."))
    outcome = doctor(copy.config)
    assert "Give id-copywatch (object id 0b1ec7) the Viewer role" in outcome.stdout
    assert "Service principals can call Fabric public APIs" in outcome.stdout
    assert not statements(outcome)


def test_a_table_that_the_catalogue_hides_gets_its_grant(copy, doctor):
    copy.table["source"] = {"schema": "hr", "table": "pay]roll"}
    assert statements(doctor(copy.config)) == ["GRANT SELECT ON OBJECT::[hr].[pay]]roll] TO [id]]copywatch];"]


def test_a_table_that_is_listed_but_denied_gets_its_grant(copy, doctor, monkeypatch):
    run = tsql.to_duckdb

    def deny(sql, *masked):
        if "[dbo].[src]" in sql:
            raise SqlError(229, "The SELECT permission was denied on the object 'src'.")
        return run(sql, *masked)

    monkeypatch.setattr(tsql, "to_duckdb", deny)
    assert statements(doctor(copy.config)) == ["GRANT SELECT ON OBJECT::[dbo].[src] TO [id]]copywatch];"]


def test_stored_rows_that_cannot_be_seen_are_row_level_security(copy, doctor):
    copy.fill([], [])
    copy.source.execute(
        "CREATE OR REPLACE VIEW sys.partitions AS SELECT 9 AS rows, 1 AS index_id, '[dbo].[src]' AS object_id"
    )
    outcome = doctor(copy.config)
    assert (outcome.exit_code, "Row-level security hides every row" in outcome.stdout) == (3, True)


def test_a_login_that_can_write_is_a_warning(copy, doctor):
    copy.source.execute("CREATE OR REPLACE MACRO main.has_perms_by_name(a, b, c) AS (c = 'DELETE')::INT")
    assert "id]copywatch can write." in doctor(copy.config).stdout


@pytest.mark.parametrize("driver", ["pyodbc", "mssql-python"])
def test_the_driver_in_use_is_named_whether_or_not_it_gets_in(copy, doctor, driver):
    copy.config["connections"]["from"] |= through(driver)
    assert f"SQL Server through {driver} " in doctor(copy.config).stdout
    copy.source.login_errors.append(SqlError(40615, "Client with IP address '192.0.2.1' is not allowed."))
    page = " ".join(doctor(copy.config).stdout.split())
    assert (f"The driver is {driver} " in page, "192.0.2.1" in page) == (True, True)
