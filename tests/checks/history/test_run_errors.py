import pytest

from tests.support.run_history import at, run

WRAPPED = (
    "ErrorCode=SqlOperationFailed,'Type=Microsoft.DataTransfer.Common.Shared.HybridDeliveryException,"
    "Message={},Source=Microsoft.DataTransfer.ClientLibrary,''Type=System.Data.SqlClient.SqlException,"
    "Message={},Source=.Net SqlClient Data Provider,'"
)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("Violation of constraint 'PK_c' in object 'dbo.c'. The duplicate key value is (Zed, 777).", "PK_c"),
        ("Data would be truncated in table 'dbo.c', column 'name'. Truncated value: 'Zed'.", "column name"),
        ("Conversion failed when converting the nvarchar value 'O' Zed's 777' to data type int.", "type int"),
        ("Arithmetic overflow error for type int, value = 777.000000.", "overflow"),
        ("23505: duplicate key. DETAIL: Key (mail)=(Zed@example.net) already exists.", "(mail)"),
        ('null in column "id". Failing row contains (null, Zed).', "column id"),
        ('invalid input syntax for type integer: "Zed"', "syntax"),
        ("Cannot parse \u2018Zed\u2019 as a date", "as a date"),
        ("Cannot convert 'a' or 'it" + " Zed' is" * 200, "Cannot convert"),
        ("Cannot open Server=x;Password=Zed777;User=y", "Server=x"),
    ],
)
def test_an_error_keeps_its_names_and_loses_its_values_and_secrets(project, error, kept, wrapped):
    error = WRAPPED.format(error, error) if wrapped else error
    [finding] = project.poll(at(0, 1), run("r1", at(), "failed", error=error)).findings
    assert kept in finding.evidence["detail"]
    assert "Zed" not in repr(finding)
    assert "777" not in repr(finding)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"error": "Response status code: 429"}, "transient"),
        ({"error": "503 Service Unavailable"}, "transient"),
        ({"error": "The operation has timed out."}, "transient"),
        ({"error_code": "UserErrorFailedToConnectToSqlServer", "error": "Connection timeout"}, "access"),
        ({"error": "Client with IP address '10.0.0.1' is not allowed to access the server."}, "access"),
        ({"error": "Login failed for user 'x'."}, "access"),
        ({"error": "Arithmetic overflow error"}, "data"),
        ({"error": "Batch 14290 broke"}, None),
        ({}, None),
    ],
)
def test_a_retry_says_what_its_error_looks_like(project, fields, reason):
    [finding] = project.poll(at(0, 1), run("r1", at(), retries=2, **fields)).findings
    assert (finding.reason, finding.count, finding.since) == (reason, 2, at())
