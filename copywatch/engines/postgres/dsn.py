"""Reads a DSN. In a mistyped one the password lands in another setting, which errors then quote."""

import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from checks.findings import Unreadable
from copywatch.base.redaction import holds_secret

_ODD = {"user": r"[;:=&,/]", "dbname": r"[;:=&,/@?]", "host": r"[;=&?]|^[^:,]*:[^:,]*$"}


def parsed(name: str, dsn: str) -> dict[str, Any]:
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(dsn)
        ports = str(given.get("port", "")).replace(",", "")
        astray = any(holds_secret(str(value)) for key, value in given.items() if "password" not in key)
        # A bare @ or / in the password moves the rest of it into the host, or its start into the port.
        if not astray and "@" not in str(given.get("host", ""))[1:] and (not ports or ports.isdigit()):
            return given
    raise mistyped(name)


def looks_misread(given: dict[str, Any]) -> bool:
    """Such names are legal, so they are tried. They are not shown if that fails."""
    return any(re.search(odd, str(given.get(key, ""))) for key, odd in _ODD.items())


def mistyped(name: str) -> Unreadable:
    return Unreadable(
        "Its `dsn` does not read as a PostgreSQL connection string.",
        "Write postgresql://user:password@host:5432/database, with special characters %-encoded, "
        "or keyword=value pairs with spaces between them.",
        connection=name,
    )
