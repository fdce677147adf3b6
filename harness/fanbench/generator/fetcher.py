"""Sends awaitable requests on the generator's kind of connection, for what is not on a schedule."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from time import monotonic_ns

import uvloop

from fanbench.core.errors import ServiceError
from fanbench.core.history import NoStatus, describe_status, is_ok
from fanbench.generator.connection import Connection, Reply
from fanbench.generator.encoding import asks_to_close, is_safe
from fanbench.generator.pool import Pool
from fanbench.generator.target import Target


class Fetcher:
    def __init__(self, target: Target, connections: int, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._slots = asyncio.Semaphore(connections)
        self._changed = asyncio.Event()
        self._waiting = self._refusals = 0
        self._refusal = NoStatus.could_not_connect
        self.pool = Pool(
            target, connections, timeout_s, self._finished, self._changed.set, self._refused, self._changed.set
        )

    async def fetch(self, request: bytes, must_wait: Callable[[], None] | None = None) -> tuple[int, int, bytes]:
        """Returns the time of sending, the status and the body. `must_wait` is called if no connection is free."""
        if must_wait is not None and self._slots.locked():
            must_wait()
        sent_ns, reply = await self.fetch_reply(request)
        return sent_ns, reply.status, reply.content

    async def fetch_reply(self, request: bytes) -> tuple[int, Reply]:
        async with self._slots:
            while (connection := await self._take_connection()) is not None:
                sent_ns = monotonic_ns()
                reply = await self._exchange(connection, request)
                was_closed = reply.status == NoStatus.connection_closed
                if not (was_closed and self.pool.met_idle_timeout(connection, sent_ns) and is_safe(request)):
                    return sent_ns, reply
            return monotonic_ns(), Reply(self._refusal)

    async def _take_connection(self) -> Connection | None:
        refusals = self._refusals
        self._waiting += 1
        try:
            while not self.pool.idle:
                if self._refusals != refusals:
                    return None
                self._changed.clear()
                self.pool.grow(self._waiting, most_new=1)
                await self._changed.wait()
            return self.pool.idle.pop()
        finally:
            self._waiting -= 1

    async def _exchange(self, connection: Connection, request: bytes) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        connection.batch = reply
        if request.startswith(b"HEAD "):
            connection.expect_no_body()
        else:
            connection.keep_reply()
        connection.reusable = not asks_to_close(request)
        connection.write(request)
        try:
            await asyncio.wait([reply], timeout=self._timeout_s)
        finally:
            # Also when the caller gives up, or the connection would count against the bound for ever.
            if not reply.done():
                connection.abandon()
                self._finished(connection, NoStatus.timed_out, 0)
        return reply.result()

    def _finished(self, connection: Connection, status: int, now: int) -> None:
        reply, connection.batch = connection.batch, None
        reply.set_result(connection.take_reply(status))
        if connection.reusable:
            self.pool.idle.append(connection)
            self._changed.set()
        else:
            connection.close()

    def _refused(self, status: NoStatus) -> None:
        self._refusals, self._refusal = self._refusals + 1, status
        self._changed.set()


def send_all(target: Target, requests: Iterable[bytes], at_once: int, timeout_s: float) -> list[tuple[int, bytes]]:
    """Returns the status and body of each request, in order. It stops soon after the first that is not ok."""
    replies: dict[int, tuple[int, bytes]] = {}
    pending = enumerate(requests)

    async def send() -> None:
        fetcher = Fetcher(target, at_once, timeout_s)
        going = True

        async def send_in_sequence() -> None:
            nonlocal going
            while going and (taken := next(pending, None)):
                _, status, body = await fetcher.fetch(target.addressed([taken[1]])[0])
                replies[taken[0]] = status, body
                going = going and is_ok(status)

        try:
            await asyncio.gather(*(send_in_sequence() for _ in range(at_once)))
        finally:
            fetcher.pool.close()

    uvloop.run(send())
    return [replies[number] for number in range(len(replies))]


def all_ok(route: str, replies: Sequence[tuple[int, bytes]]) -> Sequence[tuple[int, bytes]]:
    for status, _ in replies:
        if not is_ok(status):
            raise ServiceError(f"seeding the target failed at {route}: {describe_status(status)}")
    return replies
