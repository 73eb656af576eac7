"""A read-only session under a timeout, through PyMySQL."""

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.base.deadlines import NoAnswer, within
from copywatch.base.redaction import redact
from copywatch.config.connections import MySqlConnection
from copywatch.engines import failures
from copywatch.engines.mysql.url import parsed

_SIGN_IN_SECONDS = 15
_SETTINGS = {
    "time_zone": "'+00:00'",
    "lock_wait_timeout": 30,
    # A server's own default would cut results short.
    "sql_select_limit": 2**64 - 1,
    "sql_big_selects": 1,
    "sql_auto_is_null": 0,
    # Enough for the finest buckets, so that the aggregate never spills to disk.
    "tmp_table_size": 2**26,
    "max_heap_table_size": 2**26,
}
# The job's own SQL was written for these. Ours reads the same with them and without.
_SYNTAX_MODES = {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT", "IGNORE_SPACE"}

# By error number.
_STOPPED = {1028, 1205, 1317, 1969, 3024}
_DENIED = {1044, 1142, 1143, 1227, 1370}
_BAD_VALUE = {1292, 1300, 1366, 1690, 3854}
_UNKNOWN_NAME = {1049, 1052, 1054, 1146, 1305}
_FAULTS = {
    1064: "The query has a syntax error",
    1060: "The query gives two columns the same name",
    1114: "The server ran out of memory or disk",
    1356: "A view names something that is gone, or that its definer may not read",
    1792: "The query tried to write in a read-only session",
}
_WHY_UNREACHABLE = {
    **dict.fromkeys((1045, 1130, 1698, 1820, 1862, 3118, 4151), "The sign-in was refused."),
    **dict.fromkeys((1040, 1203, 1226), "The server has no connection to spare."),
    1044: "The database does not exist, or this login has no rights in it.",
    1049: "The database does not exist.",
    3159: "The server requires TLS.",
}


def _number(text: str) -> int | Decimal:
    """A sum of integers comes as a decimal."""
    return Decimal(text) if "." in text else int(text)


class MySqlSession:
    def __init__(self, name: str, config: MySqlConnection) -> None:
        self._name, self._timeout = name, config.timeout
        self.address = parsed(name, config.url.get_secret_value())
        self._db: pymysql.Connection[Any] | None = None
        self._connect()

    def fetch(self, sql: str) -> list[Row]:
        with self._guarded(sql) as db, db.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def stream(self, sql: str) -> Generator[Row, None, None]:
        with self._guarded(sql) as db:
            cursor: Any = db.cursor(SSCursor)
            cursor.execute(sql)
            try:
                yield from iter(cursor.fetchone, None)
            except BaseException:
                # The driver would read every row that is left. Hanging up stops the server too.
                cursor._result.unbuffered_active = False
                self.close()
                raise

    def result_fields(self, sql: str) -> list[Any]:
        """A cursor's description leaves out signs and character sets."""
        with self._guarded(sql) as db, db.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor._result.fields)

    def close(self) -> None:
        db, self._db = self._db, None
        if db:
            with suppress(pymysql.Error):
                db.close()

    def _connect(self) -> "pymysql.Connection[Any]":
        try:
            self._db = within(_SIGN_IN_SECONDS, self._sign_in)
        except NoAnswer:
            raise failures.unreachable(self._name, "The sign-in timed out.") from None
        except pymysql.Error as error:
            raise self._unreachable(error) from None
        except OSError as error:
            advice = "Check ssl-ca, ssl-cert and ssl-key in `url`."
            cause = "A TLS certificate or key cannot be read."
            raise Unreadable(cause, advice, connection=self._name, detail=redact(error)) from None
        return self._db

    def _sign_in(self) -> "pymysql.Connection[Any]":
        address, seconds = self.address, self._timeout.total_seconds()
        db = pymysql.connect(
            host=address.host,
            port=address.port,
            user=address.user,
            password=address.password.encode(),  # The driver would take text for Latin-1.
            database=address.database or None,
            autocommit=True,
            program_name="copywatch",
            conv=conversions | {FIELD_TYPE.NEWDECIMAL: _number},
            # These free a call that has been given up on.
            read_timeout=seconds * 1.02 + 5,
            write_timeout=seconds * 1.02 + 5,
            **address.tls(),
        )
        with db.cursor() as cursor:
            cursor.execute("SELECT VERSION(), @@sql_mode")
            [(self.version, modes)] = cursor.fetchall()
            self.is_mariadb = "mariadb" in self.version.lower()
            self.modes = _SYNTAX_MODES & set(modes.split(","))
            settings = _SETTINGS | {
                "sql_mode": f"'{','.join(self.modes)}'",
                "net_write_timeout": max(
                    60, math.ceil(seconds)
                ),  # A stream waits while the other side is read.
                **(
                    {"max_statement_time": seconds}
                    if self.is_mariadb
                    else {"max_execution_time": math.ceil(seconds * 1000)}
                ),
            }
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute(f"SET {', '.join(f'{key} = {to}' for key, to in settings.items())}, @cw_again = 0")
        return db

    @contextmanager
    def _guarded(self, sql: str) -> "Iterator[pymysql.Connection[Any]]":
        db = self._db or self._connect()
        try:
            yield db
        except UnicodeError as error:
            self.close()
            raise failures.bad_value(type(error).__name__) from None
        except pymysql.Error as error:
            number, message = self._parts(error)
            code = f"error {number}"
            if number in _STOPPED:
                raise failures.timed_out(self._name, message) from None
            if (
                isinstance(error, pymysql.InterfaceError)
                or number in range(2000, 3000)
                or number in (1053, 1927, 4031)
            ):
                raise self._unreachable(error) from None
            if number in _DENIED:
                raise failures.denied(message) from None
            if number in _BAD_VALUE:
                raise failures.bad_value(code) from None
            if number in _UNKNOWN_NAME:
                raise failures.unknown_name(code, message, sql) from None
            raise failures.rejected(code, message, _FAULTS.get(number, "")) from None

    def _unreachable(self, error: pymysql.Error) -> Unreadable:
        number, message = self._parts(error)
        return failures.unreachable(
            self._name, f"Error {number}: {message}", _WHY_UNREACHABLE.get(number, "")
        )

    def _parts(self, error: pymysql.Error) -> tuple[int, str]:
        number, message = error.args if len(error.args) == 2 else (0, error)
        return number, redact(message, [self.address.password])
