"""The HTTP/1.1 server of an API process: httptools parses, and one task for each connection answers in order.

A general server makes a task or changes threads for each request, which costs more than a feed read itself.
"""

import asyncio
import logging
import socket
from collections import deque
from email.utils import formatdate
from http import HTTPStatus
from typing import cast
from urllib.parse import unquote

import httptools
import msgspec

from fanbench_impls.serving.errors import RequestError, StoreUnavailable
from fanbench_impls.serving.http import JSON, Headers, Reply, Routes
from fanbench_impls.serving.strategy_files import OWN_CODE
from fanbench_impls.serving.work import stop_counting

MAX_HEAD_BYTES = 128 * 1024

_BACKLOG = 4096
# A connection that is being closed is read from for this long at most.
_LINGER_S = 10
# A connection is not read from while more requests than this wait, or more of one body.
_MOST_WAITING_REQUESTS, _MOST_WAITING_BYTES = 64, 256 * 1024
_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus}
_log = logging.getLogger(__name__)


def _encoded(headers: Headers) -> bytes:
    if not all(value.isprintable() for _, value in headers):
        raise ValueError("a header's value has a control character")
    return "".join([f"{name}: {value}\r\n" for name, value in headers]).encode("ascii")


_JSON_HEADERS = _encoded(JSON)


def _error(status: int, message: str) -> Reply:
    return status, JSON, msgspec.json.encode({"error": message})


class _Request:
    """It goes to its route as soon as its head has come."""

    __slots__ = ("connection", "headers", "is_whole", "keeps_alive", "method", "parts", "path", "query_string", "size")

    method: str
    path: str
    query_string: str
    keeps_alive: bool

    def __init__(self, connection: "_Connection") -> None:
        self.connection = connection
        self.headers: dict[str, str] = {}
        self.parts: list[bytes] | None = []
        """What has come of the body, or None once the rest is of no use."""
        self.size = 0
        self.is_whole = False

    async def body(self, max_bytes: int) -> bytes:
        if self.headers.get("transfer-encoding", "chunked").lower() != "chunked":
            raise RequestError(501, "the only transfer coding that is understood is chunked")
        announced = int(self.headers.get("content-length") or 0)
        while max(announced, self.size) <= max_bytes:
            if self.is_whole:
                return b"".join(self.parts or ())
            if self.connection.has_ended:
                raise RequestError(400, "the body was cut short")
            await self.connection.more()
        raise RequestError(413, f"a body may have at most {max_bytes:,} bytes")


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    date = b""
    """The Date header, which `serve` keeps current."""

    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpRequestParser(self)
        self._waiting: deque[_Request] = deque()
        self._incoming = _Request(self)
        self._target = self._plain_head = b""
        self._head_bytes = 0
        self._lingering: asyncio.TimerHandle | None = None
        self._wake_up: asyncio.Future[None] | None = None
        self._is_paused = self._is_congested = self._in_body = self._saw_eof = False
        self._refusal: Reply | None = None
        self.has_ended = False
        """No more will be read."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.has_ended:
            return
        self._head_bytes += len(data)
        while True:
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                if self._plain_head:
                    # The parser has skipped the body, so a new one gets the request without its offer to upgrade.
                    data, self._plain_head = self._plain_head + data[upgrade.args[0] :], b""
                    self._parser = httptools.HttpRequestParser(self)
                    continue
                self.has_ended = True
            except httptools.HttpParserError:
                self._refuse(400, "the request is not valid HTTP/1.1")
            break
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"a request's head may have at most {MAX_HEAD_BYTES:,} bytes")
        if len(self._waiting) > _MOST_WAITING_REQUESTS or self._incoming.size > _MOST_WAITING_BYTES:
            self._is_paused = True
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self.has_ended = self._saw_eof = True
        self._wake()
        return self._lingering is None

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.clear()
        self.has_ended, self._is_congested = True, False
        if self._lingering is not None:
            self._lingering.cancel()
        # These refer back to the connection, and a service seldom collects cycles.
        del self._parser, self._incoming
        self._wake()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._wake()

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:
            headers, key, text = self._incoming.headers, name.decode().lower(), value.decode("latin-1").rstrip(" \t")
            headers[key] = f"{headers[key]}, {text}" if key in headers else text

    def on_headers_complete(self) -> None:
        request, parser = self._incoming, self._parser
        path, _, request.query_string = self._target.decode("latin-1").partition("?")
        if path[0] != "/":
            path = (httptools.parse_url(self._target).path or b"/").decode("latin-1")
        request.path = unquote(path) if "%" in path else path
        request.method = parser.get_method().decode()
        request.keeps_alive = parser.should_keep_alive()
        target, self._target, self._head_bytes, self._in_body = self._target, b"", 0, True
        if not request.keeps_alive or "connection" in request.headers:
            if (version := parser.get_http_version()) == "1.0":
                # Such a client would wait to be told that the connection stays open, and knows no status 100.
                request.keeps_alive = False
                request.headers.pop("expect", None)
            if request.headers.pop("upgrade", None) is not None and parser.should_upgrade():
                lines = [f"{request.method} {target.decode('latin-1')} HTTP/{version}"]
                lines += [f"{name}: {value}" for name, value in request.headers.items()]
                self._plain_head = "\r\n".join([*lines, "", ""]).encode("latin-1")
                return
        self._waiting.append(request)

    def on_body(self, part: bytes) -> None:
        request, self._head_bytes = self._incoming, 0
        if request.parts is not None:
            request.parts.append(part)
            request.size += len(part)

    def on_message_complete(self) -> None:
        self._incoming.is_whole = True
        self._incoming, self._in_body = _Request(self), False

    def more(self) -> "asyncio.Future[None]":
        """Waits until something has been read, or the connection's state has changed."""
        if self._is_paused and not (self._is_congested or self._transport.is_closing()):
            self._is_paused = False
            self._transport.resume_reading()
        self._wake_up = self._loop.create_future()
        return self._wake_up

    def _wake(self) -> None:
        if (wake_up := self._wake_up) is not None and not wake_up.cancelled():
            self._wake_up = None
            wake_up.set_result(None)

    def _refuse(self, status: int, message: str) -> None:
        self.has_ended = True
        # A request whose body is at fault is with its route, which will answer it.
        self._refusal = None if self._in_body else _error(status, message)

    async def answer(self, accepted: socket.socket) -> None:
        """A route runs to its end even if the client has gone, so that no write is left half done."""
        try:
            await self._loop.connect_accepted_socket(lambda: self, accepted)
        except OSError:
            return accepted.close()
        try:
            return await self._answer_requests()
        finally:
            self._close()

    async def _answer_requests(self) -> None:
        waiting, routes, keeps_alive = self._waiting, self._routes, True
        while keeps_alive and (waiting or not self.has_ended):
            if not waiting or self._is_congested:
                await self.more()
                continue
            request = waiting.popleft()
            if not request.is_whole and request.headers.get("expect", "").lower() == "100-continue":
                self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
            stop_counting()
            keeps_alive, is_head = request.keeps_alive, request.method == "HEAD"
            try:
                self._reply(await routes(request), keeps_alive, is_head)
            except Exception as error:
                self._reply(_reply_to(error), keeps_alive, is_head)
            request.parts, request.size = None, 0
        if keeps_alive and self._refusal:
            self._reply(self._refusal, False, False)

    def _close(self) -> None:
        """Closing with anything unread would reset the connection, and the client might never see its reply."""
        self.has_ended, transport = True, self._transport
        self._waiting.clear()
        if self._saw_eof or transport.is_closing():
            transport.close()
        else:
            transport.write_eof()
            transport.resume_reading()
            self._lingering = self._loop.call_later(_LINGER_S, transport.close)

    def _reply(self, reply: Reply, keeps_alive: bool, is_head: bool) -> None:
        status, headers, body = reply
        lines = _JSON_HEADERS if headers is JSON else _encoded(headers)
        if not keeps_alive:
            lines += b"connection: close\r\n"
        if status == 204:
            self._write(b"%b%b%b\r\n" % (_STATUS_LINES[status], self.date, lines))
        else:
            parts = (_STATUS_LINES[status], self.date, lines, len(body), b"" if is_head else body)
            self._write(b"%b%b%bcontent-length: %d\r\n\r\n%b" % parts)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


