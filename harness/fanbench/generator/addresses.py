"""Resolves a target's name and connects to it. The address that answered last is tried first."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from aiohappyeyeballs import AddrInfoType, start_connection

from fanbench.generator.target import Target

# RFC 8305's Connection Attempt Delay.
_NEXT_ATTEMPT_S = 0.25
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.001, 0.1


class Addresses:
    def __init__(self, target: Target) -> None:
        self._host, self._port = target.endpoint
        self._is_unix_socket = target.is_unix_socket
        self._known: Sequence[AddrInfoType] = ()

    async def resolve(self) -> Sequence[AddrInfoType]:
        if self._is_unix_socket:
            return ()
        return self._known or await asyncio.to_thread(self._look_up)

    async def connect(self) -> socket.socket:
        """Returns a connected non-blocking socket. The caller sets the time limit."""
        if self._is_unix_socket:
            return await _connect_unix(self._host)
        known = await self.resolve()
        if len(known) > 1:
            with suppress(OSError):
                connected = await start_connection(known, happy_eyeballs_delay=_NEXT_ATTEMPT_S)
                with suppress(OSError):
                    peer = connected.getpeername()
                    self._known = sorted(known, key=lambda address: address[4] != peer)
                return connected
        # Also when all have failed: their joint error has no errno, which tells a shortage from a refusal.
        return await start_connection(known[:1])

    async def transport_arguments(self) -> dict[str, Any]:
        """Returns arguments for `create_connection`, which reaches a lone address more cheaply than `connect` does."""
        known = await self.resolve()
        if len(known) == 1:
            # An IPv6 address may have a zone, which only the name holds.
            host = self._host if "%" in self._host else known[0][4][0]
            return {"host": host, "port": self._port, "proto": socket.IPPROTO_TCP}
        return {"sock": await self.connect()}

    def connect_blocking(self, timeout_s: float) -> socket.socket:
        self._look_up()
        with closing(asyncio.new_event_loop()) as loop:
            try:
                connected = loop.run_until_complete(asyncio.wait_for(self.connect(), timeout_s))
            except TimeoutError:
                raise TimeoutError("timed out") from None
        connected.settimeout(timeout_s)
        return connected

    def _look_up(self) -> Sequence[AddrInfoType]:
        if self._is_unix_socket:
            return ()
        self._known = self._known or socket.getaddrinfo(
            self._host, self._port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )
        return self._known


async def _connect_unix(path: str) -> socket.socket:
    """A full listen queue refuses at once, and the event loop would take that for a connection in progress."""
    connection, pause_s = socket.socket(socket.AF_UNIX), _FIRST_RETRY_S
    try:
        connection.setblocking(False)
        while True:
            with suppress(BlockingIOError):
                connection.connect(path)
                return connection
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_RETRY_S)
    except BaseException:
        connection.close()
        raise
