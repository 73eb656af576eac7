"""Signs in to SQL Server through pyodbc, runs statements, and sorts its errors."""

import math
import re
import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice

import pyodbc  # type: ignore[import-not-found]  # Its stubs lie where mypy does not look.
import stamina

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.azure.calls import access_token
from copywatch.azure.entra import SQL_SCOPE
from copywatch.base.redaction import holds_secret, redact
from copywatch.config.connections import SqlServerConnection
from copywatch.engines import failures
from copywatch.engines.sqlserver.dialect import UTF8_COLLATION

_ACCESS_TOKEN_ATTRIBUTE = 1256
_LOGIN_SECONDS = 30

# SQL Server's own error numbers.
_WAKING_OR_BUSY = {40197, 40501, 40613, 49918, 49919, 49920}
_SESSION_ENDED = {596, 6005, 40197, 40613}
_GAVE_WAY = {1205, 1222}  # A deadlock's victim, and the lock timeout.
_DENIED = {229, 230, 262, 297, 300, 916}
_BAD_VALUE = {220, 232, 235, 241, 242, 244, 245, 248, 293, 295, 8114, 8115, 8169, 9813}
_UNKNOWN_NAME = {195, 207, 208, 209, 4104}
_UNKNOWN_COLLATION = 448
# A view or synonym that reaches another database or a linked server, and a memory-optimized table.
_NO_SNAPSHOT = {3952, 7420, 41332}


class OdbcSession:
    """Statements carry no parameters, so a `?` in a name is never taken for one."""

    def __init__(self, name: str, db: pyodbc.Connection, secrets: Sequence[str]) -> None:
        self._name = name
        self._db = db
        self._secrets = secrets
        self._left_snapshot = False

    def fetch(self, sql: str) -> list[Row]:
        return list(self.stream(sql))

    def stream(self, sql: str) -> Iterator[Row]:
        with self._guarded(sql):
            if self._left_snapshot:
                self._isolate("SNAPSHOT")
            with closing(self._rows(sql)) as rows:
                try:
                    first = list(islice(rows, 1))
                except pyodbc.Error as error:
                    if not _numbers(error) & _NO_SNAPSHOT:
                        raise
                    self._isolate("READ COMMITTED")
                    yield from self._rows(sql)
                else:
                    yield from chain(first, rows)

    def close(self) -> None:
        with suppress(pyodbc.Error):
            self._db.close()

    def _rows(self, sql: str) -> Generator[Row, None, None]:
        with closing(self._db.cursor()) as cursor:
            cursor.execute(sql)
            while cursor.description and (rows := cursor.fetchmany(5_000)):
                yield from map(tuple, rows)

    def _isolate(self, level: str) -> None:
        with closing(self._db.cursor()) as cursor:
            cursor.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
        self._left_snapshot = level != "SNAPSHOT"

    @contextmanager
    def _guarded(self, sql: str) -> Iterator[None]:
        try:
            yield
        except pyodbc.Error as error:
            raise self._explained(error, sql) from None
        except UnicodeError as error:
            raise failures.bad_value(type(error).__name__) from None

    def _explained(self, error: pyodbc.Error, sql: str) -> Unreadable:
        state, numbers, message = str(error.args[0]), _numbers(error), _message(error, self._secrets)
        if state.startswith("22") or numbers & _BAD_VALUE:
            return failures.bad_value(f"SQLSTATE {state}")
        if state.startswith("08") or state in ("HYT01", "IMC01", "IMC06") or numbers & _SESSION_ENDED:
            return failures.unreachable(self._name, message)
        if state in ("HYT00", "HY008") or numbers & _GAVE_WAY:
            return failures.timed_out(self._name, message)
        if numbers & _DENIED:
            return failures.denied(message)
        if _UNKNOWN_COLLATION in numbers and UTF8_COLLATION in message:
            return Unreadable(
                "Comparing text needs UTF-8, which SQL Server has from version 2019.",
                "Name a `key` of integers, GUIDs or times and compare no text values, or set `key: none`.",
            )
        code = f"error {min(numbers)}" if numbers else f"SQLSTATE {state}"
        if numbers & _UNKNOWN_NAME:
            return failures.unknown_name(code, message, sql)
        return failures.rejected(code, message)


