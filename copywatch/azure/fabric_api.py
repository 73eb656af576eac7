"""A small client for Fabric's REST API. Every failure is `Unreadable`, with the role or setting to fix."""

import base64
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from checks.findings import Unreadable
from copywatch.azure.calls import Refused, bearer, seconds_to_wait, with_token
from copywatch.azure.entra import FABRIC_API_SETTING, FABRIC_SCOPE
from copywatch.base.redaction import redact
from copywatch.config.runs import FABRIC_ENDPOINT

if TYPE_CHECKING:
    from requests import Response

_TIMEOUT = (10, 60)
_MOST_PAGES = 500
_LONGEST_OPERATION = 300
_VIEWER = "the Viewer role in the workspace"
_CONTRIBUTOR = "the Contributor role in the workspace"


def api_path(*parts: str) -> str:
    """`api_path("workspaces", id, "items")`, with each part kept as one segment."""
    return "/".join(quote(part, safe="") for part in parts)


class FabricApi:
    """Paths are relative to the endpoint."""

    def __init__(self, endpoint: str = FABRIC_ENDPOINT) -> None:
        import requests

        self._endpoint = endpoint.rstrip("/")
        self._session = requests.Session()

    def close(self) -> None:
        self._session.close()

    def get(self, path: str) -> Any:
        return _json(self._send("GET", path, _VIEWER))

    def post(self, path: str, body: Any = None) -> Any:
        """The call's result, after waiting for it if it is a long-running operation."""
        response = self._send("POST", path, _CONTRIBUTOR, body=body)
        return self._outcome(response) if response.status_code == 202 else _json(response)

    def pages(self, path: str, body: dict[str, Any] | None = None) -> Iterator[Any]:
        """Every entry of a list. With a body it is a POST query, which takes its token in the body."""
        token: str | None = None
        for _ in range(_MOST_PAGES):
            if body is None:
                # Not continuationUri, which can name another host. The token comes URL-encoded.
                query = {"continuationToken": unquote(token)} if token else None
                page = _json(self._send("GET", path, _VIEWER, query=query))
            else:
                more = {"continuationToken": token} if token else {}
                page = _json(self._send("POST", path, _VIEWER, body=body | more))
            entries = page.get("value") if isinstance(page, dict) else page
            if not isinstance(entries, list):
                raise Unreadable(f"Fabric's answer to {path} is not a list.", "Check the `endpoint`.")
            yield from entries
            previous, token = token, page.get("continuationToken") if isinstance(page, dict) else None
            if not token:
                return
            if token == previous:
                break
        raise Unreadable(f"Fabric's pages for {path} do not end.", "Try again later.")

    def items(self, workspace_id: str) -> list[dict[str, Any]]:
        """Each has `id`, `displayName` and `type`, such as CopyJob or DataPipeline."""
        return list(self.pages(api_path("workspaces", workspace_id, "items")))

    def schedules(self, workspace_id: str, item_id: str, *, is_pipeline: bool) -> list[Any]:
        """Those under each job type that Fabric answers for. Microsoft's docs and clients differ on it."""
        found: list[Any] = []
        for job_type in ("Pipeline" if is_pipeline else "CopyJob", "Execute"):
            path = api_path("workspaces", workspace_id, "items", item_id, "jobs", job_type, "schedules")
            with suppress(Unreadable):
                found += [schedule for schedule in self.pages(path) if schedule not in found]
        return found

    def definition(self, workspace_id: str, item_id: str) -> dict[str, bytes]:
        """An item's files by path, as a Git export holds them."""
        result = self.post(api_path("workspaces", workspace_id, "items", item_id, "getDefinition"))
        try:
            return {part["path"]: base64.b64decode(part["payload"]) for part in result["definition"]["parts"]}
        except (KeyError, TypeError, ValueError) as error:
            raise Unreadable(f"Fabric gave no definition for item {item_id}.", "Try again.") from error

    def _outcome(self, response: "Response") -> Any:
        # Not Location, which can name a regional host.
        operation = response.headers.get("x-ms-operation-id")
        if not operation:
            raise Unreadable("Fabric accepted the call but named no operation to wait for.", "Try again.")
        path = api_path("operations", operation)
        waited = 0.0
        while waited < _LONGEST_OPERATION:
            wait = min(seconds_to_wait(response.headers.get("Retry-After"), default=2), 30)
            time.sleep(wait)
            waited += max(wait, 1)
            response = self._send("GET", path, _CONTRIBUTOR)
            state = _json(response) or {}
            if state.get("status") == "Succeeded":
                return _json(self._send("GET", f"{path}/result", _CONTRIBUTOR))
            if state.get("status") == "Failed":
                raise Unreadable(f"Fabric's operation failed: {_reason(state.get('error'))}", "Try again.")
        raise Unreadable(f"Fabric's operation did not end in {_LONGEST_OPERATION} s.", "Try again later.")

    def _send(
        self, method: str, path: str, needs: str, *, query: dict[str, str] | None = None, body: Any = None
    ) -> "Response":
        """`needs` names the access that the call takes, for its errors."""
        import requests

        def attempt(token: str) -> "Response":
            try:
                response = self._session.request(
                    method,
                    f"{self._endpoint}/{path.lstrip('/')}",
                    params=query,
                    json=body,
                    auth=bearer(token),
                    timeout=_TIMEOUT,
                    allow_redirects=False,
                )
            except requests.RequestException as error:
                raise Unreadable(
                    f"{urlsplit(self._endpoint).netloc} cannot be reached: {redact(error, [token])}",
                    "Check the network and the `endpoint`.",
                ) from error
            if response.status_code >= 300:
                raise _refusal(response, path, needs)
            return response

        return with_token(FABRIC_SCOPE, attempt, sum(_TIMEOUT))


def _json(response: "Response") -> Any:
    try:
        return response.json() if response.content else None
    except (ValueError, RecursionError) as error:
        raise Unreadable("Fabric's answer is not JSON.", "Check the `endpoint`, and any proxy.") from error


def _reason(error: Any) -> str:
    parts = (error.get("errorCode"), error.get("message")) if isinstance(error, dict) else ()
    return redact(": ".join(str(part) for part in parts if part)) or "no reason given"


def _refusal(response: "Response", path: str, needs: str) -> Refused:
    try:
        reason = _reason(response.json())
    except ValueError:
        reason = response.reason
    advice = {
        401: f"Fabric refused a new token too. {FABRIC_API_SETTING} It also needs {needs}.",
        403: f"Give copywatch's identity {needs}. {FABRIC_API_SETTING}",
        404: f"Check the workspace and item ids, and that copywatch's identity has {needs}.",
    }.get(response.status_code, "Check the ids and the `endpoint`.")
    cause = f"Fabric answered {response.status_code} to {path} ({reason})."
    return Refused(cause, advice, response.status_code, response.headers.get("Retry-After"))
