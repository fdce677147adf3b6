"""Connections to one server. Each is opened for a request that needs it, and closed before the server would."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic_ns

from fanbench.core.history import NoStatus
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.generator.addresses import Addresses
from fanbench.generator.connection import Connection, Finished, KnownHeads
from fanbench.generator.polling import ReplyPoller
from fanbench.generator.shortages import status_of
from fanbench.generator.target import Target

# A server with a worker for each connection can do nothing else while it waits for the first request.
_UNUSED_S = 0.01
# More would only repeat their SYNs at a server whose listen queue is full.
_MOST_CONNECTING = 1_024
# No server has a shorter keep-alive timeout, so an earlier close is a failure of the server's.
_LEAST_IDLE_TIMEOUT_NS = 250 * NS_PER_MS
# A close that crossed a request arrives within a round trip.
_LONGEST_ROUND_TRIP_NS = 500 * NS_PER_MS
_IDLE_CHECK_S = 0.05


class Pool:
    def __init__(
        self,
        target: Target,
        most: int,
        timeout_s: float,
        finished: Finished,
        available: Callable[[], None],
        refused: Callable[[NoStatus], None],
        lost: Callable[[], None],
        poller: ReplyPoller | None = None,
        first_bytes: Callable[[Connection, int], None] = lambda connection, now: None,
    ) -> None:
        """`available` is called for each new connection, `refused` for each failed one and `lost` for each closing."""
        self._target, self._poller = target, poller
        self._tls = target.tls_context()
        self._addresses = Addresses(target)
        self._timeout_s = timeout_s
        self._finished, self._available, self._refused, self._lost = finished, available, refused, lost
        self._connecting: set[asyncio.Task[None]] = set()
        self._longest_idle_ns: int | None = None
        self._idle_check: asyncio.TimerHandle | None = None
        self.note_first_bytes = first_bytes
        self.most = most
        self.open: set[Connection] = set()
        self.idle: deque[Connection] = deque()
        """Connections are taken from the right, where new ones are put."""
        self.known_heads: KnownHeads = {}
        self.most_open = 0
        self.shortages: set[int] = set()
        """The errno of each thing that this machine ran out of."""

    async def prepare(self) -> None:
        """Looks the name up and finds which of several addresses answers, before the clock starts."""
        with suppress(OSError):
            async with asyncio.timeout(self._timeout_s):
                if len(await self._addresses.resolve()) > 1:
                    (await self._addresses.connect()).close()

    def grow(self, wanted: int, most_new: int) -> None:
        """Starts connecting until `wanted` connections are on the way, as far as the limit allows."""
        allowed = min(wanted, self.most - len(self.open), _MOST_CONNECTING)
        for _ in range(min(most_new, allowed - len(self._connecting))):
            self._connecting.add(asyncio.get_running_loop().create_task(self._connect()))

    def trim(self) -> None:
        """Closes idle connections beyond the limit."""
        while self.idle and len(self.open) > self.most:
            self.idle[0].close()

    def met_idle_timeout(self, connection: Connection, sent_ns: int) -> bool:
        """Returns whether a connection that closed with no reply was being closed as idle when the request was sent.

        If so, no other that has been idle for long is left, so a request cannot meet this twice (RFC 9112, 9.3.1).
        """
        now, idle_ns = monotonic_ns(), sent_ns - connection.replied_ns
        if not connection.replied_ns or connection.is_mid_reply:
            return False
        if idle_ns < _LEAST_IDLE_TIMEOUT_NS or now - sent_ns > _LONGEST_ROUND_TRIP_NS:
            return False
        self.note_idle_timeout(idle_ns / NS_PER_S)
        self._close_idle_since(now - _LEAST_IDLE_TIMEOUT_NS // 2)
        return True

    def note_idle_timeout(self, seconds: float) -> None:
        """Records the server's keep-alive timeout, which it has announced or been seen to apply."""
        longest_ns = round(max(seconds / 2, seconds - 1) * NS_PER_S)
        self._longest_idle_ns = min(longest_ns, self._longest_idle_ns or longest_ns)
        if self._idle_check is None and self.most:
            self._idle_check = asyncio.get_running_loop().call_later(_IDLE_CHECK_S, self._close_idle_periodically)

    def forget(self, connection: Connection, closed_by_server: bool) -> None:
        if connection in self.open:
            self.open.remove(connection)
            if self._poller is not None:
                self._poller.release(connection)
            if connection.batch is None and connection in self.idle:
                self.idle.remove(connection)
                idle_ns = monotonic_ns() - connection.replied_ns
                if closed_by_server and connection.replied_ns and idle_ns >= _LEAST_IDLE_TIMEOUT_NS:
                    self.note_idle_timeout(idle_ns / NS_PER_S)
            self._lost()

    def close(self) -> None:
        self.most = 0
        if self._idle_check is not None:
            self._idle_check.cancel()
        for task in self._connecting:
            task.cancel()
        for connection in [*self.idle, *self.open.difference(self.idle)]:
            connection.close()

    async def _connect(self) -> None:
        loop, connection, status = asyncio.get_running_loop(), None, NoStatus.could_not_connect
        try:
            async with asyncio.timeout(self._timeout_s):
                connection = await self._open()
        except OSError as error:
            if (status := status_of(error)) is not NoStatus.could_not_connect:
                self.shortages.add(error.errno or 0)
        finally:
            self._connecting.discard(asyncio.current_task())
        if connection is None or not connection.reusable:
            return self._refused(status)
        self.open.add(connection)
        self.most_open = max(self.most_open, len(self.open))
        self.idle.append(connection)
        self._available()
        if connection.batch is None:
            # Its request has found another connection, or been given up.
            loop.call_later(_UNUSED_S, self._close_if_unused, connection)
        return None

    async def _open(self) -> Connection:
        loop, began_ns = asyncio.get_running_loop(), monotonic_ns()
        create: Callable[..., Awaitable[tuple[object, Connection]]] = loop.create_connection
        if self._target.is_unix_socket:
            create = loop.create_unix_connection
        if self._tls:
            # Connected first, so that the handshake is timed apart.
            arguments = {
                "sock": await self._addresses.connect(),
                "ssl": self._tls,
                "server_hostname": self._target.host,
            }
        else:
            arguments = await self._addresses.transport_arguments()
        connected_ns = monotonic_ns()
        _, connection = await create(lambda: Connection(self._finished, self), **arguments)
        ready_ns = monotonic_ns()
        connection.opened_ns = began_ns, connected_ns if self._tls else ready_ns, ready_ns
        return connection

    def _close_if_unused(self, connection: Connection) -> None:
        if connection.batch is None and not connection.replied_ns and connection in self.open:
            connection.close()

    def _close_idle_periodically(self) -> None:
        assert self._longest_idle_ns is not None
        self._close_idle_since(monotonic_ns() - self._longest_idle_ns)
        self._idle_check = asyncio.get_running_loop().call_later(_IDLE_CHECK_S, self._close_idle_periodically)

    def _close_idle_since(self, moment_ns: int) -> None:
        for connection in [each for each in self.idle if 0 < each.replied_ns < moment_ns]:
            connection.close()
