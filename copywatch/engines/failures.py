"""The ways a read fails, in the same words for every engine.

An engine's own message can quote a row, so it is only ever the `detail`. Callers redact it first.
"""

import re
from datetime import timedelta

from checks.findings import Unreadable
from checks.wording import duration

_CHECK_THE_WAY = (
    "Check that it is up, and the address, firewall and credentials. `copywatch doctor` tries them."
)
_WHY_UNREACHABLE = {
    r"login failed|authenticat|no password|not permitted to log in|role .* does not exist|pg_hba|privilege"
    r"|forbidden|unauthorized|cannot open (database|server)": "The sign-in was refused.",
    r"database .* does not exist": "The database does not exist.",
    r"too many (clients|connections)|connection slots": "The server has no connection to spare.",
    r"resolve host|translate host|dns error": "The server's name is not known.",
    r"connection refused|actively refused": "The connection was refused.",
    r"time(d )?out": "The server did not answer in time.",
    r"certificate|\b(ssl|tls)\b(?! syscall| connection has been closed)": "The TLS connection failed.",
    r"set lock|already open": "Another process holds the file.",
}
_LITERAL = re.compile(r"'(?:[^']|'')*'")
_QUOTED_NAME = re.compile(r"""["']([^"']{1,128})["']|(?:column|function|with name) ([\w.]+)""")


class Denied(Unreadable):
    """The login lacks a privilege."""


class NoSuchTable(Unreadable):
    """It is absent, or hidden from this login."""


class TooLarge(Unreadable):
    """A statement outgrew the memory and the disk that it may use."""


def unreachable(connection: str, detail: str, cause: str = "") -> Unreadable:
    known = (words for pattern, words in _WHY_UNREACHABLE.items() if re.search(pattern, detail.lower()))
    cause = cause or next(known, "The connection failed or was cut.")
    return Unreadable(cause, _CHECK_THE_WAY, connection=connection, detail=detail)


def silent(connection: str, timeout: timedelta) -> Unreadable:
    return unreachable(connection, "", f"It did not answer within its `timeout` of {duration(timeout)}.")


def timed_out(connection: str, detail: str = "") -> Unreadable:
    return Unreadable(
        "A query was stopped so as not to burden the database: it ran, or waited for a lock, too long.",
        f"Look for a long lock, index the key, or raise `timeout` on connection {connection}.",
        detail=detail,
    )


def denied(detail: str) -> Unreadable:
    advice = "Grant this login SELECT on the table. `copywatch doctor` prints the statement."
    return Denied("The read was refused: permission denied.", advice, detail=detail)


def bad_value(kind: str) -> Unreadable:
    """It has no detail: the driver's message is sure to quote the value."""
    return Unreadable(
        f"A value could not be converted for the comparison ({kind}).",
        "Check `where`, and that the key and the watermark hold what their types say on both sides.",
    )


def broken_delta(detail: str) -> Unreadable:
    if feature := re.search(r"features required: \[([\w, ]+)\]|Feature '([\w-]+)' is not supported", detail):
        name = re.sub(r"\b[A-Z]", lambda first: first[0].lower(), feature[1] or feature[2])
        return Unreadable(
            f"The Delta table uses the feature {name}, which the deltalake library cannot read.",
            "Read it through the lakehouse's SQL analytics endpoint, with a connection of `type: sqlserver`.",
            detail=detail,
        )
    fault = "is missing" if re.search(r"(?i)not found|no such file", detail) else "cannot be read"
    advice = "Check that the Delta table is whole and can be read."
    return Unreadable(f"A file of the Delta table {fault}.", advice, detail=detail)


def rejected(code: str, detail: str, fault: str = "") -> Unreadable:
    """`code` is the engine's SQLSTATE, error number or error class."""
    return Unreadable(
        f"{fault or 'The query failed'} ({code}).",
        "Check the table's `query`, `where` and column names in the config, and any view that it reads. "
        "`copywatch check` prints the engine's own message.",
        detail=detail,
    )


def unknown_name(code: str, detail: str, sql: str) -> Unreadable:
    """The name is repeated only if the statement spells it, outside any literal: then it is no row's."""
    spelt = _LITERAL.sub("", sql).casefold()
    names = (quoted or bare for quoted, bare in _QUOTED_NAME.findall(detail))
    name = next((n for n in names if re.search(rf"(?<!\w){re.escape(n.casefold())}(?!\w)", spelt)), None)
    return rejected(code, detail, f"The query names {name or 'something'}, which the engine cannot resolve")
