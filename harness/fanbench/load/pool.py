"""A bounded set of connections that grows on demand and replaces those that close."""

import asyncio
import socket
from collections.abc import Callable

from fanbench.load.connection import Connection, Finished
from fanbench.load.target import Target


class Pool:
    def __init__(
        self,
        target: Target,
        most: int,
        timeout_s: float,
        finished: Finished,
        available: Callable[[Connection], None],
        refused: Callable[[], None],
        lost: Callable[[], None],
    ) -> None:
        """`available` gets each new connection, `refused` each failure to connect, `lost` each closing."""
        self._target = target
        self._tls = target.tls_context()
        self._address = target.host
        self._most = most
        self._timeout_s = timeout_s
        self._finished, self._available, self._refused, self._lost = finished, available, refused, lost
        self._connecting: set[asyncio.Task[None]] = set()
        self.open: set[Connection] = set()
        self.idle: list[Connection] = []
        """Used from the end, so that the fewest connections stay warm."""

    async def warm(self, connections: int) -> None:
        """Connect before the clock starts, and settle on the address that answered."""
        self.grow(connections, most_new=connections)
        if self._connecting:
            await asyncio.wait(self._connecting)

    def grow(self, wanted: int, most_new: int) -> None:
        """Have this many connections on the way, as far as the bound allows."""
        for _ in range(min(most_new, min(wanted, self._most - len(self.open)) - len(self._connecting))):
            self._connecting.add(asyncio.get_running_loop().create_task(self._connect()))

    def close(self) -> None:
        self._most = 0
        for task in self._connecting:
            task.cancel()
        for connection in list(self.open):
            connection.close()

    async def _connect(self) -> None:
        connection = None
        try:
            async with asyncio.timeout(self._timeout_s):
                transport, connection = await asyncio.get_running_loop().create_connection(
                    lambda: Connection(self._finished, self._closed),
                    self._address,
                    self._target.port,
                    ssl=self._tls,
                    server_hostname=self._target.host if self._tls else None,
                    proto=socket.IPPROTO_TCP,
                )
            self._address = (transport.get_extra_info("peername") or [self._address])[0]
        except OSError:
            pass
        finally:
            self._connecting.discard(asyncio.current_task())
        if connection is not None and connection.reusable:
            self.open.add(connection)
            self._available(connection)
        else:
            self._refused()

    def _closed(self, connection: Connection) -> None:
        if connection in self.open:
            self.open.remove(connection)
            if connection.batch is None and connection in self.idle:
                self.idle.remove(connection)
            self._lost()
