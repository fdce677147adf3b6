"""The protocol of a server that a store needs, and what starting one takes."""

import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from fanbench.core.workload import Store
from fanbench.machine.processes import Child, Supervisor
from fanbench.servers.environment import server_environment


@dataclass(frozen=True)
class Setup:
    supervisor: Supervisor
    stack: ExitStack
    """Stops what is started here."""
    before_exec: Callable[[], None] | None = None
    store: Store = field(default_factory=Store)
    urls: Mapping[str, str] = field(default_factory=dict)
    """The URLs of the servers that were started before this one."""

    def new_folder(self, name: str) -> Path:
        (folder := self.supervisor.new_path(name)).mkdir()
        self.stack.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def start(
        self, role: str, command: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
    ) -> Child:
        environment = server_environment() if environment is None else environment
        return self.stack.enter_context(self.supervisor.start(role, command, self.before_exec, folder, environment))


class Server(Protocol):
    schemes: tuple[str, ...]
    """The URL schemes by which a user names their own server."""

    def find(self) -> str | None:
        """Returns the program's version, if it is available without a download."""

    def locate(self, supervisor: Supervisor, announce: Callable[[str], None]) -> str:
        """Finds or fetches the program, and returns its version."""

    def start(self, setup: Setup) -> tuple[list[Child], str]:
        """Starts an empty server on free loopback ports, and returns its processes and its URL."""

    def durability(self, durable: bool) -> str:
        """Describes its durability setting, and what that means for an acknowledged write."""


@runtime_checkable
class Restorable(Protocol):
    """A server that can start from a snapshot."""

    can_restore: bool

    def recording(self, setup: Setup, into: Path) -> AbstractContextManager[str]:
        """Starts an empty server and gives its URL. When the block ends, what it was sent is saved in the folder."""

    def restore(self, setup: Setup, saved: Path) -> tuple[list[Child], str]:
        """Starts a server as `Server.start` does, but with what was saved."""


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def version_in(command: list[str], pattern: bytes) -> tuple[int, ...]:
    """Returns the dotted number that the pattern captures in the command's output, or () if it cannot be run."""
    try:
        banner = subprocess.run(command, capture_output=True, env=server_environment(), timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.search(pattern, banner)
    return tuple(map(int, found[1].split(b"."))) if found else ()
