"""Starts one Redis server, or a cluster."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit

from fanbench.core.errors import ServiceError
from fanbench.machine.ports import free_port, free_ports
from fanbench.machine.processes import Child, Supervisor
from fanbench.servers.conda import Package
from fanbench.servers.server import Setup, dotted, version_in

_SPEC = "redis-server>=7.2,<9"
_START_TIMEOUT_S = 300
# The commands are kept as they came. An RDB file would lose the spare capacity of strings that were appended to, so
# a restored server would need less memory than a seeded one, and would copy each such string at its next append.
_RECORDING = {"appendonly": "yes", "appendfsync": "no", "auto-aof-rewrite-percentage": "0"}
_NODES, _SLOTS = 3, 16_384


def _version(program: str) -> tuple[int, ...]:
    return version_in([program, "--version"], rb"v=(\d+\.\d+\.\d+)")


def _commands_in(folder: Path) -> Path:
    """Since version 7, the append-only file is one of several in a folder of their own."""
    return next(folder.glob("*/*.incr.aof"), folder / "appendonly.aof")


class Redis:
    schemes: tuple[str, ...] = ("redis", "rediss", "unix")
    can_restore = True
    _oldest = (6, 2)

    def __init__(self) -> None:
        versions, url = f"{dotted(self._oldest)} or later", f"{self.schemes[0]}://HOST:PORT"
        self._package = Package("Redis", _SPEC, "redis-server", versions, url, lambda at: _version(at) >= self._oldest)
        self._program = ""

    def find(self) -> str | None:
        return dotted(_version(program)) if (program := self._package.find()) else None

    def locate(self, supervisor: Supervisor, announce: Callable[[str], None]) -> str:
        self._program = self._package.locate(supervisor, announce)
        return dotted(_version(self._program))

    def start(self, setup: Setup) -> tuple[list[Child], str]:
        port = free_port()
        return [self._start_node(setup, "redis", port, [])], f"redis://127.0.0.1:{port}"

    @contextmanager
    def recording(self, setup: Setup, into: Path) -> Iterator[str]:
        flags = [part for name, value in _RECORDING.items() for part in (f"--{name}", value)]
        with self._start_node(setup, "redis", port := free_port(), [*flags, "--dir", str(into)]):
            yield f"redis://127.0.0.1:{port}"
        # Otherwise the kernel would write it out during the first trial.
        with _commands_in(into).open("rb") as file:
            os.fsync(file.fileno())

    def restore(self, setup: Setup, saved: Path) -> tuple[list[Child], str]:
        children, url = self.start(setup)
        try:
            with (
                socket.create_connection(("127.0.0.1", urlsplit(url).port), _START_TIMEOUT_S) as connection,
                _commands_in(saved).open("rb") as commands,
                connection.makefile("rb") as replies,
            ):
                connection.sendall(b"CLIENT REPLY OFF\r\n")
                connection.sendfile(commands)
                # The statistics of each kind of command take memory, which would count as stored data.
                connection.sendall(b"CLIENT REPLY ON\r\nINFO errorstats\r\nCONFIG RESETSTAT\r\n")
                replies.readline()
                reply = b"".join(takewhile(lambda line: line != b"+OK\r\n", replies)).decode(errors="replace")
        except OSError as error:
            raise ServiceError(f"Redis could not be restored from its snapshot: {error}") from None
        if "# Errorstats" not in reply or "errorstat_" in reply:
            raise ServiceError(f"Redis refused a part of its snapshot: {' '.join(reply.split())[:200]}")
        return children, url

    def durability(self, durable: bool) -> str:
        if durable:
            return "appendfsync always, so a write is on disk before it is acknowledged"
        return "no persistence, so a kill loses all that it held"

    def _start_node(self, setup: Setup, role: str, port: int, flags: list[str]) -> Child:
        listen = ["--bind", "127.0.0.1", "--port", str(port)]
        log = ["--save", "", "--appendonly", "yes" if setup.store.durable else "no", "--appendfsync", "always"]
        child = setup.start(role, [self._program, *listen, *log, *flags], setup.new_folder(role))
        # Its own log, not the port: somebody else may have taken the port since it was free.
        child.becomes_ready(lambda: "Ready to accept" in child.output(), _START_TIMEOUT_S)
        return child


class RedisCluster(Redis):
    """Masters without replicas, three unless `store.shards` is given, with equal shares of the slots."""

    schemes: tuple[str, ...] = ("redis+cluster", "rediss+cluster")
    can_restore = False
    # The first that takes any port for its bus.
    _oldest = (7, 0)

    def start(self, setup: Setup) -> tuple[list[Child], str]:
        from redis import Redis as Client
        from redis import RedisError

        def ask(port: int, *command: object) -> bytes:
            with Client("127.0.0.1", port, protocol=2, socket_timeout=5) as client:
                return bytes(client.execute_command("CLUSTER", *command))

        def has_joined(port: int) -> bool:
            with suppress(RedisError):
                return b"cluster_state:ok" in ask(port, "INFO")
            return False

        nodes = setup.store.shards or _NODES
        free = free_ports(2 * nodes)
        ports, buses = free[:nodes], free[nodes:]
        children = []
        for number, (port, bus) in enumerate(zip(ports, buses, strict=True)):
            flags = ["--cluster-enabled", "yes", "--cluster-port", str(bus), "--cluster-announce-ip", "127.0.0.1"]
            children.append(self._start_node(setup, "redis-cluster", port, flags))
            try:
                ask(port, "ADDSLOTSRANGE", number * _SLOTS // nodes, (number + 1) * _SLOTS // nodes - 1)
                ask(port, "MEET", "127.0.0.1", ports[0], buses[0])
            except RedisError as error:
                raise ServiceError(f"the Redis nodes could not form a cluster: {error}") from None
        for child, port in zip(children, ports, strict=True):
            child.becomes_ready(partial(has_joined, port), _START_TIMEOUT_S)
        return children, f"redis+cluster://127.0.0.1:{ports[0]}"
