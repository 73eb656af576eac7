"""The queue of table checks. A message only points at stored tickets, so it may be lost or repeated."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import AwareDatetime, TypeAdapter, ValidationError

from copywatch.azure import credentials
from copywatch.base.errors import StateError, UsageError
from copywatch.base.redaction import redact

if TYPE_CHECKING:
    from azure.storage.queue import QueueClient

QUEUE = "copywatch-checks"
_SETTING = "AzureWebJobsStorage"
# While no worker runs, messages that were sent again must not pile up.
_KEPT_SECONDS = 86_400


@dataclass(frozen=True)
class Order:
    """To do the checks that wait on this job's pair of connections, whichever job they belong to."""

    job: str
    promise: str = ""  # Under which its slots are kept.
    sent_at: AwareDatetime | None = None

    def encoded(self) -> str:
        return _ORDERS.dump_json(self).decode()


@dataclass(frozen=True)
class TaskOrder:
    """To do what someone asked for on the page."""

    task: str

    def encoded(self) -> str:
        return _ORDERS.dump_json(self).decode()


_ORDERS: TypeAdapter[Order | TaskOrder] = TypeAdapter(Order | TaskOrder)


def read_order(message: bytes) -> Order | TaskOrder | None:
    try:
        return _ORDERS.validate_json(message)
    except ValidationError:
        return None


class Queue(Protocol):
    """Failures raise `StateError`."""

    def send(self, order: Order | TaskOrder) -> None: ...

    def depth(self) -> int:
        """At least the number of messages, with those that are being worked on."""

    def close(self) -> None: ...


class LocalQueue:
    """With no queue storage, the tick does the work itself."""

    def __init__(self) -> None:
        self.orders: deque[Order | TaskOrder] = deque()

    def send(self, order: Order | TaskOrder) -> None:
        self.orders.append(order)

    def depth(self) -> int:
        return len(self.orders)

    def close(self) -> None:
        self.orders.clear()


class StorageQueue:
    def __init__(self, client: "QueueClient") -> None:
        self._client = client

    def send(self, order: Order | TaskOrder) -> None:
        from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError

        with self._guarded():
            try:
                self._client.send_message(order.encoded(), time_to_live=_KEPT_SECONDS)
            except ResourceNotFoundError:
                with suppress(ResourceExistsError):
                    self._client.create_queue()
                self._client.send_message(order.encoded(), time_to_live=_KEPT_SECONDS)

    def depth(self) -> int:
        from azure.core.exceptions import ResourceNotFoundError

        with self._guarded(), suppress(ResourceNotFoundError):
            return self._client.get_queue_properties().approximate_message_count or 0
        return 0

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        from azure.core.exceptions import AzureError

        try:
            yield
        except AzureError as error:
            cause = redact(str(error).partition("\n")[0]).rstrip(".")
            raise StateError(
                f"The queue {QUEUE} cannot be used: {cause}. Check the network, and the key or the "
                "Storage Queue Data Contributor role."
            ) from None


def open_queue() -> Queue:
    """In the storage account that the Functions host reads the trigger's messages from."""
    secret, endpoint = os.environ.get(_SETTING), os.environ.get(f"{_SETTING}__queueServiceUri")
    if account := os.environ.get(f"{_SETTING}__accountName"):
        endpoint = endpoint or f"https://{account}.queue.core.windows.net"
    if not secret and not endpoint:
        return LocalQueue()
    from azure.storage.queue import QueueClient, TextBase64EncodePolicy

    from copywatch.azure.transport import BoundedTransport

    options: dict[str, Any] = {
        "message_encode_policy": TextBase64EncodePolicy(),  # The trigger expects it.
        # The SDK's defaults wait minutes on a dead account, longer than a tick.
        "transport": BoundedTransport(15),
        "retry_total": 2,
        "initial_backoff": 1,
        "increment_base": 1,
        "random_jitter_range": 1,
    }
    try:
        if secret:
            return StorageQueue(QueueClient.from_connection_string(secret.strip(), QUEUE, **options))
        return StorageQueue(QueueClient(str(endpoint), QUEUE, credentials.credential(), **options))
    except (ValueError, KeyError):
        raise UsageError(f"The {_SETTING} settings name no storage account with queues.") from None
