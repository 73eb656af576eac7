"""Ends the wait for a call, whatever the other end does.

A socket's timeout starts anew with each byte, and a driver's own relies on the server. Python cannot stop a
thread, so the call runs in a daemon thread, which can be left behind.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_idle: list[_Inbox] = []  # Threads that await a call. To start one costs as much as a small query.
left_behind: set[Future[Any]] = set()  # Calls that were given up on and have not ended.


class NoAnswer(TimeoutError):
    def __init__(self, seconds: float, call: Future[Any]) -> None:
        super().__init__(f"No answer came in {seconds:.0f} s.")
        self.call = call  # It may still end.


def within(seconds: float, call: Callable[[], T]) -> T:
    outcome: Future[T] = Future()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put((partial(copy_context().run, call), outcome))
    try:
        outcome.exception(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        left_behind.add(outcome)
        outcome.add_done_callback(left_behind.discard)
        raise NoAnswer(seconds, outcome) from None
    return outcome.result()


class Alarm:
    """For calls that `ring` is sure to end. They run in the caller's thread, which spares two hand-overs."""

    def __init__(self, seconds: float, ring: Callable[[], None]) -> None:
        self.has_rung = False
        self._seconds, self._ring = seconds, ring
        self._deadline: float | None = None
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def over(self, call: Callable[[], T]) -> T:
        """One call at a time."""
        self._deadline = monotonic() + self._seconds
        try:
            return call()
        finally:
            self._deadline = None

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        # A call that begins during a sleep is not due before that ends, so nothing has to wake this thread.
        left = self._seconds
        while left > 0:
            if self._stopped.wait(min(left, threading.TIMEOUT_MAX)):
                return
            deadline = self._deadline
            left = self._seconds if deadline is None else deadline - monotonic()
        self.has_rung = True
        self._ring()


def _serve(inbox: _Inbox) -> None:
    while True:
        _answer(*inbox.get())
        _idle.append(inbox)


def _answer(call: Callable[[], T], outcome: Future[T]) -> None:
    try:
        outcome.set_result(call())
    except BaseException as error:
        outcome.set_exception(error)
