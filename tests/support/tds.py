"""A loopback server that speaks TDS 7.4, after Microsoft's MS-TDS specification.

It has pre-login, TLS 1.2, logins by password or token, redirects, batches, errors and attention.
What a login or a batch gets is up to its `backend`.
"""

import select
import socket
import ssl
import struct
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

import trustme

_BATCH, _CALL, _REPLY, _ATTENTION, _PRELOGIN = 1, 3, 4, 6, 18
_MORE, _ERROR, _COUNT, _CANCELLED = 1, 2, 16, 32
_HEADER = struct.Struct(">BBHHBB")
_PAYLOAD = 4096 - _HEADER.size
_COLLATION = bytes.fromhex("0904d00034")
_FEDAUTH = 2


class SqlError(Exception):
    def __init__(self, number, text="It failed.", severity=16):
        super().__init__(text)
        self.number, self.text, self.severity = number, text, severity


class HangUp(Exception):
    """Drops the connection."""


@dataclass
class Redirect(Exception):
    host: str
    port: int


@dataclass
class Login:
    user: str
    password: str
    database: str
    token: str | None


@dataclass
class Result:
    """Without `width` it is only a count, as a statement that returns no rows sends."""

    width: int = 0
    rows: list = field(default_factory=list)
    then: Exception | None = None  # What happens after the rows, in place of their end.


@cache
def authority():
    return trustme.CA()


@cache
def certificate(name):
    return authority().issue_cert(name, common_name=name)


class TdsServer:
    """`backend.sign_in(login)` gives a session, with `answer(sql)`, `interrupt()` and `close()`."""

    def __init__(self, backend, certified_as="127.0.0.1"):
        self._backend = backend
        self.cancels = 0
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.maximum_version = ssl.TLSVersion.TLSv1_2
        certificate(certified_as).configure_cert(self.tls)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._clients, self._crashes = [], []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for each in (self._listener, *self._clients):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        if self._crashes:  # To the client, each was only a dropped connection.
            raise self._crashes[0]

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._clients.append(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError, HangUp), ThreadPoolExecutor(1) as worker:
            wire = _Wire(client)
            wire.send(_prelogin_reply(wire.receive()[1]))
            wire.secure(self.tls)
            if session := self._sign_in(wire):
                try:
                    while True:
                        self._respond(wire, session, worker)
                except (OSError, HangUp):
                    raise
                except Exception as crash:
                    self._crashes.append(crash)
                finally:
                    session.interrupt()
                    worker.submit(session.close)

    def _sign_in(self, wire):
        login, session = _login(wire.receive()[1]), None
        try:
            session = self._backend.sign_in(login)
            wire.send(_welcome(login) + _done())
        except Redirect as to:
            route = struct.pack("<BH", 0, to.port) + _text(to.host, "H")
            wire.send(_welcome(login) + _token(0xE3, b"\x14" + _sized(route) + bytes(2)) + _done())
        except SqlError as error:
            wire.send(_error(error))
        except TimeoutError:  # Say nothing until the client gives up.
            wire.receive()
        return session

    def _respond(self, wire, session, worker):
        kind, message = wire.receive()
        if kind == _ATTENTION:
            self.cancels += 1
            return wire.send(_done(_CANCELLED))
        if kind == _CALL:  # pyodbc asks for the sizes of types, and does without.
            return wire.send(_error(SqlError(2812, "Could not find stored procedure.")))
        assert kind == _BATCH, f"A reader sent a message of type {kind}."
        sql = message[int.from_bytes(message[:4], "little") :].decode("utf-16-le")
        answer = worker.submit(session.answer, sql)
        while not wait([answer], 0.02).done:
            if wire.has_news():
                while not wait([answer], 0.02).done:
                    session.interrupt()
                return None
        try:
            results = answer.result()
        except SqlError as error:
            return wire.send(_error(error))
        reply = b"".join(_result(each, each is not results[-1]) for each in results) or _done()
        hangs_up = bool(results) and isinstance(results[-1].then, HangUp)
        wire.send(reply, ends=not hangs_up)
        if hangs_up:
            raise HangUp
        return None


class _Wire:
    """Packets. The TLS handshake travels inside them, and afterwards they travel inside TLS."""

    def __init__(self, client):
        self._client, self._tls = client, None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def secure(self, context):
        tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        while not self._tls:
            self._incoming.write(self.receive()[1])
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                if self._outgoing.pending:
                    self.send(self._outgoing.read(), _PRELOGIN)
            else:
                self.send(self._outgoing.read(), _PRELOGIN)
                self._tls = tls

    def has_news(self):
        return self._incoming.pending or select.select([self._client], [], [], 0)[0]

    def receive(self):
        message, last = b"", False
        while not last:
            kind, status, size, *_ = _HEADER.unpack(self._read(_HEADER.size))
            message += self._read(size - _HEADER.size)
            last = status & 1
        return kind, message

    def send(self, message, kind=_REPLY, ends=True):
        for number, start in enumerate(range(0, len(message), _PAYLOAD), 1):
            part, last = message[start : start + _PAYLOAD], start + _PAYLOAD >= len(message)
            packet = _HEADER.pack(kind, last and ends, _HEADER.size + len(part), 51, number % 256, 0) + part
            if self._tls:
                self._tls.write(packet)
                packet = self._outgoing.read()
            self._client.sendall(packet)

    def _read(self, size):
        data = b""
        while len(data) < size:
            try:
                more = (self._tls.read if self._tls else self._client.recv)(size - len(data))
                data += more
            except ssl.SSLWantReadError:
                self._incoming.write(more := self._client.recv(65_536))
            if not more:
                raise HangUp
        return data


