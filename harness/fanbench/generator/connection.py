"""One HTTP/1.1 connection with at most one request in flight. It makes no object for a request."""

import asyncio
import re
from collections.abc import Callable, Sequence
from time import monotonic_ns
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from fanbench.core.history import NoStatus
from fanbench.generator.chunks import ExtensionFilter
from fanbench.generator.socket_options import reset_on_close

MAX_KEPT_REPLY_BYTES = 16 * 1024 * 1024
_MAX_HEAD_BYTES, _MOST_KEPT_HEADERS = 256 * 1024, 1_000
_HEADS = re.compile(rb"(?>HTTP/1\.[01] 1\d\d.*?\r\n\r\n)*+(.*?)\r\n\r\n", re.DOTALL)
_CHUNKED = re.compile(rb"\r\ntransfer-encoding:\s*[^\r]*chunked", re.IGNORECASE)
_HAS_LENGTH = re.compile(rb"\r\ncontent-length[ \t]*:", re.IGNORECASE)
_KEEP_ALIVE_TIMEOUT = re.compile(rb'\r\nkeep-alive:\s*[^\r]*\btimeout\s*=\s*"?(\d{1,9})', re.IGNORECASE)
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,9})\r\n")
_MOST_KNOWN_HEADS, _LONGEST_KNOWN_HEAD_BYTES = 4_096, 1_024

Finished = Callable[["Connection", int, int], None]
"""Takes the connection, the HTTP status or NoStatus, and the time."""


KnownHeads = dict[int, tuple[bytes, int]]
"""By a reply's whole length, the last head with that length that the parser accepted, and its status."""


class Reply(NamedTuple):
    status: int
    """The HTTP status or NoStatus."""
    headers: Sequence[tuple[bytes, bytes]] = ()
    """Their names are in lower case."""
    body: bytes = b""

    def header(self, name: bytes) -> list[bytes]:
        return [value.strip() for each, value in self.headers if each == name]

    @property
    def content(self) -> bytes:
        """The body, or a redirect's Location."""
        return b"".join(self.header(b"location")[-1:]) if 300 <= self.status < 400 else self.body


class Owner(Protocol):
    known_heads: KnownHeads
    note_first_bytes: Callable[["Connection", int], None]
    """Is called only for a connection's first reply and for one that comes in pieces, so that others cost nothing."""

    def forget(self, connection: "Connection", closed_by_server: bool) -> None: ...

    def note_idle_timeout(self, seconds: float) -> None: ...


def _new_parser(**callbacks: Callable[..., None]) -> HttpResponseParser:
    """httptools calls only what its protocol has, so each kind of request pays for just what it needs."""
    parser = HttpResponseParser(SimpleNamespace(**callbacks))
    # A client must accept a folded header (RFC 9112, 5.2) and a space after a chunk's size (7.1.1).
    parser.set_dangerous_leniencies(lenient_headers=True, lenient_spaces_after_chunk_size=True)
    return parser


class _FilteringParser:
    """Parses the rest of a reply whose chunk extensions llhttp has refused."""

    def __init__(self, parser: HttpResponseParser, head: bytes) -> None:
        self._parser, self._extensions = parser, ExtensionFilter()
        self.get_status_code, self.should_keep_alive = parser.get_status_code, parser.should_keep_alive
        parser.feed_data(head + b"\r\n\r\n")

    def feed_data(self, data: bytes) -> None:
        self._parser.feed_data(self._extensions.filter(data))


