"""Starts the relays of one deployment, and measures the round trip through them."""

import itertools
import socket
import statistics
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from fanbench.core.errors import ServiceError
from fanbench.core.network import Network, RelayLoad
from fanbench.core.units import NS_PER_MS, NS_PER_S
from fanbench.machine.processes import Child, Supervisor
from fanbench.runner.network import relay
from fanbench.runner.network.delay_line import receive, stamp_arrivals
from fanbench.runner.network.relay import LOOPBACK, Address, Listening, RelayConfig

_TIMEOUT_S = 30
# In bursts, since the first echo after a pause also pays for cold caches at both of its ends.
_ECHOES_AT_A_TIME, _ECHO_GAP_S = 5, 0.2
_LONGEST_SOCKET_PATH = 107


def _messages(child: Child) -> list[str]:
    return [line for line in child.output().splitlines() if line.startswith("{") and line.endswith("}")]


class Relays:
    """There is a process for each address, so that the relays grow with the shards."""

    def __init__(
        self, rtt_s: float, supervisor: Supervisor, stack: ExitStack, before_exec: Callable[[], None] | None = None
    ) -> None:
        self._rtt_s, self._supervisor, self._stack, self._before_exec = rtt_s, supervisor, stack, before_exec
        self.children: list[Child] = []
        self._echo_ports: list[int] = []
        self._round_trips_ns: list[int] = []
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None
        stack.callback(self._ending.set)

    def port_for(self, server: str, host: str, port: int) -> int:
        """Returns a port on loopback that leads to this one."""
        return int(self._start(server, (host, port), (LOOPBACK, 0))[1])

    def path_for(self, server: str, path: str) -> Path:
        """Returns a Unix socket of the same name. It is in a private folder, since a server may trust who connects."""
        (folder := self._supervisor.new_path("relay")).mkdir()
        if len(bytes(listen := folder / Path(path).name)) > _LONGEST_SOCKET_PATH:
            raise ServiceError(f"store.rtt needs a Unix socket, and {listen} is too long for one; shorten TMPDIR")
        self._start(server, path, str(listen))
        return listen

    def begin_measuring(self) -> None:
        self._loads()
        self._thread = threading.Thread(target=self._send_echoes, daemon=True)
        self._thread.start()

    def end_measuring(self) -> Network:
        self._ending.set()
        if self._thread is not None:
            self._thread.join()
        times_ns = self._round_trips_ns
        return Network(
            rtt_ms=round(self._rtt_s * 1000, 6),
            measured_ms=round(statistics.median(times_ns) / NS_PER_MS, 4) if times_ns else None,
            echoes=len(times_ns),
            relays=self._loads(),
        )

    def failures(self) -> list[str]:
        return [child.exit_message() for child in self.children if child.exit_status is not None]

    def _start(self, server: str, upstream: Address, listen: Address) -> Address:
        config = msgspec.json.encode(RelayConfig(server, upstream, listen, round(self._rtt_s * NS_PER_S)))
        command = [sys.executable, "-P", "-m", relay.__name__, config.decode()]
        self.children.append(
            child := self._stack.enter_context(self._supervisor.start("relay", command, self._before_exec))
        )
        child.wait_until(lambda: bool(_messages(child)), _TIMEOUT_S)
        listening = msgspec.json.decode(_messages(child)[0], type=Listening)
        self._echo_ports.append(listening.echo_port)
        return listening.address

    def _loads(self) -> list[RelayLoad]:
        """Leaves out a relay that has ended, which `failures` names."""

        def load_of(child: Child) -> RelayLoad | None:
            known = len(_messages(child))
            child.tell("")
            child.wait_until(lambda: len(_messages(child)) > known or child.exit_status is not None, _TIMEOUT_S)
            return msgspec.json.decode(_messages(child)[-1], type=RelayLoad) if child.exit_status is None else None

        return list(filter(None, map(load_of, self.children)))

    def _send_echoes(self) -> None:
        """Like ping, it goes by the kernel's timestamp, so this thread's wait for a core does not count."""
        with suppress(OSError), ExitStack() as stack:
            ends = [
                stack.enter_context(socket.create_connection((LOOPBACK, at), _TIMEOUT_S)) for at in self._echo_ports
            ]
            for connection in ends:
                stamp_arrivals(connection)
            for connection in itertools.cycle(ends):
                if self._ending.wait(_ECHO_GAP_S):
                    return
                for _ in range(_ECHOES_AT_A_TIME):
                    sent_ns = time.monotonic_ns()
                    connection.sendall(b"?")
                    echo, arrived_ns = receive(connection)
                    if echo:
                        self._round_trips_ns.append(arrived_ns - sent_ns)
