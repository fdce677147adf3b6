"""Starts a service of the user's from their own command, for one trial."""

import os
import re
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fanbench.core.errors import InputError, ServiceError
from fanbench.generator.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.listeners import Address, is_here, listeners_of, listening_ports, tree_of
from fanbench.machine.ports import free_port
from fanbench.machine.processes import Child, Supervisor
from fanbench.machine.usage import ResourceMeter

# The command may build the service first.
_START_TIMEOUT_S = 1_800
# A command that prints nothing and uses next to no CPU is not building anything.
_IDLE_S, _IDLE_ON_OTHER_PORT_S, _IDLE_CORES = 20.0, 3.0, 0.02
_POLL_S, _IDLE_SAMPLE_S = 0.01, 1.0
_LOOPBACK = "127.0.0.1"
_SHELL_STATUSES = {0: "it must stay in the foreground", 126: "a program cannot be run", 127: "a program was not found"}
# Its output may hold credentials, so only these parts of it are shown.
_CAUSE = re.compile(
    r"(?i:address already in use|permission denied|no such file or directory|connection refused|syntax error)"
    r"|EADDRINUSE|No module named|^(?:[A-Z][a-z]+){1,4}(?:Error|Exception)(?=:|$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ServeCommand:
    command: str
    """For a shell. It is to listen on $PORT, and stay in the foreground."""
    folder: Path
    launcher: Sequence[str] = ()
    """A command that runs the shell, such as a profiler."""
    target: Target | None = None
    """Where it listens, if not on a port of fanbench's choosing."""
    is_gate_side: bool = False
    """A gate's command may wait silently for a build elsewhere, and leave the listening to a container."""

    def check_unused(self) -> None:
        if self.target is None:
            return
        if not isinstance(address := address_of(self.target), str) and not is_here(address[0]):
            raise InputError(f"--serve starts a service on this machine, and {self.target.url} is on another")
        if _accepts(self.target):
            raise InputError(
                f"something already listens at {self.target.url}, and it would answer in place of the --serve command; "
                "stop it, or name it with --pid instead"
            )

    @contextmanager
    def running(self, supervisor: Supervisor, affinity: Affinity) -> Iterator[tuple[Child, Target]]:
        self.check_unused()
        target = self.target or Target(_LOOPBACK, free_port())
        port = target.port if isinstance(address := address_of(target), str) else address[1]
        environment = os.environ | {"PORT": str(port), "PWD": str(self.folder)}
        with supervisor.start(
            "service", [*self.launcher, "sh", "-c", self.command], affinity.server, self.folder, environment
        ) as child:
            child.forks = child.has_private_log = True
            try:
                if self.is_gate_side:
                    child.wait_until(lambda: _accepts(target), _START_TIMEOUT_S)
                else:
                    _wait_until_listening(child, target, self.target.url if self.target else f"{_LOOPBACK}:$PORT")
                    _check_is_listener(child, target)
                yield child, target
            finally:
                child.signal_with_children(signal.SIGKILL)


def address_of(target: Target) -> Address:
    return target.endpoint[0] if target.is_unix_socket else target.endpoint


def _accepts(target: Target) -> bool:
    with suppress(OSError):
        if isinstance(address := address_of(target), str):
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                probe.connect(address)
        else:
            socket.create_connection(address, 1).close()
        return True
    return False


def _wait_until_listening(child: Child, target: Target, where: str) -> None:
    began_at = active_at = sampled_at = time.monotonic()
    meter, cpu_s, printed = ResourceMeter([child]), 0.0, 0
    while not _accepts(target):
        if child.exit_status is not None:
            raise _ended(child, f"before it listened at {where}")
        if (now := time.monotonic()) - sampled_at >= _IDLE_SAMPLE_S:
            before_s, printed_before = cpu_s, printed
            cpu_s, printed = meter.costs()[0].cpu_s, child.log.stat().st_size
            if cpu_s - before_s > _IDLE_CORES * (now - sampled_at) or printed > printed_before:
                active_at = now
            sampled_at = now
            if now - active_at >= _IDLE_ON_OTHER_PORT_S and (ports := listening_ports(tree_of(child.pid))):
                raise ServiceError(
                    f"the --serve command listens on port {', '.join(map(str, sorted(ports)))}, but not at {where}; "
                    "pass it $PORT, or give its URL with --target"
                )
            if now - active_at >= _IDLE_S:
                raise ServiceError(
                    f"the --serve command has been idle for {_IDLE_S:g} s, and is not listening at {where}"
                )
            if now - began_at >= _START_TIMEOUT_S:
                raise ServiceError(f"the --serve command did not listen at {where} within {_START_TIMEOUT_S} s")
        time.sleep(_POLL_S)


def _check_is_listener(child: Child, target: Target) -> None:
    found = listeners_of(address_of(target), child.pid)
    if child.exit_status is not None:
        raise _ended(child, "as soon as it had started the service")
    if found.inside is False or found.outside:
        raise ServiceError(
            "the service is not among the processes of the --serve command, as happens with a daemon or a container, "
            "so its CPU cannot be measured; start it yourself, and name it with --target and --pid"
        )


def _ended(child: Child, when: str) -> ServiceError:
    assert child.exit_status is not None
    cause = _SHELL_STATUSES.get(child.exit_status) or "".join(_CAUSE.findall(child.output()[-2000:])[-1:])
    return ServiceError(
        f"the --serve command ended with status {child.exit_status} {when}{cause and f' ({cause})'}; "
        "its output may hold secrets, so run it in a shell, with PORT set, to see it"
    )
