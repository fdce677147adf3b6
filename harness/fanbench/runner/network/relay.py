"""The process that delays one server's traffic: `python -m fanbench.runner.network.relay CONFIG`.

It prints a `Listening` as JSON. For each line of input it then prints a `RelayLoad` of the time since the line before.
"""

import asyncio
import gc
import os
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec
import uvloop

from fanbench.core.network import RelayLoad
from fanbench.core.units import NS_PER_MS
from fanbench.runner.network.delay_line import LATENESS_STEP_NS, DelayLine, reset, stamp_arrivals

Address = tuple[str, int] | str
"""A host and a port, or the path of a Unix socket."""

LOOPBACK = "127.0.0.1"
_CONNECT_TIMEOUT_S = 10
_BACKLOG = 4_096


class RelayConfig(msgspec.Struct, frozen=True):
    server: str
    upstream: Address
    listen: Address
    rtt_ns: int


class Listening(msgspec.Struct, frozen=True):
    address: Address
    echo_port: int
    """What is sent here comes back, by the same way as a server's reply."""


def _listener(address: Address) -> socket.socket:
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    if family == socket.AF_INET:
        # Accepted sockets inherit the options.
        stamp_arrivals(listener)
    listener.setblocking(False)
    return listener


def _connect(address: Address) -> socket.socket:
    if not isinstance(address, str):
        stamp_arrivals(connection := socket.create_connection(address, _CONNECT_TIMEOUT_S))
        return connection
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _percentile_ms(lateness: Counter[int], share: float) -> float:
    left = share * lateness.total()
    for steps in sorted(lateness):
        if (left := left - lateness[steps]) <= 0:
            return steps * LATENESS_STEP_NS / NS_PER_MS
    return 0


class _Echo(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._write: Callable[[bytes], None] = transport.write  # type: ignore[attr-defined]

    def data_received(self, data: bytes) -> None:
        self._write(data)


class Relay:
    def __init__(self, config: RelayConfig) -> None:
        self._config = config
        self._line = DelayLine(config.rtt_ns // 2)
        self._accepted: Counter[Address] = Counter()
        self._began_cpu_s = self._busiest_share = 0.0
        self._second_began = time.monotonic(), time.process_time()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        echo = await loop.create_server(_Echo, LOOPBACK, 0)
        listener, echo_listener = _listener(self._config.listen), _listener((LOOPBACK, 0))
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._accept(listener, self._config.upstream))
            self._tasks.create_task(self._accept(echo_listener, echo.sockets[0].getsockname()))
            loop.add_reader(sys.stdin.fileno(), self._report)
            gc.freeze()
            _say(Listening(listener.getsockname(), echo_listener.getsockname()[1]))
            while True:
                await asyncio.sleep(1)
                self._end_second()

    async def _accept(self, listener: socket.socket, upstream: Address) -> None:
        while True:
            with suppress(ConnectionError):
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._accepted[upstream] += 1
                self._tasks.create_task(self._join(client, upstream))

    async def _join(self, client: socket.socket, upstream: Address) -> None:
        try:
            server = await asyncio.to_thread(_connect, upstream)
        except OSError:
            # The server is down, and may come back.
            reset(client)
        else:
            self._line.join(client, server)

    def _end_second(self) -> None:
        (began_s, began_cpu_s), self._second_began = self._second_began, (time.monotonic(), time.process_time())
        share = (self._second_began[1] - began_cpu_s) / max(1, self._second_began[0] - began_s)
        self._busiest_share = max(self._busiest_share, share)

    def _report(self) -> None:
        if not os.read(sys.stdin.fileno(), 1):
            os._exit(0)
        self._end_second()
        load = RelayLoad(
            server=self._config.server,
            cpu_s=round(time.process_time() - self._began_cpu_s, 4),
            busiest_share=round(self._busiest_share, 3),
            late_p50_ms=_percentile_ms(self._line.lateness, 0.5),
            late_p99_ms=_percentile_ms(self._line.lateness, 0.99),
            connections=self._accepted[self._config.upstream],
        )
        self._began_cpu_s, self._busiest_share = time.process_time(), 0
        self._line.lateness.clear()
        _say(load)


def _say(message: Listening | RelayLoad) -> None:
    print(msgspec.json.encode(message).decode(), flush=True)


async def _main(config: RelayConfig) -> None:
    await Relay(config).run()


if __name__ == "__main__":
    uvloop.run(_main(msgspec.json.decode(sys.argv[1], type=RelayConfig)))
