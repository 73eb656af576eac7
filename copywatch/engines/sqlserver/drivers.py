"""The two drivers: pyodbc where its ODBC driver is installed, and otherwise the one that pip brings."""

import ctypes
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from copywatch.config.logins import braced
from copywatch.engines.sqlserver.address import Address


class Fault(NamedTuple):
    state: str  # SQLSTATE
    numbers: frozenset[int]  # SQL Server's own.
    message: str


class Driver(ABC):
    """Making one loads its native library, or raises `ImportError`."""

    name: str
    error: type[Exception]

    @abstractmethod
    def connect(self, address: Address, seconds: int, attributes: dict[int, bytes]) -> Any:
        """A DB-API connection, with a `timeout` for statements."""

    @abstractmethod
    def fault(self, error: Exception) -> Fault: ...


class Pyodbc(Driver):
    def __init__(self, odbc_driver: str | None) -> None:
        """None leaves the choice to a DSN."""
        import pyodbc  # type: ignore[import-not-found]  # Its stubs lie where mypy does not look.

        self._module, self.error = pyodbc, pyodbc.Error
        self.name = f"pyodbc {pyodbc.version} with {odbc_driver or 'a DSN'}"
        try:
            if odbc_driver:  # With no server and a bad setting, a driver that loads refuses at once.
                pyodbc.connect(f"Driver={braced(odbc_driver)};Encrypt=neither").close()
        except pyodbc.Error as error:
            if error.args[0] in ("IM002", "IM003", "IM004") or "Can't open lib" in error.args[-1]:
                raise ImportError(f"{odbc_driver} is not installed") from None

    def connect(self, address: Address, seconds: int, attributes: dict[int, bytes]) -> Any:
        return self._module.connect(
            address.for_pyodbc(), autocommit=True, timeout=seconds, attrs_before=attributes
        )

    def fault(self, error: Exception) -> Fault:
        # pyodbc has no field for the numbers: it ends each message with its own, in brackets.
        message = str(error.args[-1])
        numbers = re.findall(r" \((\d+)\)(?= \(SQL|; \[|$)", message)
        return Fault(str(error.args[0]), frozenset(map(int, numbers)), message)


class MssqlPython(Driver):
    def __init__(self) -> None:
        import mssql_python

        self._module, self.error = mssql_python, mssql_python.Error
        # Its other provider needs libltdl and Kerberos, and ends a result early where it should fail.
        mssql_python.native_provider = "mssql-odbc"  # type: ignore[attr-defined]
        provider = mssql_python.get_native_provider_info()
        self.name = f"mssql-python {mssql_python.__version__} with {provider['id']}"
        try:
            ctypes.CDLL(str(provider["driver_path"]))
        except OSError as error:
            raise ImportError(f"{self.name}: {error}") from None
        # A pooled session would outlive its pass, and keep a serverless database awake.
        mssql_python.pooling(enabled=False)

    def connect(self, address: Address, seconds: int, attributes: dict[int, bytes]) -> Any:
        return self._module.connect(
            address.for_mssql_python(), autocommit=True, timeout=seconds, attrs_before=dict(attributes)
        )

    def fault(self, error: Exception) -> Fault:
        number, state = getattr(error, "native_error", None), getattr(error, "sqlstate", None) or "HY000"
        message = getattr(error, "ddbc_error", None) or str(error)
        if number:
            return Fault(state, frozenset({number}), f"{message} ({number})")
        # It gives a broken connection the general state. No error of the server's lacks a number.
        return Fault("08S01" if state == "HY000" else state, frozenset(), message)


def driver_for(address: Address) -> Driver:
    settings = address.settings
    return _loaded(None if "dsn" in settings and "driver" not in settings else address.driver)


def installed_odbc_drivers() -> list[str]:
    try:
        import pyodbc
    except ImportError:
        return []
    return list(pyodbc.drivers())


@cache
def _loaded(odbc_driver: str | None) -> Driver:
    if odbc_driver is None:
        return Pyodbc(None)
    with suppress(ImportError):
        return Pyodbc(odbc_driver)
    return MssqlPython()