class Connection(asyncio.Protocol):
    __slots__ = (
        "_body",
        "_finished",
        "_headers",
        "_keeping_parser",
        "_known_heads",
        "_may_skip_parser",
        "_most_body_bytes",
        "_owner",
        "_parser",
        "_plain_parser",
        "_received",
        "_status",
        "batch",
        "index",
        "opened_ns",
        "replied_ns",
        "reusable",
        "transport",
        "write",
    )

    def __init__(self, finished: Finished, owner: Owner) -> None:
        self._finished = finished
        self._owner = owner
        self._known_heads = owner.known_heads
        self._may_skip_parser = False
        """Whether the next bytes begin a reply of which only the status matters. A first reply is always parsed."""
        self._body = bytearray()
        self._received = bytearray()
        """The beginning of a reply that comes in several pieces."""
        self._status = 0
        self._headers: list[tuple[bytes, bytes]] = []
        self._most_body_bytes = 0
        self._new_parsers()
        self._parser: HttpResponseParser | _FilteringParser = self._plain_parser
        self.reusable = True
        """The caller clears this before it sends a request that asks to close (RFC 9112, 9.6)."""
        self.opened_ns = 0, 0, 0
        """When connecting began, when the TLS handshake began, and when it was ready."""
        self.replied_ns = 0
        """When its last reply ended, or 0."""
        self.batch: Any = None
        """The caller's record of what is in flight, or None."""
        self.index = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # Otherwise uvloop holds a write until the end of the loop's iteration, after it was timed as sent.
        self.transport.set_write_buffer_limits(0)
        self.write = self.transport.write

    def keep_reply(self, most_body_bytes: int = MAX_KEPT_REPLY_BYTES) -> None:
        """Keeps the next reply's headers and body for `take_reply`. A longer body is cut somewhere beyond the limit."""
        self._parser, self._may_skip_parser, self._most_body_bytes = self._keeping_parser, False, most_body_bytes

    def expect_no_body(self) -> None:
        """The next reply answers HEAD, and ends with its headers whatever they say."""
        self._headers, self._may_skip_parser = [], False
        self._parser = _new_parser(on_header=self._keep_header, on_headers_complete=self._complete_head)

    def take_reply(self, status: int) -> Reply:
        reply, self._headers = Reply(status, self._headers, bytes(self._body)), []
        self._body.clear()
        return reply

    @property
    def is_mid_reply(self) -> bool:
        return bool(self._received)

    def data_received(self, data: bytes, arrived_ns: int = 0) -> None:
        now = arrived_ns or monotonic_ns()
        if self.batch is None:
            return self.close()
        # Most replies come whole, and repeat an earlier head byte for byte.
        if self._may_skip_parser and (known := self._known_heads.get(len(data))) and data.startswith(known[0]):
            self.replied_ns = now
            return self._finished(self, known[1], now)
        return self._parse(data, now)

    def _parse(self, data: bytes, now: int) -> None:
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            if not self._reparse_without_extensions(data):
                self.reusable = False
                self._status = self._status or NoStatus.malformed_reply
        if status := self._status:
            if not self.replied_ns:
                if not self._received:
                    self._owner.note_first_bytes(self, now)
                self._read_keep_alive(bytes(self._received) + data)
            elif self._may_skip_parser and self.reusable:
                self._learn(data, status)
            self.replied_ns = now
            self._status = 0
            if self._received:
                self._received.clear()
            self._parser, self._may_skip_parser = self._plain_parser, True
            self._finished(self, status, now)
        else:
            self._may_skip_parser = False
            if not self._received:
                self._owner.note_first_bytes(self, now)
            if len(self._received) < _MAX_HEAD_BYTES:
                self._received += data

    def _learn(self, reply: bytes, status: int) -> None:
        """Remembers the head of a reply that came whole, if its Content-Length alone said where it ended."""
        head = reply[: reply.find(b"\r\n\r\n", 0, _LONGEST_KNOWN_HEAD_BYTES) + 4]
        lower = head.lower()
        if status in (204, 304) or head[9:12] != b"%d" % status or b"transfer-encoding" in lower:
            return
        if (length := _LENGTH.search(lower)) and len(head) + int(length[1]) == len(reply):
            if len(self._known_heads) >= _MOST_KNOWN_HEADS:
                self._known_heads.clear()
            self._known_heads[len(reply)] = head, status

    def eof_received(self) -> None:
        # `connection_lost` comes one loop iteration later, and a request could be sent in between.
        if self.batch is None:
            self._owner.forget(self, closed_by_server=True)
        self.reusable = False

    def connection_lost(self, exc: Exception | None) -> None:
        self.reusable = False
        self._owner.forget(self, closed_by_server=True)
        if self.batch is not None:
            # With neither a length nor chunks, closing is how the body ends.
            heads = _HEADS.match(self._received)
            ended = exc is None and heads and not (_HAS_LENGTH.search(heads[1]) or _CHUNKED.search(heads[1]))
            self._finished(
                self, self._parser.get_status_code() if ended else NoStatus.connection_closed, monotonic_ns()
            )

    def close(self) -> None:
        self.reusable = False
        self._owner.forget(self, closed_by_server=False)
        self.transport.abort()

    def abandon(self) -> None:
        """Makes `close` reset it. A plain close would hold its port for a minute if the server hangs."""
        self.reusable = False
        if (connected := self.transport.get_extra_info("socket")) is not None:
            reset_on_close(connected)

    def _new_parsers(self) -> None:
        self._plain_parser = _new_parser(on_message_complete=self._complete)
        self._keeping_parser = _new_parser(
            on_message_complete=self._complete_kept, on_header=self._keep_header, on_body=self._keep_body
        )

    def _reparse_without_extensions(self, data: bytes) -> bool:
        reply, keeps_body = bytes(self._received) + data, self._parser is self._keeping_parser
        if self._status or len(self._received) >= _MAX_HEAD_BYTES or isinstance(self._parser, _FilteringParser):
            return False
        if not (heads := _HEADS.match(reply)) or not _CHUNKED.search(heads[1]):
            return False
        # A parser that has refused something refuses everything after it.
        self._new_parsers()
        self.take_reply(0)
        try:
            self._parser = _FilteringParser(self._keeping_parser if keeps_body else self._plain_parser, heads[1])
            self._parser.feed_data(reply[heads.end() :])
        except (HttpParserError, HttpParserUpgrade):
            return False
        return True

    def _read_keep_alive(self, reply: bytes) -> None:
        if self.reusable and (heads := _HEADS.match(reply)) and (timeout := _KEEP_ALIVE_TIMEOUT.search(heads[1])):
            if seconds := int(timeout[1]):
                self._owner.note_idle_timeout(seconds)
            else:
                self.reusable = False

    def _complete(self) -> None:
        status = self._parser.get_status_code()
        if self._status:
            # A second reply to one request: what comes next cannot be trusted.
            self.reusable = False
        elif not 100 <= status < 200:
            self._status = status or NoStatus.malformed_reply
            if not self._parser.should_keep_alive():
                self.reusable = False

    def _complete_head(self) -> None:
        """llhttp does not know the request, and would take a reply with no length to end with the connection."""
        parser, reusable = cast(HttpResponseParser, self._parser), self.reusable and not self._status
        self._complete()
        options = b",".join(value.lower() for name, value in self._headers if name == b"connection")
        persists = parser.get_http_version() == "1.1" or b"keep-alive" in options
        self.reusable = reusable and persists and b"close" not in options

    def _complete_kept(self) -> None:
        self._complete()
        if not self._status:
            # These were the headers of an interim reply.
            self._headers.clear()

    def _keep_header(self, name: bytes, value: bytes) -> None:
        if len(self._headers) < _MOST_KEPT_HEADERS:
            self._headers.append((name.lower(), value))

    def _keep_body(self, data: bytes) -> None:
        if len(self._body) < self._most_body_bytes:
            self._body += data
