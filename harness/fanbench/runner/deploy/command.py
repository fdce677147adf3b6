"""Starts a service of the user's from their own command, for one trial."""

import os
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fanbench.load.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Child, Supervisor

# The command may build the service first.
_START_TIMEOUT_S = 1_800
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class ServeCommand:
    command: str
    """For a shell. It is to listen on $PORT, and stay in the foreground."""
    folder: Path
    launcher: Sequence[str] = ()
    """A command that runs the shell, such as a profiler."""

    @contextmanager
    def running(self, supervisor: Supervisor, affinity: Affinity) -> Iterator[tuple[Child, Target]]:
        target = Target(_LOOPBACK, free_port())
        environment = os.environ | {"PORT": str(target.port), "PWD": str(self.folder)}
        with supervisor.start(
            "service", [*self.launcher, "sh", "-c", self.command], affinity.server, self.folder, environment
        ) as child:
            child.forks = child.has_private_log = True
            try:
                child.wait_until(lambda: _accepts(target), _START_TIMEOUT_S)
                yield child, target
            finally:
                child.signal_with_children(signal.SIGKILL)


def _accepts(target: Target) -> bool:
    with suppress(OSError), socket.create_connection((target.host, target.port), 1):
        return True
    return False
