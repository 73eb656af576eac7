"""One line for each event: its name, then JSON. The alarm and the queries in the docs read these."""

import json
import logging

from copywatch.base.errors import StateError, UsageError
from copywatch.base.redaction import redact

_log = logging.getLogger("copywatch")
_TALKATIVE = ("core", "data", "eventgrid", "identity", "monitor", "storage")


def emit(event: str, *, level: int = logging.INFO, **fields: object) -> None:
    _log.log(level, "copywatch.%s %s", event, json.dumps(fields, default=str))


def described(error: Exception) -> str:
    """Only copywatch's own messages are known to hold no secret and no row value."""
    if isinstance(error, StateError | UsageError):
        return redact(error)
    return f"An unexpected {type(error).__name__}."


def quieten_sdks() -> None:
    """They log every request, and the host forwards every line to Application Insights, at a price."""
    for name in _TALKATIVE:
        logging.getLogger(f"azure.{name}").setLevel(logging.WARNING)
