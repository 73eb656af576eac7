"""What statements have answered about versions of Delta tables, for as long as the process lives."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

from checks.tables import Row

_MOST_ROWS = 100_000  # About 30 MB.
_ROWS_A_KEY = 10  # A statement's text weighs about as much.


class Answers:
    """Forgets the least recently used first."""

    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, list[Row]] = OrderedDict()
        self._rows = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> list[Row] | None:
        with self._lock:
            if key not in self._known:
                return None
            self._known.move_to_end(key)
            return list(self._known[key])

    def put(self, key: Hashable, rows: list[Row]) -> None:
        with self._lock:
            if key in self._known:
                self._rows -= len(self._known.pop(key)) + _ROWS_A_KEY
            self._known[key] = list(rows)
            self._rows += len(rows) + _ROWS_A_KEY
            while self._rows > _MOST_ROWS:
                self._rows -= len(self._known.popitem(last=False)[1]) + _ROWS_A_KEY


ANSWERS = Answers()
