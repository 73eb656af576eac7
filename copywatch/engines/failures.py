"""The ways a read fails, said the same way for every engine. Callers redact the driver's message first."""

from checks.findings import Unreadable


class Denied(Unreadable):
    """The login lacks a privilege."""


class NoSuchTable(Unreadable):
    """It is absent, or hidden from this login."""


def unreachable(connection: str, message: str) -> Unreadable:
    advice = "Check that it is up, and the address, firewall and credentials. `copywatch doctor` tries them."
    return Unreadable(message, advice, connection=connection)


def timed_out(connection: str, message: str) -> Unreadable:
    return Unreadable(
        f"A query was stopped so as not to burden the database: {message}",
        f"Look for a long lock, index the key, or raise `timeout` on connection {connection}.",
    )


def denied(message: str) -> Unreadable:
    return Denied(message, "Grant this login SELECT on the table. `copywatch doctor` prints the statement.")


def bad_value(kind: str) -> Unreadable:
    """The driver's own message quotes the value, and no row value may reach a card."""
    return Unreadable(
        f"A value could not be converted for the comparison ({kind}).",
        "Check `where`, and that the key and the watermark hold what their types say on both sides.",
    )


def broken_delta(message: str) -> Unreadable:
    return Unreadable(message, "Check that the Delta table is whole and can be read.")


def rejected(message: str) -> Unreadable:
    return Unreadable(message, "Check the table's `query`, `where` and column names in the config.")
