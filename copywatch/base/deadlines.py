"""Ends the wait for a call, whatever the other end does.

A socket's timeout starts anew with each byte, and a driver's own relies on the server. Python cannot stop a
thread, so the call runs in a daemon thread, which can be left behind.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

left_behind: set[Future[Any]] = set()  # Calls that were given up on and have not ended.


class NoAnswer(TimeoutError):
    def __init__(self, seconds: float, call: Future[Any]) -> None:
        super().__init__(f"No answer came in {seconds:.0f} s.")
        self.call = call  # It may still end.


def within(seconds: float, call: Callable[[], T]) -> T:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    if not wait([outcome], min(seconds, threading.TIMEOUT_MAX)).done:
        left_behind.add(outcome)
        outcome.add_done_callback(left_behind.discard)
        raise NoAnswer(seconds, outcome)
    return outcome.result()
