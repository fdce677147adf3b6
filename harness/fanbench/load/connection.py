"""One HTTP/1.1 connection with at most one request in flight. It makes no object for a request."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic_ns
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from fanbench.model.history import Fault

MAX_KEPT_REPLY_BYTES = 16 * 1024 * 1024
_MAX_HEAD_BYTES = 256 * 1024
_INTERIM_HEADS = re.compile(rb"(?:HTTP/1\.[01] 1\d\d.*?\r\n\r\n)*", re.DOTALL)
_FRAMED = re.compile(rb"\r\n(?:content-length:|transfer-encoding:[^\r]*chunked)", re.IGNORECASE)

Finished = Callable[["Connection", int, int], None]
"""Takes the connection, the status or Fault, and the time."""


class _Callbacks:
    """httptools calls only what its protocol has, so each kind of request pays for just what it needs."""

    def __init__(self, **callbacks: Callable[..., None]) -> None:
        self.__dict__.update(callbacks)


class Connection(asyncio.Protocol):
    __slots__ = (
        "_body",
        "_closed",
        "_finished",
        "_head",
        "_keeping_parser",
        "_location",
        "_parser",
        "_plain_parser",
        "_status",
        "_transport",
        "batch",
        "index",
        "reusable",
        "write",
    )

    def __init__(self, finished: Finished, closed: Callable[["Connection"], None]) -> None:
        self._finished = finished
        self._closed = closed
        self._body = bytearray()
        self._head = b""
        self._status = 0
        self._plain_parser = self._parser = HttpResponseParser(_Callbacks(on_message_complete=self._complete))
        self._location = b""
        self._keeping_parser = HttpResponseParser(
            _Callbacks(on_message_complete=self._complete_kept, on_header=self._note_header, on_body=self._keep)
        )
        self.reusable = True
        self.batch: Any = None
        """The owner's note of what is in flight, or None."""
        self.index = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise uvloop holds a write until the end of the loop's turn, after it was timed as sent.
        self._transport.set_write_buffer_limits(0)
        self.write = self._transport.write

    def expect_body(self) -> None:
        """Keep the next reply's body, or of a redirect its Location, for `take_body`."""
        self._parser = self._keeping_parser

    def expect_no_body(self) -> None:
        """The next reply answers HEAD, and ends with its headers whatever they say."""
        self._parser = HttpResponseParser(_Callbacks(on_headers_complete=self._complete))

    def take_body(self) -> bytes:
        body = bytes(self._body)
        self._body.clear()
        return body

    def data_received(self, data: bytes) -> None:
        now = monotonic_ns()
        if self.batch is None:
            return self.close()
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self.reusable = False
            self._status = self._status or Fault.malformed_reply
        if status := self._status:
            self._status = 0
            self._head = b""
            self._parser = self._plain_parser
            self._finished(self, status, now)
        elif len(self._head) < _MAX_HEAD_BYTES and not self._final_head():
            self._head += data
        return None

    def connection_lost(self, exc: Exception | None) -> None:
        self.reusable = False
        self._closed(self)
        if self.batch is not None:
            # With neither a length nor chunks, closing is how the body ends.
            head = self._final_head()
            ended = exc is None and head and not _FRAMED.search(head)
            self._finished(self, self._parser.get_status_code() if ended else Fault.connection_closed, monotonic_ns())

    def close(self) -> None:
        self.reusable = False
        self._closed(self)
        self._transport.abort()

    def _complete(self) -> None:
        status = self._parser.get_status_code()
        if self._status:
            # A second reply to one request: what comes next cannot be trusted.
            self.reusable = False
        elif not 100 <= status < 200:
            self._status = status or Fault.malformed_reply
            self.reusable = self._parser.should_keep_alive()

    def _complete_kept(self) -> None:
        if 300 <= self._parser.get_status_code() < 400:
            self._body[:] = self._location
        self._location = b""
        self._complete()

    def _note_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"location":
            self._location = value

    def _keep(self, data: bytes) -> None:
        if len(self._body) < MAX_KEPT_REPLY_BYTES:
            self._body += data

    def _final_head(self) -> bytes:
        interim = _INTERIM_HEADS.match(self._head)
        head, blank_line, _ = self._head[interim.end() if interim else 0 :].partition(b"\r\n\r\n")
        return head if blank_line else b""
