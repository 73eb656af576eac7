"""The `connections` section."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from copywatch.base.redaction import holds_secret
from copywatch.config.logins import in_libpq, in_odbc, in_url
from copywatch.config.onelake import onelake_url
from copywatch.config.values import (
    Duration,
    Hours,
    LocalPath,
    Remote,
    Share,
    Span,
    Timezone,
    beside_config,
    listed,
)
from copywatch.config.variables import STAND_INS


class _Connection(Remote):
    timezone: Timezone | None = None
    """The zone of times that carry none, and of `quiet_hours`."""
    quiet_hours: Annotated[tuple[Hours, ...], BeforeValidator(listed)] = ()
    """Hours in which the connection is left alone, such as 22:00-06:00."""
    timeout: Duration = timedelta(minutes=10)
    """The longest that one statement may run."""
    concurrency: int = Field(default=2, ge=1, le=32)
    """How many tables may be checked on this connection at once."""
    budget: Share = 0.02
    """The share of its time that scheduled checks may keep it busy. Default: 2%."""
    lag: Span | None = None
    """How long a finished run takes to show here. Default: 15m on a Fabric SQL endpoint, else none."""

    @field_validator("server", "database", "driver", "path", mode="before", check_fields=False)
    @classmethod
    def _shown_in_errors(cls, value: object) -> object:
        if isinstance(value, str) and holds_secret(value):
            raise ValueError("This holds a secret. Put that in `connection_string` or `storage_options`.")
        return value

    @property
    def visible_after(self) -> timedelta:
        return self.lag or timedelta()

    def is_quiet(self, now: datetime) -> bool:
        if not self.quiet_hours:
            return False
        clock = now.astimezone(ZoneInfo(self.timezone or "UTC")).time()
        return any(
            start <= clock < end if start < end else not end <= clock < start
            for start, end in self.quiet_hours
        )


class _WithLogin(_Connection):
    user: str | None = None
    """For an address that names none."""
    password: SecretStr | None = None
    """For an address that holds none. It needs no quoting or %-encoding."""

    @field_validator("dsn", "url", "connection_string", check_fields=False)
    @classmethod
    def _with_login(cls, address: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        user, password = info.data.get("user"), info.data.get("password")
        if not address or not (user or password) or address.get_secret_value() in STAND_INS.values():
            return address
        add = {"dsn": in_libpq, "url": in_url, "connection_string": in_odbc}[str(info.field_name)]
        return SecretStr(add(address.get_secret_value(), user, password and password.get_secret_value()))


class PostgresConnection(_WithLogin):
    type: Literal["postgres"]
    dsn: SecretStr


class MySqlConnection(_WithLogin):
    """MySQL or MariaDB."""

    type: Literal["mysql"]
    url: SecretStr
    """mysql://user:password@host:port/database. It takes ssl-mode, ssl-ca, ssl-cert and ssl-key."""


class SqlServerConnection(_WithLogin):
    """SQL Server, Azure SQL, Fabric Warehouse or a SQL analytics endpoint."""

    type: Literal["sqlserver"]
    server: str | None = None
    """With `database`: sign in with an Entra token."""
    database: str | None = None
    connection_string: SecretStr | None = None
    """An ODBC connection string, in place of `server` and `database`."""
    driver: str = "ODBC Driver 18 for SQL Server"
    """Where this ODBC driver is not installed, mssql-python is used."""
    trust_server_certificate: bool = False
    """Encrypt without checking the server's certificate."""

    @model_validator(mode="after")
    def _one_way_to_connect(self) -> Self:
        if (self.server or self.database) if self.connection_string else not (self.server and self.database):
            raise ValueError("Give either `server` and `database`, or `connection_string`.")
        if self.server and (self.user or self.password):
            raise ValueError("`server` signs in with an Entra token. For a login, give `connection_string`.")
        return self

    @property
    def visible_after(self) -> timedelta:
        address = self.connection_string.get_secret_value() if self.connection_string else self.server
        on_fabric = ".datawarehouse.fabric.microsoft.com" in str(address).lower()
        return timedelta(minutes=15) if self.lag is None and on_fabric else super().visible_after


class _StorageConnection(_Connection):
    top_folder: ClassVar[str] = "Tables"  # In a Lakehouse.
    path: str
    storage_options: dict[str, SecretStr] = Field(default_factory=dict)
    """As deltalake names them. Without them, a remote path is read with an Entra token."""

    @field_validator("path")
    @classmethod
    def _anchored(cls, path: str, info: ValidationInfo) -> str:
        if "://" in path:
            return onelake_url(path.strip().rstrip("/"), cls.top_folder)
        return str(beside_config(Path(path), info))


class DeltaConnection(_StorageConnection):
    type: Literal["delta"]
    path: str
    """A folder, or abfss://…/Tables. Table a.b is the folder a/b."""


class FilesConnection(_StorageConnection):
    top_folder = "Files"
    type: Literal["files"]
    path: str
    """A folder, or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER, or a Lakehouse's abfss://…/Files."""


class DuckDbConnection(_Connection):
    type: Literal["duckdb"]
    path: LocalPath


class SqlConnection(_WithLogin):
    """Any database that has a SQLAlchemy dialect: Oracle, Snowflake, Db2, SAP HANA, SQLite."""

    type: Literal["sql"]
    url: SecretStr
    """A SQLAlchemy URL. A SQLite file's path starts from the config's folder."""
    _folder: Path = Path()

    @model_validator(mode="after")
    def _anchored(self, info: ValidationInfo) -> Self:
        self._folder = beside_config(Path(), info)
        return self

    def beside_config(self, path: Path) -> Path:
        return self._folder / path


Connection = Annotated[
    PostgresConnection
    | MySqlConnection
    | SqlServerConnection
    | DeltaConnection
    | FilesConnection
    | DuckDbConnection
    | SqlConnection,
    Field(discriminator="type"),
]
