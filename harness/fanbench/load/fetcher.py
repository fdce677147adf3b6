"""Awaitable requests on the generator's kind of connection, for what is not on a schedule."""

import asyncio
from collections.abc import Iterable, Sequence
from time import monotonic_ns

import uvloop

from fanbench.load.connection import Connection
from fanbench.load.pool import Pool
from fanbench.load.target import Target
from fanbench.model.errors import ServiceError
from fanbench.model.history import Fault, describe_status, is_ok


class Fetcher:
    def __init__(self, target: Target, connections: int, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._connections = connections
        self._slots = asyncio.Semaphore(connections)
        self._changed = asyncio.Event()
        self._refusals = 0
        self.pool = Pool(
            target, connections, timeout_s, self._finished, self._available, self._refused, self._changed.set
        )

    async def fetch(self, request: bytes) -> tuple[int, int, bytes]:
        """When it was sent, the status or Fault, and the body."""
        async with self._slots:
            refusals = self._refusals
            while not self.pool.idle:
                if self._refusals != refusals:
                    return monotonic_ns(), Fault.could_not_connect, b""
                self._changed.clear()
                self.pool.grow(self._connections, most_new=1)
                await self._changed.wait()
            connection = self.pool.idle.pop()
            reply: asyncio.Future[tuple[int, bytes]] = asyncio.get_running_loop().create_future()
            connection.batch = reply
            connection.expect_body()
            sent_ns = monotonic_ns()
            connection.write(request)
            await asyncio.wait([reply], timeout=self._timeout_s)
            if not reply.done():
                connection.reusable = False
                self._finished(connection, Fault.timed_out, 0)
            return sent_ns, *reply.result()

    def _finished(self, connection: Connection, status: int, now: int) -> None:
        reply, connection.batch = connection.batch, None
        reply.set_result((status, connection.take_body()))
        if connection.reusable:
            self._available(connection)
        else:
            connection.close()

    def _available(self, connection: Connection) -> None:
        self.pool.idle.append(connection)
        self._changed.set()

    def _refused(self) -> None:
        self._refusals += 1
        self._changed.set()


def send_all(target: Target, requests: Iterable[bytes], at_once: int, timeout_s: float) -> list[tuple[int, bytes]]:
    """The status and body of each, in order. It stops soon after the first that is not ok."""
    replies: dict[int, tuple[int, bytes]] = {}
    pending = enumerate(requests)

    async def send() -> None:
        fetcher = Fetcher(target, at_once, timeout_s)
        going = True

        async def lane() -> None:
            nonlocal going
            while going and (taken := next(pending, None)):
                _, status, body = await fetcher.fetch(target.addressed([taken[1]])[0])
                replies[taken[0]] = status, body
                going = going and is_ok(status)

        try:
            await asyncio.gather(*(lane() for _ in range(at_once)))
        finally:
            fetcher.pool.close()

    uvloop.run(send())
    return [replies[number] for number in range(len(replies))]


def all_ok(route: str, replies: Sequence[tuple[int, bytes]]) -> Sequence[tuple[int, bytes]]:
    for status, _ in replies:
        if not is_ok(status):
            raise ServiceError(f"seeding the target failed at {route}: {describe_status(status)}")
    return replies
