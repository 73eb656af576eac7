"""Who copywatch is to Entra, so that advice can name the identity that needs a role."""

import base64
import json
from dataclasses import dataclass

from checks.findings import Unreadable
from copywatch.azure.calls import access_token


@dataclass(frozen=True)
class Identity:
    name: str | None = None
    object_id: str | None = None

    @property
    def described(self) -> str:
        name = self.name or "copywatch's identity"
        return f"{name} (object id {self.object_id})" if self.object_id else name


def identity(scope: str) -> Identity:
    """From the claims of our own token. They are only shown, so the signature is not checked."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(access_token(scope).split(".")[1] + "=="))
    except (Unreadable, IndexError, ValueError):
        return Identity()
    # A managed identity's token has no name, but its resource id ends in one.
    managed = claims.get("xms_mirid", "").rpartition("/")[2]
    return Identity(claims.get("upn") or managed or claims.get("app_displayname"), claims.get("oid"))
