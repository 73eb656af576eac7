"""What calls to Fabric, Kusto and Log Analytics share: a token, and bounded patience with refusals."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from checks.findings import Unreadable
from copywatch.azure import credentials
from copywatch.base.deadlines import NoAnswer, within
from copywatch.base.redaction import redact

_ATTEMPTS = 4
_LONGEST_WAIT = 90  # Seconds for one call in all. Past that, the next poll is the better retry.
_BUSY = (429, 500, 502, 503, 504)
# A token may be handed out in its last five minutes, and `az login` takes a second for each.
_TOKEN_SECONDS = 120
_SIGN_IN_SECONDS = 60

T = TypeVar("T")

_tokens: dict[str, tuple[str, float]] = {}  # By scope, each with the time until which it is used.
logging.getLogger("stamina").addHandler(logging.NullHandler())  # Or each retry prints a line to stderr.


class Refused(Unreadable):
    """The service answered with an error status."""

    def __init__(self, cause: str, advice: str, status: int, retry_after: str | None = None) -> None:
        if status in _BUSY:
            advice = "The service is busy or throttling this identity. If it lasts, poll less often."
        super().__init__(redact(cause), advice)
        self.status = status
        self.retry_after = retry_after


def access_token(scope: str, *, renew: bool = False) -> str:
    token, until = _tokens.get(scope, ("", 0.0))
    if renew or time.monotonic() >= until:
        try:
            token = within(_SIGN_IN_SECONDS, lambda: credentials.credential().get_token(scope).token)
        except Exception as error:  # Each credential in the chain has its own errors.
            raise Unreadable(
                f"No Entra token could be had: {redact(error)}",
                "Sign in with `az login`. In Azure, set AZURE_CLIENT_ID to the app's managed identity.",
            ) from error
        _tokens[scope] = token, time.monotonic() + _TOKEN_SECONDS
    return token


def forget_tokens() -> None:
    _tokens.clear()


def bearer(token: str) -> Callable[[Any], Any]:
    """For `auth` in requests, which would let ~/.netrc replace a plain header."""

    def authorize(request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return authorize


def with_token(scope: str, call: Callable[[str], T], seconds: float) -> T:
    """Wait as long as a busy service asks, within bounds, and answer one 401 with a new token.

    Each attempt has `seconds` for the whole of its answer.
    """
    import stamina

    waits: list[float] = []
    renewed = False

    def wait(error: BaseException) -> float | bool:
        if not isinstance(error, Refused) or error.status not in _BUSY:
            return False
        waits.append(seconds_to_wait(error.retry_after, default=2 ** len(waits)))
        return sum(waits) <= _LONGEST_WAIT and waits[-1]

    def bounded(token: str) -> T:
        try:
            return within(seconds, lambda: call(token))
        except NoAnswer as silence:
            raise Unreadable(str(silence), "Check the network, any proxy, and the `endpoint`.") from None

    # stamina's own timeout would count the time that a slow query takes, too.
    @stamina.retry(on=wait, attempts=_ATTEMPTS, timeout=None)
    def attempt() -> T:
        nonlocal renewed
        try:
            return bounded(access_token(scope))
        except Refused as refusal:
            if refusal.status != 401 or renewed:
                raise
        renewed = True
        return bounded(access_token(scope, renew=True))

    return attempt()


def seconds_to_wait(retry_after: str | None, default: float) -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return float(Retry().parse_retry_after(retry_after or ""))
    except (InvalidHeader, OverflowError, ValueError):
        return float(default)
