"""Gives each request of an Azure SDK client a deadline for the whole of its answer."""

from functools import partial
from typing import Any

from azure.core.exceptions import ServiceResponseError
from azure.core.pipeline.transport import RequestsTransport

from copywatch.base.deadlines import NoAnswer, within


class BoundedTransport(RequestsTransport):  # type: ignore[misc]  # The SDK exports it lazily.
    def __init__(self, seconds: float) -> None:
        super().__init__(connection_timeout=5, read_timeout=seconds)
        self._seconds = seconds

    def send(self, request: Any, **options: Any) -> Any:
        try:
            return within(self._seconds, partial(super().send, request, **options))
        except NoAnswer as silence:
            raise ServiceResponseError(str(silence)) from None