def _prelogin_reply(request):
    # The version, encryption required, the instance, the thread, no MARS, and federated logins.
    options = {0: bytes([16, 0, 16, 0, 0, 0]), 1: b"\3", 2: b"\0", 3: b"", 4: b"\0"}
    if 6 in request[::5].partition(b"\xff")[0]:
        options[6] = b"\1"
    head, body = b"", b""
    for option, value in options.items():
        head += struct.pack(">BHH", option, 5 * len(options) + 1 + len(body), len(value))
        body += value
    return head + b"\xff" + body


def _login(message):
    def part(place):
        start, length = struct.unpack_from("<HH", message, place)
        return message[start : start + 2 * length]

    token = None
    if message[27] & 0x10:  # It has feature extensions.
        at = int.from_bytes(part(56)[:4], "little")
        while message[at] != 0xFF:
            size = int.from_bytes(message[at + 1 : at + 5], "little")
            if message[at] == _FEDAUTH:
                length = int.from_bytes(message[at + 6 : at + 10], "little")
                token = message[at + 10 : at + 10 + length].decode("utf-16-le")
            at += 5 + size
    password = bytes(((byte ^ 0xA5) << 4 | (byte ^ 0xA5) >> 4) & 0xFF for byte in part(44))
    return Login(*(text.decode("utf-16-le") for text in (part(40), password, part(68))), token)


def _welcome(login):
    changes = (
        b"\1" + _text(login.database) + _text("master"),
        b"\7\5" + _COLLATION + b"\0",
        b"\4" + _text("4096") * 2,
    )
    accepted = _token(
        0xAD, bytes.fromhex("0174000004") + _text("Microsoft SQL Server") + bytes([16, 0, 16, 0])
    )
    features = struct.pack("<BBIB", 0xAE, _FEDAUTH, 0, 0xFF) if login.token else b""
    return b"".join(_token(0xE3, change) for change in changes) + accepted + features


def _result(result, more):
    columns = [_column([row[place] for row in result.rows]) for place in range(result.width)]
    reply = [struct.pack("<BH", 0x81, len(columns))] if columns else []
    reply += (struct.pack("<IH", 0, 1) + kind + _text(f"c{place}") for place, (kind, _) in enumerate(columns))
    for row in result.rows:
        reply += [b"\xd1", *(encode(value) for value, (_, encode) in zip(row, columns, strict=True))]
    if isinstance(result.then, SqlError):
        reply.append(_error(result.then))
    elif not result.then:
        reply.append(_done(_COUNT | _MORE * more, len(result.rows)))
    return b"".join(reply)


def _column(values):
    """The type that holds these values, and what encodes one of them."""
    given = [value for value in values if value is not None]

    def fixed(kind, encode):
        return kind, lambda value: b"\0" if value is None else _sized(encode(value), "B")

    match given[0] if given else 0:
        case bool():
            return fixed(b"\x68\1", struct.Struct("?").pack)
        case int():
            return fixed(b"\x26\x08", struct.Struct("<q").pack)
        case float():
            return fixed(b"\x6d\x08", struct.Struct("<d").pack)
        case Decimal():
            scale = max(-value.as_tuple().exponent for value in given)
            return fixed(
                bytes([0x6A, 17, 38, scale]),
                lambda value: (
                    bytes([value >= 0]) + int(f"{value:f}".strip("-").replace(".", "")).to_bytes(16, "little")
                ),
            )
        case str():
            return b"\xe7\xff\xff" + _COLLATION, _long_text
    raise AssertionError(f"A reader asked for a {type(given[0])}, which each driver reads its own way.")


def _long_text(value):
    if value is None:
        return b"\xff" * 8
    data = value.encode("utf-16-le")
    return struct.pack("<Q", len(data)) + (_sized(data, "I") if data else b"") + bytes(4)


def _error(error):
    head = struct.pack("<IBB", error.number, 1, error.severity)
    body = head + _text(error.text[:2_000], "H") + _text("loopback") + _text("") + struct.pack("<I", 1)
    return _token(0xAA, body) + _done(_ERROR)


def _done(status=0, rows=0):
    return struct.pack("<BHHQ", 0xFD, status, 0xC1 if status & _COUNT else 0, rows)


def _token(kind, body):
    return bytes([kind]) + _sized(body)


def _sized(data, size="H"):
    return struct.pack(f"<{size}", len(data)) + data


def _text(text, size="B"):
    data = text.encode("utf-16-le")
    return struct.pack(f"<{size}", len(data) // 2) + data
