"""A connection's settings, as the ODBC connection string that each driver takes."""

import re
from dataclasses import dataclass

from checks.findings import Unreadable
from copywatch.base.redaction import holds_secret
from copywatch.config.connections import SqlServerConnection
from copywatch.config.logins import braced

# ODBC skips a keyword that it does not know. mssql-python refuses it, so it gets only these.
_PORTABLE = re.compile(
    "server|addr(ess)?|database|uid|pwd|authentication|trusted_connection|serverspn|encrypt|packetsize"
    "|(trust)?servercertificate|hostnameincertificate|applicationintent|multisubnetfailover"
    "|connectretry(count|interval)|keepalive(interval)?|ipaddresspreference"
)
_ENCRYPTS_ON_REQUEST = re.compile(r"(?i)ODBC Driver 1[137] for SQL Server")


@dataclass(frozen=True, repr=False)
class Address:
    text: str
    default_driver: str

    @classmethod
    def of(cls, config: SqlServerConnection) -> "Address":
        if config.connection_string:
            text = config.connection_string.get_secret_value().strip()
        else:
            place = f"Server={braced(str(config.server))};Database={braced(str(config.database))}"
            text = f"{place};Encrypt=yes;APP=copywatch"
        return cls("TrustServerCertificate=yes;" * config.trust_server_certificate + text, config.driver)

    @property
    def settings(self) -> dict[str, str]:
        """Pair by pair, so that nothing inside braces is taken for a setting. The first of a name wins."""
        pairs = re.findall(r"([^;=]+)=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))", self.text)
        return {
            word.strip().lower(): inner.replace("}}", "}") or bare.strip()
            for word, inner, bare in pairs[::-1]
        }

    @property
    def driver(self) -> str:
        return self.settings.get("driver", self.default_driver)

    @property
    def host(self) -> str:
        return re.split(r"[,\\]", self.settings.get("server", "").lower().removeprefix("tcp:"))[0]

    @property
    def secrets(self) -> list[str]:
        password = self.settings.get("pwd")
        return [self.text, password] if password else [self.text]

    def check(self, connection: str) -> None:
        settings = self.settings
        # Without its semicolon a password is part of the setting before it, which errors quote.
        astray = any(
            holds_secret(value) for word, value in settings.items() if word not in ("pwd", "password")
        )
        # ODBC would skip ADO.NET's words, and then read the login's default database.
        foreign = any(
            word in ("data source", "initial catalog", "user id") or "://" in word for word in settings
        )
        if astray or foreign or not settings.keys() - {"trustservercertificate"}:
            raise Unreadable(
                "Its `connection_string` is not written for ODBC.",
                "Write Server=…;Database=…;Uid=…;Pwd={…}. The Azure portal shows it on the ODBC tab.",
                connection=connection,
            )

    def for_pyodbc(self) -> str:
        is_named = self.settings.keys() & {"driver", "dsn"}
        return self.text if is_named else f"Driver={braced(self.driver)};{self.text}"

    def for_mssql_python(self) -> str:
        settings = self.settings
        if "port" in settings and "," not in settings.get("server", ","):  # As FreeTDS spells it.
            settings["server"] += f",{settings['port']}"
        settings.setdefault("connectretrycount", "0")  # It would wait 10 s even on a wrong database name.
        if _ENCRYPTS_ON_REQUEST.fullmatch(self.driver):
            settings.setdefault("encrypt", "no")
        return ";".join(
            f"{word}={braced(value)}" for word, value in settings.items() if _PORTABLE.fullmatch(word)
        )
