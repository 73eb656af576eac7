"""Blob Storage, ADLS and OneLake, all through the Blob API."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast
from urllib.parse import unquote, urlsplit

from adlfs import AzureBlobFileSystem
from azure.core.credentials import AccessToken
from azure.core.exceptions import AzureError
from azure.storage.blob.aio import BlobServiceClient

from checks.findings import Unreadable
from checks.tables import File
from copywatch.azure.calls import access_token
from copywatch.azure.entra import STORAGE_SCOPE
from copywatch.base.redaction import redact
from copywatch.config.connections import FilesConnection
from copywatch.engines import failures
from copywatch.engines.files.store import Store

_SYNONYMS = {
    **dict.fromkeys(("access_key", "master_key"), "account_key"),
    **dict.fromkeys(("sas_key", "sas"), "sas_token"),
    **dict.fromkeys(("token",), "bearer_token"),
    **dict.fromkeys(("authority_id",), "tenant_id"),
}
_PATH_ADVICE = "Write `path` as abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER."
_BLOCK_BYTES = 2**20


class BlobStore(Store):
    def __init__(self, name: str, config: FilesConnection) -> None:
        self._name = name
        self._options = {_option(key): v.get_secret_value() for key, v in config.storage_options.items()}
        url = urlsplit(config.path)
        container, at, host = url.netloc.partition("@")
        if url.scheme == "https":
            host, self._root = url.netloc, unquote(url.path).strip("/")
        elif url.scheme in ("az", "azure", "abfs", "abfss", "wasbs", "adl"):
            host = host if at else f"{self._options.get('account_name', '')}.blob.core.windows.net"
            self._root = container + unquote(url.path)
        else:
            raise Unreadable(f"Files cannot be read from {url.scheme}://.", _PATH_ADVICE, connection=name)
        if host.startswith(".") and not self._options.keys() & {"endpoint", "connection_string"}:
            raise Unreadable("The path names no storage account.", _PATH_ADVICE, connection=name)
        with self.guarded():
            client = self._client(host.replace(".dfs.", ".blob.", 1))
            # Given no address, adlfs would take an account and a credential from the environment.
            self.filesystem = AzureBlobFileSystem(
                connection_string=f"BlobEndpoint=https://{client.primary_hostname}",
                use_listings_cache=False,
                skip_instance_cache=True,
            )
            self.filesystem.service_client = client

    def under(self, top: str, depth: int | None) -> Iterator[File]:
        place = f"{self._root}/{top}".rstrip("/")
        found = self.filesystem.find(place, detail=True)
        for facts in found.values() if isinstance(found, dict) else map(self.filesystem.info, found):
            if facts["type"] == "file":
                yield File(
                    facts["name"].removeprefix(f"{self._root}/"), facts["size"], facts["last_modified"]
                )

    def open(self, path: str) -> IO[bytes]:
        return cast(IO[bytes], self.filesystem.open(f"{self._root}/{path}", "rb", block_size=_BLOCK_BYTES))

    def url(self, path: str) -> str:
        return f"abfs://{self._root}/{path}"

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (AzureError, OSError, ValueError) as error:
            detail = redact(error, self._options.values())
            refused = getattr(error, "status_code", None) in (401, 403)
            raise failures.unreachable(self._name, "Forbidden. " * refused + detail) from None

    def _client(self, host: str) -> BlobServiceClient:
        options = self._options
        limits: dict[str, Any] = {"retry_total": 2, "initial_backoff": 1, "increment_base": 1}
        if "connection_string" in options:
            return BlobServiceClient.from_connection_string(options["connection_string"], **limits)
        credential: Any
        if "account_key" in options:
            account = options.get("account_name") or host.partition(".")[0]
            credential = {"account_name": account, "account_key": options["account_key"]}
        elif "sas_token" in options or options.get("skip_signature", "").lower() == "true":
            credential = options.get("sas_token")
        elif options.keys() >= {"tenant_id", "client_id", "client_secret"}:
            from azure.identity.aio import ClientSecretCredential

            credential = ClientSecretCredential(
                *(options[k] for k in ("tenant_id", "client_id", "client_secret"))
            )
        else:
            credential = _Token(self._name, options.get("bearer_token"))
        return BlobServiceClient(options.get("endpoint") or f"https://{host}", credential, **limits)


class _Token:
    def __init__(self, connection: str, given: str | None) -> None:
        self._connection, self._given = connection, given
        self._current()

    async def get_token(self, *_: str, **__: Any) -> AccessToken:
        return AccessToken(self._current(), int(time.time()) + 360)

    def _current(self) -> str:
        try:
            return self._given or access_token(STORAGE_SCOPE)
        except Unreadable as failure:
            raise Unreadable(failure.cause, failure.advice, connection=self._connection) from None


def _option(key: str) -> str:
    """deltalake knows each under several names."""
    name = re.sub(r"^(azure_)?(storage_)?", "", key.lower())
    return _SYNONYMS.get(name, name)
