"""The shared store: one Azure Storage table, with a partition for each kind of record."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from azure.core import MatchConditions
from azure.core.exceptions import (
    AzureError,
    HttpResponseError,
    ResourceExistsError,
    ResourceNotFoundError,
    ServiceResponseError,
)
from azure.data.tables import TableClient, TableEntity, UpdateMode

from copywatch.azure import credentials
from copywatch.azure.transport import BoundedTransport
from copywatch.base.errors import StateError, UsageError
from copywatch.base.redaction import redact
from copywatch.state.store import LARGEST_BODY, Conflict, Document

_ANSWER_SECONDS = 15
_PART = 48_000  # A property holds 64 KB, and this fits even as base64.
_WRITERS_KEPT = 8
_OUTDATED = "W/\"datetime'2000-01-01T00%3A00%3A00.0000000Z'\""
_ABSENT = ("TableNotFound", "ResourceNotFound", "EntityNotFound")


class AzureTablesStore:
    """A write whose reply is lost is retried by the SDK, and then loses the race against itself.

    So an entity lists the tokens of its last writers, and a refused write looks for its own. The list rides
    along in `Document.etag`, which saves a read before each write.
    """

    def __init__(self, client: TableClient, secrets: tuple[str, ...] = ()) -> None:
        self._client = client
        self._secrets = secrets

    @classmethod
    def at_endpoint(cls, endpoint: str, table: str) -> "AzureTablesStore":
        try:
            return cls(TableClient(endpoint, table, credential=credentials.credential(), **_patience()))
        except ValueError:
            raise UsageError(
                "The state's endpoint must be as https://ACCOUNT.table.core.windows.net."
            ) from None

    @classmethod
    def from_connection_string(cls, secret: str, table: str) -> "AzureTablesStore":
        try:
            return cls(TableClient.from_connection_string(secret.strip(), table, **_patience()), (secret,))
        except (ValueError, KeyError):
            raise UsageError(
                "The state's connection string is not one for Azure Storage. Copy it from Access keys."
            ) from None

    def get(self, kind: str, key: str) -> Document | None:
        with self._guarded():
            entity = self._entity(kind, key)
        return None if entity is None else _document(entity)

    def put(self, kind: str, key: str, body: bytes, etag: str | None) -> str:
        if len(body) > LARGEST_BODY:
            raise StateError(f"The {kind} record {key} is over the limit of {LARGEST_BODY:,} bytes.")
        expected, *earlier = (etag or "").split(" ")
        token = uuid4().hex[:16]
        writers = " ".join([token, *earlier][:_WRITERS_KEPT])
        parts = {f"body{at // _PART}": body[at : at + _PART] for at in range(0, len(body), _PART)}
        entity = {
            "PartitionKey": _partition(kind),
            "RowKey": _row(key),
            "key": key,
            "writers": writers,
            **parts,
        }
        with self._guarded():
            try:
                reply = self._create(entity) if etag is None else self._replace(entity, expected)
            except (HttpResponseError, ServiceResponseError) as error:
                if landed := self._etag_if_written(kind, key, token):
                    return landed
                if getattr(error, "status_code", None) in ((409,) if etag is None else (404, 412)):
                    raise Conflict from None
                raise
        return f"{reply['etag']} {writers}"

    def delete(self, kind: str, key: str, etag: str) -> None:
        with self._guarded():
            try:
                self._client.delete_entity(
                    _partition(kind),
                    _row(key),
                    etag=etag.split(" ")[0],
                    match_condition=MatchConditions.IfNotModified,
                )
            except HttpResponseError as error:
                if error.status_code == 412:
                    raise Conflict from None
                raise

    def scan(self, kind: str) -> Iterator[Document]:
        with self._guarded():
            try:
                entities = self._client.query_entities(
                    "PartitionKey eq @kind", parameters={"kind": _partition(kind)}
                )
                return iter(sorted(map(_document, entities)))
            except HttpResponseError as error:
                if _code(error) in _ABSENT:
                    return iter(())
                raise

    def close(self) -> None:
        self._client.close()

    def _entity(self, kind: str, key: str) -> TableEntity | None:
        try:
            return self._client.get_entity(_partition(kind), _row(key))
        except HttpResponseError as error:
            if _code(error) in _ABSENT:
                return None
            raise

    def _create(self, entity: dict[str, Any]) -> dict[str, Any]:
        """The first write makes the table, so that opening the store costs no call."""
        with suppress(ResourceNotFoundError):
            return self._client.create_entity(entity)
        with suppress(ResourceExistsError):
            self._client.create_table()
        return self._client.create_entity(entity)

    def _replace(self, entity: dict[str, Any], etag: str) -> dict[str, Any]:
        return self._client.update_entity(
            entity, UpdateMode.REPLACE, etag=etag, match_condition=MatchConditions.IfNotModified
        )

    def _etag_if_written(self, kind: str, key: str, token: str) -> str | None:
        entity = self._entity(kind, key)
        if entity and token in entity["writers"]:
            return _document(entity).etag if entity["writers"].startswith(token) else _OUTDATED
        return None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (
            AzureError,
            ValueError,
        ) as error:  # The SDK raises ValueError for some of the service's refusals.
            cause = redact(str(error).partition("\n")[0], self._secrets).rstrip(".")
            raise StateError(
                f"The state table {self._client.table_name} in the account {self._client.account_name} "
                f"cannot be used: {cause}. Check the network, and the key or the Storage Table Data "
                "Contributor role."
            ) from None


def _patience() -> dict[str, Any]:
    """The SDK's defaults wait minutes on a dead account, longer than a tick."""
    return {"transport": BoundedTransport(_ANSWER_SECONDS), "retry_total": 2, "retry_backoff_factor": 0.3}


def _code(error: AzureError) -> str | None:
    code = getattr(error, "error_code", None)
    return getattr(code, "value", code)


def _partition(kind: str) -> str:
    return quote(kind, safe="").replace("%", "~")


def _row(key: str) -> str:
    """Keys are short and cannot hold / \\ # ? or control characters. Users' names can."""
    return sha256(key.encode()).hexdigest()


def _document(entity: TableEntity) -> Document:
    parts = sum(name.startswith("body") for name in entity)
    body = b"".join(entity.get(f"body{number}", b"") for number in range(parts))
    return Document(entity["key"], body, f"{entity.metadata['etag']} {entity['writers']}")
