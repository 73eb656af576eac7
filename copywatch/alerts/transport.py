"""One attempt to post a message. A webhook's URL is its secret, so nothing here repeats it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from copywatch.azure.calls import seconds_to_wait
from copywatch.base.deadlines import NoAnswer, within

_CONNECT_SECONDS = 5
ANSWER_SECONDS = 15

_posting = ContextVar("posting", default=False)


@dataclass(frozen=True)
class Refusal:
    """Why a message may not have arrived."""

    error: str
    retry_after: timedelta = timedelta()
    status: int | None = None  # Of the HTTP answer, if one came.


_TOO_SLOW = Refusal("The webhook did not answer in time.")


class Sender(Protocol):
    def __call__(self, url: str, body: bytes, /) -> Refusal | None:
        """Try once. None means accepted."""


def post(url: str, body: bytes, answer_seconds: float = ANSWER_SECONDS) -> Refusal | None:
    try:
        return within(answer_seconds, lambda: _post(url, body, answer_seconds))
    except NoAnswer:
        return _TOO_SLOW


def _post(url: str, body: bytes, answer_seconds: float) -> Refusal | None:
    import requests

    # The text of these exceptions holds the URL, so only their type is used.
    try:
        with (
            unlogged(),
            requests.post(
                url,
                data=body,
                headers={"Content-Type": "application/json"},
                timeout=(_CONNECT_SECONDS, answer_seconds),
                allow_redirects=False,  # One turns into a GET, whose 200 would pass for success.
                stream=True,
            ) as reply,
        ):
            return _refusal(reply.status_code, reply.headers.get("Retry-After"))
    except requests.Timeout:
        return _TOO_SLOW
    except requests.exceptions.SSLError:
        return Refusal("The TLS connection to the webhook failed. Check its certificate, and any proxy's.")
    except (OSError, ValueError) as error:
        return Refusal(
            f"The webhook cannot be reached ({type(error).__name__}). Check its URL and the network."
        )


@contextmanager
def unlogged() -> Iterator[None]:
    """Clients log URLs and bodies. Silences those imported so far, in this thread alone."""
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_unless_posting)
    token = _posting.set(True)
    try:
        yield
    finally:
        _posting.reset(token)


def _unless_posting(_: logging.LogRecord) -> bool:
    return not _posting.get()


def _refusal(status: int, retry_after: str | None) -> Refusal | None:
    if 200 <= status < 300:
        return None
    error = f"The webhook answered HTTP {status}."
    if 300 <= status < 400:
        error += " Redirects are not followed: put the final URL in `alerts`."
    elif status < 500 and status not in (408, 429):
        error += " Check that its URL is whole and current, and that the workflow is turned on."
    return Refusal(error, timedelta(seconds=seconds_to_wait(retry_after, default=0)), status)
