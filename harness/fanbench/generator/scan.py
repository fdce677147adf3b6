"""Sends any number of requests as fast as the server answers them, and keeps none of the replies."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice

import uvloop

from fanbench.core.history import NoStatus
from fanbench.generator.connection import Connection
from fanbench.generator.pool import Pool
from fanbench.generator.target import Target

_ADDRESSED_AT_ONCE = 256

Take = Callable[[int, int, bytes], bool]
"""Takes a request's key, and the status and body of its reply. Returns whether to go on."""


def scan(target: Target, timeout_s: float, requests: Iterable[tuple[int, bytes]], at_once: int, take: Take) -> None:
    """Each request comes with a key. If the server cannot be reached or falls silent, `take` is told so last."""
    uvloop.run(_Scan(target, timeout_s, requests, at_once, take).run())


class _Scan:
    def __init__(
        self, target: Target, timeout_s: float, requests: Iterable[tuple[int, bytes]], at_once: int, take: Take
    ) -> None:
        self._target, self._timeout_s, self._take = target, timeout_s, take
        self._requests = iter(requests)
        self._next: list[tuple[int, bytes]] = []
        self._in_flight = self._replies = 0
        self._pool = Pool(target, at_once, timeout_s, self._finished, self._connected, self._fail, self._grow)

    async def run(self) -> None:
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if not self._has_next():
            return
        try:
            self._grow()
            while not self._ended.done():
                replies = self._replies
                await asyncio.wait([self._ended], timeout=self._timeout_s)
                if replies == self._replies:
                    self._fail(NoStatus.timed_out)
        finally:
            self._end()
            self._pool.close()

    def _has_next(self) -> bool:
        if not self._next and (taken := list(islice(self._requests, _ADDRESSED_AT_ONCE))):
            keys, requests = zip(*taken, strict=True)
            self._next = list(zip(keys, self._target.addressed(list(requests)), strict=True))[::-1]
        return bool(self._next)

    def _grow(self) -> None:
        if not self._ended.done() and self._has_next():
            self._pool.grow(self._pool.most, self._pool.most)

    def _connected(self) -> None:
        self._send(self._pool.idle.pop())

    def _send(self, connection: Connection) -> None:
        if self._ended.done() or not connection.reusable or not self._has_next():
            # A server with a worker for each connection needs this one for those that wait.
            connection.close()
            if not self._in_flight and not self._has_next():
                self._end()
            return
        connection.batch, request = self._next.pop()
        self._in_flight += 1
        connection.keep_reply()
        connection.write(request)

    def _finished(self, connection: Connection, status: int, now: int) -> None:
        key, connection.batch = connection.batch, None
        self._in_flight -= 1
        self._replies += 1
        if not self._ended.done() and not self._take(key, status, connection.take_reply(status).content):
            self._end()
        self._send(connection)

    def _fail(self, status: NoStatus) -> None:
        if not self._ended.done():
            self._take(0, status, b"")
            self._end()

    def _end(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)