def _reply_to(error: Exception) -> Reply:
    if isinstance(error, RequestError):
        return _error(error.status, str(error))
    if isinstance(error, StoreUnavailable):
        return _error(503, f"the store is unavailable: {error}")
    _log.error("a route failed", exc_info=error)
    OWN_CODE.report(error)
    return _error(500, "internal error")


async def serve(routes: Routes, host: str, port: int) -> None:
    """Several processes may serve one port."""
    loop, family = asyncio.get_running_loop(), socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
    answering: set[asyncio.Task[None]] = set()

    def accept_all() -> None:
        """The loop's own server accepts one connection an iteration, which a burst of new ones would wait for."""
        try:
            for _ in range(_BACKLOG):
                accepted, _ = listener.accept()
                answering.add(task := loop.create_task(_Connection(routes).answer(accepted)))
                task.add_done_callback(answering.discard)
        except (BlockingIOError, ConnectionError):
            pass
        except OSError as error:
            _log.warning("no connection is accepted for up to a second: %s", error)
            loop.remove_reader(listener)

    with socket.create_server((host, port), family=family, backlog=_BACKLOG, reuse_port=True) as listener:
        listener.setblocking(False)
        # A pool's idle connections must stay open, so only this ends one whose client has vanished. Each inherits it.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        try:
            while True:
                _Connection.date = b"date: %b\r\n" % formatdate(usegmt=True).encode()
                loop.add_reader(listener, accept_all)
                await asyncio.sleep(1)
        finally:
            loop.remove_reader(listener)
