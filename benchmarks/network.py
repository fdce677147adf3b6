"""How close a round trip to Redis through the relay comes to `store.rtt`.

python benchmarks/network.py [SECONDS]

One connection sends a PING at a time, directly and through the relay. Under load, 8 more connections each send 16
commands a millisecond by the same way. It fails if the median at 500 µs is off by more than 20%.
"""

import multiprocessing
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from urllib.parse import urlsplit

from fanbench.machine.affinity import Affinity
from fanbench.machine.idle_spinning import idle_spinners
from fanbench.machine.processes import Supervisor
from fanbench.runner.network.relay import LOOPBACK
from fanbench.runner.network.relays import Relays
from fanbench.servers.redis import Redis
from fanbench.servers.server import Setup
from rig import print_machine

_RTTS_US, _JUDGED_US, _TOLERANCE = (0, 100, 500, 2_000), 500, 0.2
_PING, _PONG = b"PING\r\n", b"+PONG\r\n"
_CONNECTIONS, _PIPELINE, _GAP_S = 8, 16, 0.001


def connect(port: int) -> socket.socket:
    connection = socket.create_connection((LOOPBACK, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def send_load(port: int, seconds: float) -> None:
    """It does not wait for replies, so the load is the same at every round trip."""
    connections, began_at = [connect(port) for _ in range(_CONNECTIONS)], time.monotonic()
    for turn in range(round(seconds / _GAP_S)):
        time.sleep(max(0, began_at + turn * _GAP_S - time.monotonic()))
        for connection in connections:
            connection.sendall(_PING * _PIPELINE)
            try:
                connection.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                continue


@contextmanager
def loaded(port: int, seconds: float) -> Iterator[None]:
    (process := multiprocessing.Process(target=send_load, args=(port, seconds))).start()
    yield
    process.join()


def round_trips_us(port: int, seconds: float) -> list[float]:
    times_us, ends_at = [], time.monotonic() + seconds
    with connect(port) as connection:
        while time.monotonic() < ends_at:
            sent_ns = time.monotonic_ns()
            connection.sendall(_PING)
            if connection.recv(len(_PONG), socket.MSG_WAITALL) != _PONG:
                sys.exit("Redis did not answer")
            times_us.append((time.monotonic_ns() - sent_ns) / 1000)
    return times_us


def main(seconds: float = 5) -> None:
    print_machine()
    print(f"{'store.rtt':>10}{'':8}{'p50 µs':>9}{'p99 µs':>9}{'relay CPU':>11}")
    affinity, missed = Affinity.apart(), []
    with Supervisor() as supervisor, ExitStack() as servers:
        (redis := Redis()).locate(supervisor, print)
        direct = urlsplit(redis.start(Setup(supervisor, servers, affinity.server))[1]).port or 0
        servers.enter_context(idle_spinners(affinity.spinner_cores, supervisor))
        for rtt_us, state in ((rtt_us, state) for state in ("idle", "loaded") for rtt_us in _RTTS_US):
            with ExitStack() as stack:
                relays = Relays(rtt_us / 1e6, supervisor, stack, affinity.relay)
                port = relays.port_for("redis", LOOPBACK, direct) if rtt_us else direct
                with loaded(port, seconds) if state == "loaded" else nullcontext():
                    relays.begin_measuring()
                    times_us = round_trips_us(port, seconds)
                    share = sum(each.cpu_s for each in relays.end_measuring().relays) / seconds
            p50, p99 = statistics.median(times_us), statistics.quantiles(times_us, n=100)[-1]
            name = f"{rtt_us:,} µs" if rtt_us else "direct"
            print(f"{name:>10}{state:>8}{p50:>9,.0f}{p99:>9,.0f}{share:>11.0%}", flush=True)
            if rtt_us == _JUDGED_US and abs(p50 / rtt_us - 1) > _TOLERANCE:
                missed.append(state)
    if missed:
        sys.exit(f"the round trip at {_JUDGED_US} µs is off by more than {_TOLERANCE:.0%} when {' and '.join(missed)}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
