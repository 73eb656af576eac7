"""The page over HTTP. It holds keys, so it goes only to a caller whom the platform has signed in."""

import logging
import os

from azure.functions import HttpRequest, HttpResponse

from copywatch.base.errors import StateError, UsageError
from copywatch.base.redaction import redact
from copywatch.context import open_context
from copywatch.page.rendering import content_policy, render_page
from copywatch.service.wiring import current_config

_log = logging.getLogger(__name__)
_TURN_ON = (
    "The status page needs sign-in: turn on App Service authentication for this app "
    "(the signInClientId parameter; see docs/status-page.md)."
)
_SIGN_IN = "Sign in first, at /.auth/login/aad?post_login_redirect_uri=/api/status on this host."


def serve_page(request: HttpRequest) -> HttpResponse:
    # With authentication off nothing strips the header, so any caller could send it.
    if os.environ.get("WEBSITE_AUTH_ENABLED", "").lower() != "true":
        return _response(401, _TURN_ON)
    if not request.headers.get("X-MS-CLIENT-PRINCIPAL-ID", "").strip():
        return _response(401, _SIGN_IN)
    try:
        with open_context(current_config()) as context:
            return _response(200, render_page(context), "text/html")
    except (StateError, UsageError) as error:
        message = f"The status is not known. {redact(error)}"
        _log.error("%s", message)
        return _response(503, message)


def _response(status: int, body: str, media_type: str = "text/plain") -> HttpResponse:
    headers = {
        "Cache-Control": "no-store",
        "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
        "Content-Type": f"{media_type}; charset=utf-8",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(body, status_code=status, headers=headers, mimetype=media_type)
