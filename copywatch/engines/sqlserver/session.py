"""Signs in to SQL Server, and runs statements."""

import math
import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any

import stamina

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.azure.calls import access_token
from copywatch.azure.entra import SQL_SCOPE
from copywatch.config.connections import SqlServerConnection
from copywatch.engines import failures
from copywatch.engines.sqlserver import errors
from copywatch.engines.sqlserver.address import Address
from copywatch.engines.sqlserver.drivers import Driver, driver_for

_ACCESS_TOKEN_ATTRIBUTE = 1256
_LOGIN_SECONDS = 30


class SqlServerSession:
    """Statements carry no parameters, so a `?` in a name is never taken for one."""

    def __init__(self, name: str, driver: Driver, db: Any, secrets: Sequence[str]) -> None:
        self._name = name
        self._driver = driver
        self._db = db
        self._secrets = secrets
        self._left_snapshot = False

    def fetch(self, sql: str) -> list[Row]:
        return list(self.stream(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        try:
            if self._left_snapshot:
                self._isolate("SNAPSHOT")
            first, rest = self._begun(sql)
            with closing(rest):
                yield from first
                yield from rest
        except self._driver.error as error:
            fault = errors.without_secrets(self._driver.fault(error), self._secrets)
            raise errors.statement_failure(self._name, fault, sql) from None
        except UnicodeError as error:
            raise failures.bad_value(type(error).__name__) from None

    def close(self) -> None:
        with suppress(self._driver.error):
            self._db.close()

    def _begun(self, sql: str, tries: int = 3) -> tuple[list[Row], Generator[Row, None, None]]:
        """Until its first row is handed on, a statement can be tried again."""
        rows = self._rows(sql)
        try:
            return list(islice(rows, 1)), rows
        except self._driver.error as error:
            numbers = self._driver.fault(error).numbers
            if tries == 1 or not numbers & (errors.NO_SNAPSHOT | errors.CHANGED_MEANWHILE):
                raise
        if numbers & errors.NO_SNAPSHOT:
            self._isolate("READ COMMITTED")
        return self._begun(sql, tries - 1)

    def _rows(self, sql: str) -> Generator[Row, None, None]:
        cursor = self._db.cursor()
        try:
            cursor.execute(sql)
            # A count or a message can come before the rows, and an error after them.
            while True:
                while cursor.description and (rows := cursor.fetchmany(5_000)):
                    yield from map(tuple, rows)
                if not cursor.nextset():
                    return
        finally:
            with suppress(self._driver.error):  # On a broken connection, it would hide the first error.
                cursor.close()

    def _isolate(self, level: str) -> None:
        list(self._rows(f"SET TRANSACTION ISOLATION LEVEL {level}"))
        self._left_snapshot = level != "SNAPSHOT"


def sign_in(name: str, config: SqlServerConnection) -> SqlServerSession:
    address = Address.of(config)
    address.check(name)
    driver, timeouts = driver_for(address), count()
    secrets = address.secrets if config.connection_string else []
    attributes = {} if config.connection_string else _token_attribute(name)

    def passes(error: BaseException) -> bool:
        if not isinstance(error, driver.error):
            return False
        fault = driver.fault(error)
        # A server that is down times out too, so that gets one more try only.
        return (
            next(timeouts) == 0
            if errors.is_login_timeout(fault)
            else bool(fault.numbers & errors.WAKING_OR_BUSY)
        )

    try:
        # A paused serverless database refuses logins for the minute that it takes to wake.
        for attempt in stamina.retry_context(passes, attempts=None, timeout=90, wait_initial=2, wait_max=15):
            with attempt:
                db = driver.connect(address, _LOGIN_SECONDS, attributes)
        db.timeout = math.ceil(config.timeout.total_seconds())
    except driver.error as error:
        raise errors.login_failure(name, errors.without_secrets(driver.fault(error), secrets)) from None
    return SqlServerSession(name, driver, db, secrets)


def _token_attribute(name: str) -> dict[int, bytes]:
    try:
        token = access_token(SQL_SCOPE).encode("utf-16-le")
    except Unreadable as failure:
        raise Unreadable(failure.cause, failure.advice, connection=name) from None
    return {_ACCESS_TOKEN_ATTRIBUTE: struct.pack("<I", len(token)) + token}
