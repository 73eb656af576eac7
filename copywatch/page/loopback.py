"""The routes on this machine alone, for `copywatch serve`."""

import errno
import getpass
import json
import logging
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from typing import Any

from copywatch.base.errors import UsageError
from copywatch.page.http import LARGEST_BODY, Reply, Request
from copywatch.page.route import answer
from copywatch.service.standalone import Standalone
from copywatch.service.telemetry import described, emit

# Any other name is one that another site has pointed at this machine. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


class LoopbackServer(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # There it would take a port that is in use.
    request_queue_size = 64

    def __init__(self, config_file: Path, port: int) -> None:
        """The port comes first, so that a second `serve` leaves the first one's work alone."""
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used: {error.strerror}"
            raise UsageError(f"Port {port} {why}. Give another with --port.") from None
        self.url = f"http://127.0.0.1:{self.server_port}/api/status"
        self._stop = Event()
        try:
            self._app = Standalone(config_file, self.url)
        except BaseException:
            self.server_close()
            raise

    def run(self) -> None:
        """Until `shutdown` or an interrupt. A check that is cut short is done again at the next start."""
        Thread(target=self._app.run, args=(self._stop,), daemon=True).start()
        try:
            self.serve_forever(poll_interval=0.1)
        finally:
            self._stop.set()

    def reply_to(self, request: Request) -> Reply:
        if not _OWN_HOST.fullmatch(request.headers.get("host", "")):
            return Reply(403, f"This server answers only at {self.url}.")
        if request.path == "/api/status":
            return answer(request, getpass.getuser(), self._app.open_service)
        if (request.method, request.path) == ("GET", "/api/health"):
            report = self._app.health()
            return Reply(503 if report["problems"] else 200, json.dumps(report), "application/json")
        if request.path == "/":
            return Reply(302, "", own_headers={"Location": "/api/status"})
        return Reply(404, "There are /api/status and /api/health.")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser hangs up on the first half of a double tap."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    timeout = 60

    def _handle(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "")
        body = self.rfile.read(min(int(length), LARGEST_BODY + 1) if length.isdecimal() else 0)
        try:
            reply = self.server.reply_to(Request(self.command, self.path, headers, body))
        except Exception as error:
            emit("unwell", level=logging.ERROR, problems=[described(error)])
            reply = Reply(500, described(error))
        encoded = reply.body.encode()
        self.send_response(reply.status)
        for name, value in (*reply.headers.items(), ("Content-Length", str(len(encoded)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _handle

    def log_message(self, format: str, *args: Any) -> None:
        """A page that shows progress asks every two seconds."""
