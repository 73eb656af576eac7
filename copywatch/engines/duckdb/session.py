"""Runs statements in DuckDB, within a time and memory limit."""

import copy
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property

import duckdb

from checks.columns import Column
from checks.findings import Unreadable
from checks.tables import Row
from copywatch.azure.credentials import running_in_azure
from copywatch.base.redaction import redact
from copywatch.engines import failures
from copywatch.engines.duckdb.traits import TRAITS
from copywatch.engines.scratch import Scratch

# An instance has 0.8 GB of disk, for two checks of two sides each.
_SPILL_IN_AZURE = "180MB"


class DuckDbSession:
    def __init__(self, connection: str, timeout: timedelta, **settings: str) -> None:
        self._connection = connection
        self._timeout = timeout
        # The app's own folder is read-only in Azure.
        self._spill = Scratch()
        spill = {"max_temp_directory_size": _SPILL_IN_AZURE} if running_in_azure() else {}
        self._settings = {"TimeZone": "UTC", "memory_limit": "200MB"} | spill | settings
        starter = ThreadPoolExecutor(1)  # Meanwhile the caller can open its tables, or fetch its rows.
        self._started = starter.submit(self._start)
        starter.shutdown(wait=False)

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        return self._started.result()

    def _start(self) -> duckdb.DuckDBPyConnection:
        db = duckdb.connect(
            config={
                "temp_directory": str(self._spill.path),
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        return db.execute(f"{_set(self._settings)}; SET enable_progress_bar = false")

    def fits_in(self, most_bytes: int, sql: str) -> bool:
        """Runs the statement with this much memory and no disk. False where that is too little."""
        try:
            # To keep rows in order across threads costs more than the threads gain.
            self.fetch(
                _set({"threads": "1", "max_temp_directory_size": "0B", "memory_limit": f"{most_bytes}B"})
            )
            self.fetch(sql)
        except failures.TooLarge:
            return False
        finally:
            self.fetch(_set({"memory_limit": self._settings["memory_limit"]}))  # The others need some.
            self.fetch(f"RESET threads; RESET max_temp_directory_size; {_set(self._settings)}")
        return True

    def fetch(self, sql: str) -> list[Row]:
        with self.guarded(sql):
            return self.db.execute(sql).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        with self.guarded(sql):
            result = self.db.execute(sql)
            try:
                while rows := result.fetchmany(5_000):
                    yield from rows
            except GeneratorExit:
                # An unfinished result blocks the connection, unless that is closed already.
                with suppress(duckdb.ConnectionException):
                    result.abort()
                raise

    def stream_aside(self, sql: str) -> Iterator[Row]:
        """Other statements may run meanwhile."""
        aside = copy.copy(self)
        with self.db.cursor() as aside.db:
            aside.db.execute("SET enable_progress_bar = false")
            yield from aside.stream(sql)

    def describe(self, relation: str) -> list[Column]:
        described = self.fetch(f"DESCRIBE SELECT * FROM {relation}")
        return [Column(name, TRAITS.parse_type(kind), null == "YES") for name, kind, null, *_ in described]

    def close(self) -> None:
        self.db.close()
        self._spill.remove()

    @contextmanager
    def guarded(self, sql: str = "") -> Iterator[None]:
        alarm = threading.Timer(self._timeout.total_seconds(), self.db.interrupt)
        alarm.daemon = True
        alarm.start()
        try:
            yield
        except duckdb.Error as error:
            raise self._explained(error, sql) from None
        finally:
            alarm.cancel()

    def _explained(self, error: duckdb.Error, sql: str) -> Unreadable:
        if isinstance(error, duckdb.InterruptException):
            return failures.timed_out(self._connection)
        if isinstance(error, duckdb.OutOfMemoryException):
            return failures.TooLarge(
                "The comparison needs more memory and temporary disk than it may use.",
                "Narrow it with `window`, or run `copywatch check` on a machine with more free disk.",
            )
        if isinstance(error, duckdb.DataError):
            return failures.bad_value(type(error).__name__)
        # The lines after the first quote the statement, and with it keys.
        message = redact(str(error).partition("\n")[0])
        if in_delta := re.search(r"stream.* registered as .*?failed: (.*)", message):
            return failures.broken_delta(in_delta[1])
        if isinstance(error, duckdb.BinderException | duckdb.CatalogException):
            return failures.unknown_name(type(error).__name__, message, sql)
        return failures.rejected(type(error).__name__, message)


def _set(settings: dict[str, str]) -> str:
    return "; ".join(f"SET GLOBAL {name} = '{value}'" for name, value in settings.items())
