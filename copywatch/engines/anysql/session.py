"""One read-only connection through SQLAlchemy, with every statement held to the timeout."""

import logging
import re
import sqlite3
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import sqlalchemy as sa
from sqlalchemy import event

from checks.findings import Unreadable
from checks.tables import Row
from copywatch.base.redaction import redact
from copywatch.config.connections import SqlConnection
from copywatch.engines import failures
from copywatch.engines.anysql.vendors import backend_of, vendor_of
from copywatch.engines.streamed.feed import in_batches

_Batches = Generator[Sequence[Row], None, None]

_SIGN_IN_SECONDS = 30
_CHUNK = 128  # Rows, however wide.
_TIMED_OUT = (
    r"statement timeout|max_statement_time|execution time exceeded|lock wait|is locked|reached its statement"
)
_DENIED = r"permission denied|command denied|insufficient privilege|ora-01031|sql0551n"
_UNKNOWN = r"no such (column|function)|unknown column|does not exist|invalid identifier"

# Its reports of a failed rollback quote the driver, and its warnings about odd types are no news to a user.
logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=sa.exc.SAWarning)


class SqlSession:
    def __init__(self, name: str, config: SqlConnection) -> None:
        self._name, self._seconds = name, config.timeout.total_seconds()
        typed = config.url.get_secret_value().strip()
        self.backend, self.vendor, self._secrets = backend_of(typed), vendor_of(typed), [typed]
        self._late = threading.Event()
        url = self._parsed(typed)
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool, **self._options(url, config))
            event.listen(engine, "connect", self._prepare)
            self.connection = engine.connect()
        except Unreadable:
            raise
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise self._no_driver(url, error) from None
        except Exception as error:  # Drivers share no class of error before they are connected.
            message = self._message(error)
            cause = "The sign-in was refused." if re.search("(?i)access denied|ora-01017", message) else ""
            raise failures.unreachable(name, message, cause) from None
        self.dialect = engine.dialect

    @contextmanager
    def reading(self, sql: object = "") -> Iterator[sa.Connection]:
        """A transaction of its own, so that it sees the present. It is always rolled back."""
        self._late.clear()
        alarm = threading.Timer(self._seconds, self.cancel)
        alarm.daemon = True
        try:
            self._driver = self.connection.connection.driver_connection
            alarm.start()
            if self.vendor.read_only:
                self.connection.exec_driver_sql(self.vendor.read_only)
            yield self.connection
        except Unreadable:
            raise
        except Exception as error:  # Rows are fetched from the bare cursor, whose errors are the driver's.
            raise self._explained(error, str(sql)) from None
        finally:
            alarm.cancel()
            try:
                self.connection.rollback()
            except sa.exc.SQLAlchemyError:
                self.connection.invalidate()

    def batches(self, select: sa.Select[Any]) -> _Batches:
        read = self._in_chunks if self._takes_chunks else self._by_cursor
        with self.reading(select) as connection, closing(read(connection, select)) as batches:
            for rows in batches:
                yield rows
                if self._late.is_set():
                    raise failures.timed_out(self._name)

    @cached_property
    def _takes_chunks(self) -> bool:
        """psycopg can, with libpq 17. The server then sends on while rows are read, and stores none."""
        driver = self.dialect.loaded_dbapi
        return self.dialect.driver == "psycopg" and driver.capabilities.has_stream_chunked()

    def _in_chunks(self, connection: sa.Connection, select: sa.Select[Any]) -> _Batches:
        sql = select.compile(connection, compile_kwargs={"render_postcompile": True})
        cursor: Any = connection.connection.cursor()
        with closing(cursor), closing(cursor.stream(str(sql), sql.params, size=_CHUNK)) as rows:
            yield from in_batches(lambda size: list(islice(rows, size)))

    def _by_cursor(self, connection: sa.Connection, select: sa.Select[Any]) -> _Batches:
        options = {"stream_results": True, "max_row_buffer": 1}
        with connection.execute(select, execution_options=options) as result:
            # SQLAlchemy holds the first row. Its wrapping of the others would cost a third of the time.
            cursor, first = result.cursor, result.fetchmany(1)
            if not first:
                return
            yield [tuple(first[0])]

            def fetch(size: int) -> Sequence[Row]:
                cursor.arraysize = size
                return list(cursor.fetchmany(size))

            yield from in_batches(fetch)

    def cancel(self) -> None:
        self._late.set()
        driver = getattr(self, "_driver", None)
        if stop := getattr(driver, "interrupt", None) or getattr(driver, "cancel", None):
            with suppress(Exception):
                stop()

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self.connection.close()

    def _parsed(self, typed: str) -> sa.URL:
        try:
            url = sa.make_url(typed)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        if url is None or "@" in (url.host or ""):  # The rest of a password would be shown as the host.
            advice = (
                "Write it as dialect://user:password@host:port/database, with %40 for an @ in the password."
            )
            raise Unreadable("The `url` is no SQLAlchemy URL.", advice, connection=self._name)
        if password := url.password:
            self._secrets += [password, quote(password, safe=""), quote_plus(password)]
        driver = url.drivername.partition("+")[2] or self.vendor.driver
        return url.set(drivername="+".join(filter(None, (self.backend, driver))))

    def _options(self, url: sa.URL, config: SqlConnection) -> dict[str, Any]:
        if self.backend == "sqlite":
            file = config.beside_config(Path((url.database or "").removeprefix("file:")))
            if not file.is_file():
                cause = f"There is no SQLite file at {file}."
                advice = "sqlite:///a.db lies beside the config, and sqlite:////data/a.db is a full path."
                raise Unreadable(cause, advice, connection=self._name)
            return {"creator": lambda: self._sqlite(file)}
        waits = {
            self.vendor.sign_in_timeout: min(self._seconds, _SIGN_IN_SECONDS),
            self.vendor.statement_timeout: self._seconds,
        }
        arguments = {name: ceil(wait) for name, wait in waits.items() if name and name not in url.query}
        options: dict[str, Any] = {"connect_args": arguments}
        if self.backend == "postgresql":  # JSON is compared as the text that the server gives.
            options["json_deserializer"] = lambda text: text if isinstance(text, str) else text.decode()
        return options

    def _sqlite(self, file: Path) -> sqlite3.Connection:
        address, wait = f"{file.resolve().as_uri()}?mode=ro", min(self._seconds, _SIGN_IN_SECONDS)
        connection = sqlite3.connect(address, timeout=wait, uri=True, check_same_thread=False)
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
        return connection

    def _prepare(self, connection: Any, _: object) -> None:
        cursor = connection.cursor()
        for statement in self.vendor.session:
            cursor.execute(
                statement.format(seconds=ceil(self._seconds), milliseconds=ceil(self._seconds * 1000))
            )
        cursor.close()
        connection.commit()  # A rollback would undo PostgreSQL's settings.

    def _no_driver(self, url: sa.URL, error: Exception) -> Unreadable:
        named = url.drivername.partition("+")[2]
        packages = self.vendor.packages if named in ("", self.vendor.driver) else None
        packages = packages or (getattr(error, "name", None) or "").partition(".")[0] or self.vendor.packages
        advice = f"Run `pip install {packages}`" if packages else "Install its SQLAlchemy dialect"
        advice += " where copywatch is installed. For Azure, add the same to requirements.txt."
        return Unreadable(f"The driver for {url.drivername} is not installed.", advice, connection=self._name)

    def _message(self, error: Exception) -> str:
        """The lines after the first quote the statement, and with it keys."""
        return redact(str(getattr(error, "orig", None) or error).strip().partition("\n")[0], self._secrets)

    def _explained(self, error: Exception, sql: str) -> Unreadable:
        message, cause = self._message(error), getattr(error, "orig", None) or error
        code = type(cause).__name__
        if self._late.is_set() or re.search(_TIMED_OUT, message.lower()):
            return failures.timed_out(self._name)
        if getattr(error, "connection_invalidated", False) or self.dialect.is_disconnect(cause, None, None):  # type: ignore[arg-type]
            return failures.unreachable(self._name, message)
        if (
            any(kind.__name__ in ("DataError", "UnicodeError") for kind in type(cause).__mro__)
            or "decode" in message
        ):
            return failures.bad_value(code)
        if re.search(_DENIED, message.lower()):
            return failures.denied(message)
        if re.search(_UNKNOWN, message.lower()):
            return failures.unknown_name(code, message, sql)
        return failures.rejected(code, message)
