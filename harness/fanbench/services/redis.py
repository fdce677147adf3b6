"""A Redis server of our own."""

from collections.abc import Callable

from fanbench.services.conda import Package
from fanbench.services.processes import Child, Nursery, free_port
from fanbench.services.service import dotted, version_in

_PACKAGE = Package("Redis", "redis-server>=7.2,<9", "redis-server (6.2 or later)", "redis://HOST:PORT")
_OLDEST = (6, 2)
_START_TIMEOUT_S = 30


def _version(program: str) -> tuple[int, ...]:
    return version_in([program, "--version"], rb"v=(\d+\.\d+\.\d+)")


def _described(program: str) -> str:
    return dotted(_version(program))


def _at_hand() -> str | None:
    return _PACKAGE.find("redis-server", lambda program: _version(program) >= _OLDEST)


class Redis:
    schemes: tuple[str, ...] = ("redis", "rediss", "unix")

    def __init__(self) -> None:
        self._program = ""

    def find(self) -> str | None:
        return _described(program) if (program := _at_hand()) else None

    def locate(self, nursery: Nursery, announce: Callable[[str], None]) -> str:
        self._program = _at_hand() or str(_PACKAGE.programs(nursery, announce) / "redis-server")
        return _described(self._program)

    def start(self, nursery: Nursery, before_exec: Callable[[], None] | None) -> tuple[Child, str]:
        port = free_port()
        listen = ["--bind", "127.0.0.1", "--port", str(port)]
        no_durability = ["--save", "", "--appendonly", "no", "--dir", str(nursery.scratch)]
        child = nursery.start("redis", [self._program, *listen, *no_durability], before_exec)
        with child.stopped_on_failure():
            # Its own log, not the port: somebody else may have taken the port since it was free.
            child.wait_until(lambda: b"Ready to accept" in child.log.read_bytes(), _START_TIMEOUT_S)
        return child, f"redis://127.0.0.1:{port}"
