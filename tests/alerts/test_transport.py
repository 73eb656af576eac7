import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from copywatch.alerts.transport import post


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        yield server


def url(server):
    return f"http://127.0.0.1:{server.getsockname()[1]}/hook?sig=secret"


def test_a_silent_webhook_is_a_refusal(listener):
    assert post(url(listener), b"{}", answer_seconds=0.05).error == "The webhook did not answer in time."


@pytest.mark.parametrize(
    ("reply", "error", "seconds"),
    [
        (b"HTTP/1.1 429 Busy\r\nRetry-After: 600", "HTTP 429", 600),
        (b"HTTP/1.1 503 Busy\r\nRetry-After: soon", "HTTP 503", 0),
        (b"HTTP/1.1 302 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0", "HTTP 302", 0),
        (b"not http", "cannot be reached", 0),
    ],
)
def test_a_refusal_gives_the_cause_and_the_pause_but_not_the_url(listener, reply, error, seconds):
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(post, url(listener), b"{}")
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(reply + b"\r\n\r\n")
            refusal = posted.result()
    assert error in refusal.error
    assert "secret" not in refusal.error
    assert refusal.retry_after == timedelta(seconds=seconds)
