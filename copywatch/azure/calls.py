"""What calls to Fabric, Kusto and Log Analytics share: a token, and bounded patience with refusals."""

import time
from collections.abc import Callable
from typing import TypeVar

from checks.findings import Unreadable
from copywatch.azure import credentials
from copywatch.base.redaction import redact

_ATTEMPTS = 4
_LONGEST_WAIT = 90  # Seconds for one call in all. Past that, the next poll is the better retry.
_BUSY = (429, 500, 502, 503, 504)

T = TypeVar("T")


class Refused(Unreadable):
    """The service answered with an error status."""

    def __init__(self, cause: str, advice: str, status: int, retry_after: str | None = None) -> None:
        if status in _BUSY:
            advice = "The service is busy or throttling this identity. If it lasts, poll less often."
        super().__init__(redact(cause), advice)
        self.status = status
        self.retry_after = retry_after


def access_token(scope: str) -> str:
    try:
        return credentials.credential().get_token(scope).token
    except Exception as error:  # Each credential in the chain has its own errors.
        raise Unreadable(
            f"No Entra token could be had: {redact(error)}",
            "Sign in with `az login`. In Azure, set AZURE_CLIENT_ID to the app's managed identity.",
        ) from error


def with_retries(call: Callable[[], T], forget_token: Callable[[], None] = lambda: None) -> T:
    """Wait as long as a busy service asks, within bounds, and answer one 401 with a new token."""
    attempt, waited, renewed = 0, 0.0, False
    while True:
        attempt += 1
        try:
            return call()
        except Refused as refusal:
            if refusal.status == 401 and not renewed:
                renewed = True
                forget_token()
                continue
            wait = seconds_to_wait(refusal.retry_after, default=2 ** (attempt - 1))
            waited += wait
            if refusal.status not in _BUSY or attempt >= _ATTEMPTS or waited > _LONGEST_WAIT:
                raise
            time.sleep(wait)


def seconds_to_wait(retry_after: str | None, default: float) -> float:
    return float(retry_after) if retry_after and retry_after.strip().isdecimal() else default
