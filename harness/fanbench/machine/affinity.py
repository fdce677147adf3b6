"""Sets CPU affinity and priority, so that the processes under test do not delay the generator.

The generator is raised wherever it can be, since lowering the servers puts them behind other programs too.
"""

import ctypes
import fcntl
import itertools
import os
import platform
import resource
import signal
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from fanbench.machine.facts import CORES_FOR_OWN_CORE
from fanbench.machine.idle_spinning import cores_for_spinners
from fanbench.machine.kernel import groups_by_session
from fanbench.machine.processes import Child
from fanbench.machine.spinner import renice_own_session

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_DESCRIPTORS = 16_384
_SHORTEST_SLICE_NS = 100_000
_GENERATOR_NICENESS = -10
# This leaves the generator three times a server's weight.
_SERVER_NICENESS = 5
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Affinity:
    """`generator`, `server` and `relay` run in a child process just before exec."""

    generator_cores: frozenset[int] = frozenset()
    server_cores: frozenset[int] = frozenset()
    spinner_cores: tuple[int, ...] = ()
    server_niceness: int = 0

    @classmethod
    def for_this_machine(cls, generators: int, always_pin: bool, waits_for_disk: bool) -> "Affinity":
        """Gives generators their own cores, given enough. `always_pin` is for time slices: cores differ in speed."""
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        if len(cores) < generators + (1 if always_pin else CORES_FOR_OWN_CORE - 1):
            return cls.apart(waits_for_disk)
        spinner_cores = cores_for_spinners(waits_for_disk)
        return cls(frozenset(cores[-generators:]), frozenset(cores[:-generators]), spinner_cores=spinner_cores)

    @classmethod
    def apart(cls, waits_for_disk: bool = False) -> "Affinity":
        """Pins nothing. It is for servers or a generator run alone, which may still share a machine with the other."""
        niceness = 0 if groups_by_session() or _may_lower_niceness() else _SERVER_NICENESS
        return cls(spinner_cores=cores_for_spinners(waits_for_disk), server_niceness=niceness)

    def generator(self) -> None:
        _allow_many_sockets()
        if self.generator_cores:
            os.sched_setaffinity(0, self.generator_cores)
        _raise_priority()
        _ask_for_short_slices()

    def server(self) -> None:
        _allow_many_sockets()
        if self.server_cores:
            os.sched_setaffinity(0, self.server_cores)
        os.nice(self.server_niceness)

    def relay(self) -> None:
        """A relay stands for the network, so it must not wait for the servers. It keeps off the generator's cores."""
        _allow_many_sockets()
        if self.server_cores:
            os.sched_setaffinity(0, self.server_cores)
        _raise_priority()
        _ask_for_short_slices()

    def pin_in_order(self, servers: Sequence[Child]) -> None:
        """Pins each process to one core, so that corresponding processes of two deployments get the same core."""
        singles = [child for child in servers if not child.forks]
        for child, core in zip(singles, itertools.cycle(sorted(self.server_cores)), strict=False):
            with suppress(OSError, psutil.Error):
                for thread in psutil.Process(child.pid).threads():
                    os.sched_setaffinity(thread.id, {core})

    def describe(self, starts_servers: bool = True) -> str:
        own = ", ".join(map(str, sorted(self.generator_cores)))
        if not starts_servers:
            cores = f"core {own}" if own else "any free core"
            text = f"the generator runs on {cores}; the target is not fanbench's to place"
        elif own:
            text = f"the generator is alone on core {own}; the servers have the other {len(self.server_cores)}"
        else:
            order = f"which run at nice {self.server_niceness}" if self.server_niceness else "and has priority"
            text = f"the generator shares the cores with the servers, {order}"
        return text + ("; idle cores are kept awake" if self.spinner_cores else "")


def _may_lower_niceness() -> bool:
    if platform.system() != "Linux":
        return os.geteuid() == 0
    # On Linux each thread has its own niceness, so trying it in a new thread changes nothing else.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(os.nice, _GENERATOR_NICENESS).exception() is None


def _raise_priority() -> None:
    """Linux shares a core between sessions first, so in one of its own the generator weighs as much as all servers.

    Any user may start a session. A niceness below zero takes a privilege, and is used where it is granted.
    """
    with suppress(PermissionError):
        os.nice(_GENERATOR_NICENESS)
    if platform.system() == "Linux":
        # This leaves the reaper's process group, so the kernel is asked to end it with the harness.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.setsid()
        if (niceness := os.nice(0)) < 0:
            renice_own_session(niceness)


def _allow_many_sockets() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        most = 65_536 if hard < 0 else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        # Linux stalls a threaded process for tens of milliseconds each time its table of descriptors
        # doubles. The table keeps its size through exec, so it is grown here, once.
        os.close(fcntl.fcntl(0, fcntl.F_DUPFD, min(most, _DESCRIPTORS) - 1))


def _ask_for_short_slices() -> None:
    """From Linux 6.12, a task with a short slice takes the core as soon as it wakes. Older ones ignore it."""
    number = _SCHED_SETATTR.get(platform.machine())
    if platform.system() == "Linux" and number is not None:
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, _SHORTEST_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(number, 0, attributes, 0)
