"""A request and its reply, whichever server carries them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from copywatch.page.rendering import content_policy

LARGEST_BODY = 32_000


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]  # By names in lower case.
    body: bytes = b""

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace")))

    @property
    def is_from_another_site(self) -> bool:
        """By what a browser says, which no page can forge. Other callers carry nobody else's cookies."""
        if self.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return True
        origin = self.headers.get("origin") or self.headers.get("referer")
        own = (urlsplit(self.url).netloc, self.headers.get("host"), self.headers.get("x-forwarded-host"))
        site = origin and origin.partition("://")[2].partition("/")[0].lower()
        return origin is not None and site not in {host.lower() for host in own if host}


@dataclass(frozen=True)
class Reply:
    status: int
    body: str
    media_type: str = "text/plain"
    own_headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def headers(self) -> dict[str, str]:
        return {
            "Cache-Control": "no-store",
            "Content-Security-Policy": f"{content_policy(served=True)}; frame-ancestors 'none'",
            "Content-Type": f"{self.media_type}; charset=utf-8",
            # Under no-referrer, a browser would send the page's own forms with `Origin: null`.
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            **self.own_headers,
        }
