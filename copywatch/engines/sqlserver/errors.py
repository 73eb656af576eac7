"""What SQL Server's error numbers mean for a check."""

import re
from collections.abc import Sequence

from checks.findings import Unreadable
from copywatch.base.redaction import redact
from copywatch.engines import failures
from copywatch.engines.sqlserver.drivers import Fault

WAKING_OR_BUSY = {40197, 40501, 40613, 49918, 49919, 49920, 10928, 10929}
CHANGED_MEANWHILE = {539, 3961}  # DDL ran beside the statement.
# A view or synonym that reaches another database or a linked server, and a memory-optimized table.
NO_SNAPSHOT = {3952, 7420, 41332}

_THROTTLED = {10928, 10929, 10936, 24801, 40501}
_FIREWALL = {40615, 40914, 47073}  # An address, a subnet, and public access turned off.
_SESSION_ENDED = {596, 6005, 40197, 40613}
_GAVE_WAY = {1205, 1222}  # A deadlock's victim, and the lock timeout.
_DENIED = {229, 230, 262, 297, 300, 916}
_BAD_VALUE = {220, 232, 235, 241, 242, 244, 245, 248, 293, 295, 8114, 8115, 8169, 9813}
_UNKNOWN_NAME = {195, 207, 208, 209, 4104}
_NOISE = r"\[(?:\w{5}|Microsoft|unixODBC|Driver Manager|[^\]]*SQL Server)\] ?(?=\[|\w)| \(SQL\w+\)"


def without_secrets(fault: Fault, secrets: Sequence[str]) -> Fault:
    return fault._replace(message=redact(re.sub(_NOISE, "", redact(fault.message, secrets))))


def is_login_timeout(fault: Fault) -> bool:
    return fault.state == "HYT00" or 258 in fault.numbers


def login_failure(connection: str, fault: Fault) -> Unreadable:
    if fault.numbers & _THROTTLED:
        return _throttled(connection, fault)
    if fault.numbers & _FIREWALL:
        cause = f"The server's firewall refused this address (error {min(fault.numbers & _FIREWALL)})."
        advice = (
            "Under the server's Networking, allow Azure services, or add a rule for copywatch's address "
            "or subnet. `copywatch doctor` prints the address that the server saw."
        )
    elif re.search(r"(?i)certificate", fault.message) and fault.state.startswith("08"):
        cause = "The server's certificate is not trusted, or is for another name."
        advice = (
            "Use the name on the certificate, and name its authority's PEM file in SSL_CERT_FILE. "
            "To encrypt without that check, set `trust_server_certificate: true`."
        )
    else:
        failure = failures.unreachable(connection, fault.message)
        if not (fault.state.startswith("08") or is_login_timeout(fault)):
            return failure
        cause = failure.cause
        advice = f"{failure.advice} Open port 1433, and for Azure SQL's redirect also 11000 to 11999."
    return Unreadable(cause, advice, connection=connection, detail=fault.message)


def statement_failure(connection: str, fault: Fault, sql: str) -> Unreadable:
    state, numbers, message = fault
    if state.startswith("22") or numbers & _BAD_VALUE:
        return failures.bad_value(f"SQLSTATE {state}")
    if numbers & _THROTTLED:
        return _throttled(connection, fault)
    if state.startswith("08") or state in ("HYT01", "IMC01", "IMC06") or numbers & _SESSION_ENDED:
        return failures.unreachable(connection, message)
    if state in ("HYT00", "HY008") or numbers & _GAVE_WAY:
        return failures.timed_out(connection, message)
    if numbers & _DENIED:
        return failures.denied(message)
    code = f"error {min(numbers)}" if numbers else f"SQLSTATE {state}"
    if numbers & CHANGED_MEANWHILE:
        cause = f"The table's definition kept changing while it was read ({code})."
        return Unreadable(cause, "The next check tries again.", detail=message)
    if numbers & _UNKNOWN_NAME:
        return failures.unknown_name(code, message, sql)
    return failures.rejected(code, message)


def _throttled(connection: str, fault: Fault) -> Unreadable:
    return Unreadable(
        f"The server is throttled: it is at its limit (error {min(fault.numbers & _THROTTLED)}).",
        "The next check tries again. If it lasts, look at the load on the capacity or database, "
        "or lower the connection's `concurrency`.",
        connection=connection,
        detail=fault.message,
    )
