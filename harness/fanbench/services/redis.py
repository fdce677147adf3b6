"""A Redis server of our own."""

import re
import shutil
import subprocess
from collections.abc import Callable

from fanbench.model.errors import ServiceError, ServiceMissing
from fanbench.services import conda
from fanbench.services.processes import Child, Nursery, free_port

_PACKAGE = "redis-server>=7.2,<9"
_OLDEST = (6, 2)
_START_TIMEOUT_S = 30


def _version(program: str) -> tuple[int, ...]:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.search(rb"v=(\d+)\.(\d+)\.(\d+)", banner)
    return tuple(map(int, found.groups())) if found else ()


class Redis:
    schemes: tuple[str, ...] = ("redis", "rediss", "unix")

    def __init__(self) -> None:
        self._program = ""

    def locate(self, nursery: Nursery, announce: Callable[[str], None]) -> str:
        self._program = shutil.which("redis-server") or ""
        if not self._program or _version(self._program) < _OLDEST:
            folder = conda.cached(_PACKAGE)
            if folder is None:
                announce(f"Fetching Redis from conda-forge into {conda.cache_folder()}")
                try:
                    folder = conda.fetch(_PACKAGE, nursery)
                except ServiceError as error:
                    raise ServiceMissing(
                        f"no redis-server (6.2 or later) is on PATH, and fetching one failed: {error}. "
                        "Install Redis, name a server with --set store.url=redis://HOST:PORT, or use --store memory"
                    ) from None
            self._program = str(folder / "redis-server")
        return ".".join(map(str, _version(self._program)))

    def start(self, nursery: Nursery, before_exec: Callable[[], None] | None) -> tuple[Child, str]:
        port = free_port()
        listen = ["--bind", "127.0.0.1", "--port", str(port)]
        no_durability = ["--save", "", "--appendonly", "no", "--dir", str(nursery.scratch)]
        child = nursery.start("redis", [self._program, *listen, *no_durability], before_exec)
        try:
            # Its own log, not the port: somebody else may have taken the port since it was free.
            child.wait_until(lambda: b"Ready to accept" in child.log.read_bytes(), _START_TIMEOUT_S)
        except BaseException:
            child.stop()
            raise
        return child, f"redis://127.0.0.1:{port}"