def sign_in(name: str, config: SqlServerConnection) -> OdbcSession:
    secrets = [config.connection_string.get_secret_value()] if config.connection_string else []
    address = _address(name, config)
    attributes = {} if config.connection_string else _token_attribute(name)
    try:
        # A paused serverless database refuses logins for the minute that it takes to wake.
        for attempt in stamina.retry_context(_passes, attempts=None, timeout=90, wait_initial=2, wait_max=15):
            with attempt:
                db = pyodbc.connect(address, autocommit=True, timeout=_LOGIN_SECONDS, attrs_before=attributes)
        db.timeout = math.ceil(config.timeout.total_seconds())
    except pyodbc.Error as error:
        message = _message(error, secrets)
        if error.args[0] in ("IM002", "IM003") or "Can't open lib" in message:
            raise Unreadable(
                "The ODBC driver cannot be loaded.",
                "Install Microsoft's ODBC Driver 18 for SQL Server, or name another in `driver`. "
                f"Installed here: {', '.join(pyodbc.drivers()) or 'none'}.",
                connection=name,
                detail=message,
            ) from None
        raise failures.unreachable(name, message) from None
    return OdbcSession(name, db, secrets)


def _address(name: str, config: SqlServerConnection) -> str:
    driver = f"Driver={_escaped(config.driver)}"
    if not config.connection_string:
        place = f"Server={_escaped(str(config.server))};Database={_escaped(str(config.database))}"
        return f"{driver};{place};Encrypt=yes;APP=copywatch"
    given = config.connection_string.get_secret_value().strip()
    pairs = re.findall(r"([^;=]+)=\s*(\{(?:[^}]|\}\})*\}|[^;]*)", given)
    settings = {word.strip().lower(): value for word, value in pairs}
    keywords = settings.keys()
    # Without its semicolon a password is part of the setting before it, which errors quote.
    astray = any(holds_secret(value) for word, value in settings.items() if word not in ("pwd", "password"))
    # ODBC skips words that it does not know, and would then read the login's default database.
    if (
        astray
        or not keywords
        or keywords & {"data source", "initial catalog", "user id"}
        or "://" in pairs[0][0]
    ):
        raise Unreadable(
            "Its `connection_string` is not written for ODBC.",
            "Write Server=…;Database=…;Uid=…;Pwd={…}. The Azure portal shows it on the ODBC tab.",
            connection=name,
        )
    return given if keywords & {"driver", "dsn"} else f"{driver};{given}"


def _escaped(value: str) -> str:
    return "{" + value.replace("}", "}}") + "}"


def _token_attribute(name: str) -> dict[int, bytes]:
    try:
        token = access_token(SQL_SCOPE).encode("utf-16-le")
    except Unreadable as failure:
        raise Unreadable(failure.cause, failure.advice, connection=name) from None
    return {_ACCESS_TOKEN_ATTRIBUTE: struct.pack("<I", len(token)) + token}


def _passes(error: BaseException) -> bool:
    return isinstance(error, pyodbc.Error) and bool(_numbers(error) & _WAKING_OR_BUSY)


def _numbers(error: pyodbc.Error) -> set[int]:
    """pyodbc has no field for these: it ends each message with its number in brackets."""
    return set(map(int, re.findall(r" \((\d+)\)(?= \(SQL|; \[|$)", str(error.args[-1]))))


def _message(error: pyodbc.Error, secrets: Sequence[str]) -> str:
    noise = r"\[(?:\w{5}|Microsoft|unixODBC|Driver Manager|[^\]]*SQL Server)\] ?(?=\[|\w)| \(SQL\w+\)"
    return redact(re.sub(noise, "", redact(error.args[-1], secrets)))
