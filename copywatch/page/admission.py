"""Whom the page admits in Azure: those whom App Service has signed in, and the deployment names."""

import os
from base64 import b64decode
from collections.abc import Mapping

from pydantic import BaseModel

USERS_SETTING = "COPYWATCH_ALLOWED_USERS"
GROUPS_SETTING = "COPYWATCH_ALLOWED_GROUPS"

# App Service renames some of a token's claims. `name` and `email` are left out: anyone can choose theirs.
_OBJECT_IDS = ("oid", "http://schemas.microsoft.com/identity/claims/objectidentifier")
_SIGN_IN_NAMES = ("preferred_username", "upn", "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn")
_GROUPS = ("groups", "http://schemas.microsoft.com/ws/2008/06/identity/claims/groups")
_TOO_MANY_GROUPS = ("hasgroups", "_claim_names")

_TURN_ON = (
    "The status page needs sign-in: turn on App Service authentication for this app "
    "(the signInClientId parameter; see docs/status-page.md)."
)
_SIGN_IN = "Sign in first, at /.auth/login/aad?post_login_redirect_uri=/api/status on this host."
_NAME_SOMEONE = (
    "The status page admits nobody yet. Deploy with allowedUsers or allowedGroups, "
    f"which set {USERS_SETTING} and {GROUPS_SETTING}."
)


class NotAdmitted(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class _Claim(BaseModel):
    typ: str
    val: str


class _Principal(BaseModel):
    claims: list[_Claim] = []

    def values(self, types: tuple[str, ...]) -> list[str]:
        return [claim.val for claim in self.claims if claim.typ in types]


def admit(headers: Mapping[str, str]) -> str:
    """Returns the caller's name, for the record."""
    # With authentication off nothing strips the headers, so any caller could send them.
    if os.environ.get("WEBSITE_AUTH_ENABLED", "").lower() != "true":
        raise NotAdmitted(401, _TURN_ON)
    if not (caller := headers.get("x-ms-client-principal-id", "").strip()):
        raise NotAdmitted(401, _SIGN_IN)
    try:
        principal = _Principal.model_validate_json(
            b64decode(headers.get("x-ms-client-principal", "")) or "{}"
        )
    except ValueError:
        raise NotAdmitted(401, _SIGN_IN) from None
    users, groups = _listed(os.environ.get(USERS_SETTING, "")), _listed(os.environ.get(GROUPS_SETTING, ""))
    if not users and not groups:
        raise NotAdmitted(403, _NAME_SOMEONE)
    ids, names = [*principal.values(_OBJECT_IDS), caller], principal.values(_SIGN_IN_NAMES)
    name = names[0] if names else headers.get("x-ms-client-principal-name") or ids[0]
    own_groups = principal.values(_GROUPS)
    if users & {each.lower() for each in (*ids, *names)} or groups & {each.lower() for each in own_groups}:
        return name
    why = f"{name} is not admitted. To admit them, add {ids[0]} to allowedUsers, or a group to allowedGroups."
    if groups and principal.values(_TOO_MANY_GROUPS):
        why += (
            " They are in more groups than a token holds: send only the groups assigned to the application."
        )
    elif groups and not own_groups:
        why += " Their token names no group: see that the app registration adds the groups claim."
    raise NotAdmitted(403, why)


def _listed(names: str) -> set[str]:
    return set(names.lower().replace(",", " ").split())
