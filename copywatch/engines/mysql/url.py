"""Reads a mysql:// URL. Its TLS settings are named as the mysql client's are."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from checks.findings import Unreadable

_SCHEMES = ("mysql", "mariadb")
_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_OPTIONS = {"sslmode", "sslca", "sslcert", "sslkey"}
_AZURE = (".mysql.database.azure.com", ".mariadb.database.azure.com")


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    database: str
    options: dict[str, str]

    @property
    def tls_mode(self) -> str:
        if "sslmode" in self.options:
            return self.options["sslmode"].lower().replace("-", "_")
        if self.host.endswith(_AZURE):
            return "verify_identity"
        return "verify_ca" if "sslca" in self.options else "required" if self.options else "preferred"

    def tls(self) -> dict[str, Any]:
        """As PyMySQL's arguments. Left to itself, it takes TLS where the server offers it."""
        if self.tls_mode in ("disabled", "preferred"):
            return {"ssl_disabled": self.tls_mode == "disabled"}
        context = ssl.create_default_context(cafile=self.options.get("sslca"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes itself fail it.
        context.check_hostname = self.tls_mode == "verify_identity"
        context.verify_mode = ssl.CERT_NONE if self.tls_mode == "required" else ssl.CERT_REQUIRED
        if "sslcert" in self.options:
            context.load_cert_chain(self.options["sslcert"], self.options.get("sslkey"), password="")
        return {"ssl": context}


def parsed(name: str, url: str) -> Address:
    """No part of a mistyped one is repeated, since the password may have landed in it."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        given = parse_qsl(parts.query, strict_parsing=True)
        options = {key.lower().replace("-", "").replace("_", ""): value for key, value in given}
        user, password, database = (
            unquote(part or "") for part in (parts.username, parts.password, parts.path[1:])
        )
        address = Address(parts.hostname or "", parts.port or 3306, user, password, database, options)
        astray = parts.fragment or "@" in parts.path + parts.query or "/" in parts.path[1:]
        if parts.scheme.partition("+")[0] in _SCHEMES and address.host and user and not astray:
            if (
                options.pop("charset", "utf8mb4")
                and options.keys() <= _OPTIONS
                and address.tls_mode in _MODES
            ):
                return address
            raise Unreadable(
                "Its `url` has an option that is not known.",
                f"It takes ssl-ca, ssl-cert, ssl-key and ssl-mode, which is one of {', '.join(_MODES)}.",
                connection=name,
            )
    raise Unreadable(
        "Its `url` does not read as a MySQL URL.",
        "Write mysql://user:password@host:3306/database, with special characters %-encoded.",
        connection=name,
    )
