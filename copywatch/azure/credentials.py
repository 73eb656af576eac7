"""The one place that decides which Entra identity copywatch uses."""

import os
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


def running_in_azure() -> bool:
    # Flex Consumption sets no WEBSITE_INSTANCE_ID, and Core Tools sets neither.
    return bool(os.environ.get("WEBSITE_SITE_NAME") or os.environ.get("WEBSITE_INSTANCE_ID"))


@cache
def credential() -> "TokenCredential":
    """Call as `credentials.credential()`, so that tests can put a fixed token in its place."""
    from azure.identity import DefaultAzureCredential, ManagedIdentityCredential

    from copywatch.azure.transport import BoundedTransport

    # The SDK's clients fetch their own tokens, and its default waits 5 minutes for each of 10 tries.
    transport = BoundedTransport(15)
    if running_in_azure():
        return ManagedIdentityCredential(client_id=os.environ.get("AZURE_CLIENT_ID"), transport=transport)
    return DefaultAzureCredential(transport=transport)
