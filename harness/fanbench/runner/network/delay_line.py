"""Passes bytes between pairs of sockets, each chunk a fixed time after it arrived.

The time counts from the kernel's timestamp of the arrival, and the timer is set early by the usual time that it takes
to wake and send. The relay's own overhead is therefore part of the delay, and is not added to it.
"""

import asyncio
import heapq
import itertools
import socket
import time
from collections import Counter
from contextlib import suppress
from enum import Enum, auto

from fanbench.core.units import NS_PER_S
from fanbench.generator.socket_options import TIMESPEC, TIMESTAMP_BYTES, ask_for_timestamps, reset_on_close
from fanbench.generator.timer import new_timer

MOST_HELD_BYTES = 4 << 20
"""In each direction of a connection. Beyond it the relay stops reading, and TCP holds the sender back."""
LATENESS_STEP_NS = 5_000

_CHUNK_BYTES = 64 << 10
# A chunk costs memory beside its bytes, so that tiny ones are bounded too.
_CHUNK_OVERHEAD_BYTES = 256
_EARLY_STEP_NS, _MOST_EARLY_NS = 2_000, 150_000


class _End(Enum):
    closed = auto()
    reset = auto()


def stamp_arrivals(tcp: socket.socket) -> None:
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ask_for_timestamps(tcp)


def receive(connection: socket.socket) -> tuple[bytes, int]:
    """Also returns when the data arrived, on the monotonic clock. For a Unix socket that is the present."""
    data, stamps, _, _ = connection.recvmsg(_CHUNK_BYTES, TIMESTAMP_BYTES)
    if not stamps:
        return data, time.monotonic_ns()
    seconds, nanoseconds = TIMESPEC.unpack(stamps[0][2])
    return data, time.monotonic_ns() - max(0, time.time_ns() - seconds * NS_PER_S - nanoseconds)


def reset(connection: socket.socket) -> None:
    reset_on_close(connection)
    connection.close()


class DelayLine:
    def __init__(self, one_way_ns: int) -> None:
        self.one_way_ns = one_way_ns
        self.lateness: Counter[int] = Counter()
        """How many chunks were late by each number of steps."""
        self._held: list[tuple[int, int, _Direction, bytes | _End]] = []
        self._numbers = itertools.count()
        self._timer = new_timer(self._release)
        self._most_early_ns = min(_MOST_EARLY_NS, one_way_ns)
        self._early_ns = self._most_early_ns // 2

    def join(self, client: socket.socket, server: socket.socket) -> None:
        there, back = _Direction(self, client, server), _Direction(self, server, client)
        there.opposite, back.opposite = back, there
        for each in (client, server):
            each.setblocking(False)
        there.resume()
        back.resume()

    def hold(self, due_ns: int, direction: "_Direction", item: bytes | _End) -> None:
        heapq.heappush(self._held, entry := (due_ns, next(self._numbers), direction, item))
        if self._held[0] is entry:
            self._release()

    def _release(self) -> None:
        held = self._held
        while held and time.monotonic_ns() >= held[0][0] - self._early_ns:
            due_ns, _, direction, item = heapq.heappop(held)
            direction.deliver(item)
            late_ns = time.monotonic_ns() - due_ns
            self.lateness[max(0, late_ns) // LATENESS_STEP_NS] += 1
            # Equal steps up and down settle where half of the chunks are late.
            step_ns = _EARLY_STEP_NS if late_ns > 0 else -_EARLY_STEP_NS
            self._early_ns = min(max(0, self._early_ns + step_ns), self._most_early_ns)
        if held:
            self._timer.at(held[0][0] - self._early_ns)
        else:
            self._timer.cancel()


class _Direction:
    opposite: "_Direction"

    def __init__(self, line: DelayLine, source: socket.socket, sink: socket.socket) -> None:
        self._line, self._source, self._sink = line, source, sink
        self._loop = asyncio.get_running_loop()
        self._last_due_ns = self._held_bytes = 0
        self._unsent = bytearray()
        """What is due, and the sink has had no room for."""
        self._end: _End | None = None
        """How the source ended, once that is due."""
        self._is_reading = self._source_ended = self._is_finished = self._sink_failed = False

    def resume(self) -> None:
        if not (self._is_reading or self._source_ended) and self._held_bytes + len(self._unsent) < MOST_HELD_BYTES:
            self._is_reading = True
            self._loop.add_reader(self._source.fileno(), self._read)

    def deliver(self, item: bytes | _End) -> None:
        if isinstance(item, _End):
            self._end = item
        else:
            self._held_bytes -= len(item) + _CHUNK_OVERHEAD_BYTES
            if self._unsent:
                self._unsent += item
            elif (sent := self._send(item)) < len(item):
                self._unsent += item[sent:]
                self._loop.add_writer(self._sink.fileno(), self._write)
        self._go_on()

    def _pause(self) -> None:
        if self._is_reading:
            self._is_reading = False
            self._loop.remove_reader(self._source.fileno())

    def _read(self) -> None:
        item: bytes | _End
        try:
            data, arrived_ns = receive(self._source)
            item = data or _End.closed
        except BlockingIOError:
            return
        except OSError:
            item, arrived_ns = _End.reset, time.monotonic_ns()
        self._last_due_ns = max(arrived_ns + self._line.one_way_ns, self._last_due_ns)
        if isinstance(item, _End):
            self._source_ended = True
        else:
            self._held_bytes += len(item) + _CHUNK_OVERHEAD_BYTES
        if self._source_ended or self._held_bytes + len(self._unsent) >= MOST_HELD_BYTES:
            self._pause()
        self._line.hold(self._last_due_ns, self, item)

    def _send(self, data: bytes | bytearray) -> int:
        """Drops what a failed sink cannot take. What that sink sent last is still passed on."""
        if not (self._sink_failed or self._is_finished):
            try:
                return self._sink.send(data)
            except BlockingIOError:
                return 0
            except OSError:
                self._sink_failed = True
                if self.opposite._is_finished:
                    self._close_both(abruptly=True)
        return len(data)

    def _write(self) -> None:
        sink = self._sink.fileno()
        sent = self._send(self._unsent)
        del self._unsent[:sent]
        if not (self._unsent or self._is_finished):
            self._loop.remove_writer(sink)
        self._go_on()

    def _go_on(self) -> None:
        if self._end is None:
            if not self._is_reading:
                # What waited in the kernel meanwhile was held up by the sink, and does not show a late relay.
                self._last_due_ns = max(self._last_due_ns, time.monotonic_ns() + self._line.one_way_ns)
                self.resume()
        elif not (self._unsent or self._is_finished):
            self._is_finished = True
            is_reset = self._end is _End.reset or self.opposite._sink_failed
            if is_reset or self.opposite._is_finished:
                self._close_both(is_reset)
            else:
                with suppress(OSError):
                    self._sink.shutdown(socket.SHUT_WR)

    def _close_both(self, abruptly: bool) -> None:
        for each in (self, self.opposite):
            each._pause()
            if each._unsent:
                self._loop.remove_writer(each._sink.fileno())
            each._unsent.clear()
            each._source_ended = each._is_finished = True
        for connection in (self._source, self._sink):
            reset(connection) if abruptly else connection.close()
