"""Reads replies when the generator wakes to send, so that they need not wake it.

That makes no reply look slower, because each is timed by the kernel's timestamp of its arrival. The event loop gives
no timestamps, so this takes over the reading of its sockets, and leaves it the writing and the closing.
"""

import asyncio
import select
import socket
import sys
from collections.abc import Callable, Set
from contextlib import suppress
from itertools import islice
from time import monotonic_ns, time_ns
from typing import Any

from fanbench.core.units import NS_PER_S
from fanbench.generator.connection import Connection
from fanbench.generator.socket_options import TIMESPEC, TIMESTAMP_BYTES, ask_for_timestamps

# A reply this long may fill the socket's window, and would then wait for the next poll.
_READ_BYTES = 32 * 1024
# Taking over a whole pool at once would show as lag.
_ADOPTED_AT_ONCE = 16


class ReplyPoller:
    def __init__(self, lacks_timestamps: bool) -> None:
        """A reply over TLS or a Unix socket has no timestamp, and is left to the event loop."""
        self._epoll = select.epoll() if sys.platform == "linux" and not lacks_timestamps else None
        self._sockets: dict[int, tuple[Connection, Callable[[int, int], Any]]] = {}
        self._adopted: dict[Connection, socket.socket] = {}
        self._suits_replies = True
        self._has_timestamps = False
        self._polled_ns = 0
        self._wakes_loop = False

    @property
    def is_deferring(self) -> bool:
        """Whether some replies are read only when `poll` is called."""
        return bool(self._adopted) and not self._wakes_loop

    def defer(self, wanted: bool, connections: Set[Connection]) -> None:
        """Is called every few milliseconds. Until the kernel gives timestamps, replies are read as they come."""
        if self._epoll is None:
            return
        wanted = wanted and self._suits_replies
        if wanted and len(self._adopted) < len(connections):
            for connection in list(
                islice((each for each in connections if each not in self._adopted), _ADOPTED_AT_ONCE)
            ):
                self._adopt(self._epoll, connection)
        self._wake_loop(self._epoll, bool(self._adopted) and not (wanted and self._has_timestamps))

    def release(self, connection: Connection) -> None:
        if self._epoll is not None and (own := self._adopted.pop(connection, None)) is not None:
            del self._sockets[descriptor := own.detach()]
            # A write that failed has closed it already.
            with suppress(OSError):
                self._epoll.unregister(descriptor)

    def poll(self) -> None:
        if self._epoll is None or not (sockets := self._sockets):
            return
        earliest_ns, self._polled_ns = self._polled_ns, monotonic_ns()
        ready = self._epoll.poll(0)
        # Timestamps are on the wall clock. In this order, a pause between the two readings cannot shorten a latency.
        wall_ns, latest_ns = time_ns(), monotonic_ns()
        offset_ns, unpack, stamps = wall_ns - latest_ns, TIMESPEC.unpack, None
        for descriptor, _ in ready:
            try:
                connection, receive = sockets[descriptor]
                data, stamps, _, _ = receive(_READ_BYTES, TIMESTAMP_BYTES)
            except (KeyError, BlockingIOError):
                continue
            except OSError as error:
                self._end(connection, error)
                continue
            if stamps and 0 < len(data) < _READ_BYTES:
                seconds, nanoseconds = unpack(stamps[0][2])
                arrived_ns = seconds * NS_PER_S + nanoseconds - offset_ns
                # The wall clock may have been set meanwhile.
                connection.data_received(data, arrived_ns if earliest_ns <= arrived_ns <= latest_ns else 0)
            else:
                self._read_unusual(connection, data)
        if stamps:
            self._has_timestamps = True

    def close(self) -> None:
        """Is called after the connections have been released."""
        if self._epoll is not None:
            self._wake_loop(self._epoll, False)
            self._epoll.close()

    def _adopt(self, epoll: "select.epoll", connection: Connection) -> None:
        if connection.transport.is_closing():
            return
        descriptor = connection.transport.get_extra_info("socket").fileno()
        own = self._adopted[connection] = socket.socket(fileno=descriptor)
        own.setblocking(False)
        with suppress(OSError):
            ask_for_timestamps(own)
        connection.transport.pause_reading()
        self._sockets[descriptor] = connection, own.recvmsg
        epoll.register(descriptor, select.EPOLLIN)

    def _read_unusual(self, connection: Connection, data: bytes) -> None:
        """Deferring would lengthen a long reply, and one that ends with its connection, since that has no timestamp."""
        if not data:
            self._suits_replies &= not connection.is_mid_reply
            return self._end(connection, None)
        if len(data) == _READ_BYTES:
            self._suits_replies = False
            self.release(connection)
            connection.transport.resume_reading()
        return connection.data_received(data)

    def _end(self, connection: Connection, error: OSError | None) -> None:
        connection.connection_lost(error)
        connection.transport.abort()

    def _wake_loop(self, epoll: "select.epoll", wanted: bool) -> None:
        if wanted and not self._wakes_loop:
            asyncio.get_running_loop().add_reader(epoll.fileno(), self.poll)
        elif self._wakes_loop and not wanted:
            asyncio.get_running_loop().remove_reader(epoll.fileno())
        self._wakes_loop = wanted
