"""Puts a user and password into an address, quoted as its notation needs, so that any password works."""

from urllib.parse import quote, urlsplit


def in_url(url: str, user: str | None, password: str | None) -> str:
    scheme, separator, rest = url.strip().partition("://")
    try:
        parts = urlsplit(f"//{rest}")
    except ValueError:  # Its message would quote the URL.
        raise ValueError("This is not a URL.") from None
    if not separator or parts.password or bool(parts.username) == bool(user):
        raise ValueError("Name the user and the password once each: in the URL, or as `user` and `password`.")
    name = quote(user, safe="") if user else parts.username
    secret = f":{quote(password, safe='')}" if password else ""
    return f"{scheme}://{name}{secret}@{parts.netloc.rpartition('@')[2]}{rest[len(parts.netloc) :]}"


def in_libpq(dsn: str, user: str | None, password: str | None) -> str:
    if "://" in dsn:
        return in_url(dsn, user, password)
    given = {"user": user, "password": password}
    escaped = {key: text.replace("\\", "\\\\").replace("'", "\\'") for key, text in given.items() if text}
    return " ".join((dsn, *(f"{key}='{text}'" for key, text in escaped.items())))


def in_odbc(connection_string: str, user: str | None, password: str | None) -> str:
    given = {"UID": user, "PWD": password}
    login = (f"{key}={braced(text)}" for key, text in given.items() if text)
    return ";".join((connection_string.strip().rstrip(";"), *login))


def braced(text: str) -> str:
    return "{" + text.replace("}", "}}") + "}"
