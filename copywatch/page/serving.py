"""The page in the Function app."""

from azure.functions import HttpRequest, HttpResponse

from copywatch.page.admission import NotAdmitted, admit
from copywatch.page.http import Reply, Request
from copywatch.page.route import answer
from copywatch.service.wiring import open_service


def serve_page(received: HttpRequest) -> HttpResponse:
    headers = {name.lower(): value for name, value in received.headers.items()}
    request = Request(received.method, received.url, headers, received.get_body() or b"")
    try:
        reply = answer(request, admit(headers), open_service)
    except NotAdmitted as refusal:
        reply = Reply(refusal.status, str(refusal))
    return HttpResponse(
        reply.body, status_code=reply.status, headers=reply.headers, mimetype=reply.media_type
    )
