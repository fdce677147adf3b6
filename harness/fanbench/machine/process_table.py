"""Reads what Linux reports about single processes. It is asked several times a second, so it does without psutil."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from fanbench.core.units import NS_PER_S

_KERNEL_THREAD_FLAG = 0x0020_0000
_IDLE_POLICY = 5
_STANDARD_STREAMS = ("0", "1", "2")


class Status(NamedTuple):
    parent: int
    group: int
    session: int
    is_kernel: bool
    has_idle_priority: bool
    reaped_cpu_s: float
    """The CPU time of its children that have ended."""


def process_ids() -> set[int]:
    return {int(name) for name in _names("/proc") if name.isdigit()}


def status_of(pid: int) -> Status | None:
    # The name comes first, in brackets, and may hold anything. proc_pid_stat(5) numbers the next field 3.
    if not (fields := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()):
        return None
    parent, group, session, flags, user, system, policy = (int(fields[at - 3]) for at in (4, 5, 6, 9, 16, 17, 41))
    reaped_cpu_s = (user + system) / os.sysconf("SC_CLK_TCK")
    return Status(parent, group, session, bool(flags & _KERNEL_THREAD_FLAG), policy == _IDLE_POLICY, reaped_cpu_s)


def cpu_s_of(pid: int) -> float | None:
    """In nanoseconds, where the ticks of /proc would blur a short time. This is Linux's clock_getcpuclockid."""
    try:
        return time.clock_gettime(~pid << 3 | 2)
    except OSError:
        return None


def waits_of(pid: int) -> dict[str, float]:
    """Returns how many seconds each of its threads has waited for a core."""
    fields = {thread: _read(f"/proc/{pid}/task/{thread}/schedstat").split() for thread in _names(f"/proc/{pid}/task")}
    return {thread: int(each[1]) / NS_PER_S for thread, each in fields.items() if each}


def may_hold_a_socket(pid: int) -> bool:
    """It is also true of a process that we may not look into."""
    try:
        for number in os.listdir(f"/proc/{pid}/fd"):  # noqa: PTH208
            with suppress(FileNotFoundError):
                if number not in _STANDARD_STREAMS and os.readlink(f"/proc/{pid}/fd/{number}").startswith("socket:"):  # noqa: PTH115
                    return True
    except OSError:
        return True
    return False


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(4096)
    except OSError:
        return b""
