"""Loopback servers that keep a connection open and never finish their answer."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler

from tests.support.loopback import LoopbackServer


class Stalling(LoopbackServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.over, self.calls = threading.Event(), 0

    def __exit__(self, *_):
        self.over.set()
        super().__exit__()


def dripping(start=b"HTTP/1.1 200 OK\r\nX-Slow: "):
    """Sends `start`, then a byte at a time, so that no socket ever times out."""

    class Handler(BaseRequestHandler):
        def handle(self):
            self.server.calls += 1
            with suppress(OSError):
                self.request.recv(65_536)
                self.request.sendall(start)
                while not self.server.over.wait(0.02):
                    self.request.sendall(b" ")

    return Stalling(Handler)


def freezing(port, after):
    """A proxy that passes on the first `after` bytes of the server's answers."""

    class Handler(BaseRequestHandler):
        def handle(self):
            self.server.calls += 1
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                left = after
                while left > 0:
                    ready = select.select([server, self.request], [], [])[0][0]
                    if not (data := ready.recv(left if ready is server else 65_536)):
                        return
                    (self.request if ready is server else server).sendall(data)
                    left -= len(data) if ready is server else 0
                self.server.over.wait()

    return Stalling(Handler)
