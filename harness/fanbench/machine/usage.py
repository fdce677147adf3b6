"""Measures the CPU time and peak memory of child processes from outside."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from fanbench.core.summary import ProcessCost
from fanbench.machine.process_table import cpu_s_of
from fanbench.machine.processes import Child

# Finding a process's children reads the whole process table.
_CHILDREN_SAMPLE_S = 2.0


def _own_usage(process: psutil.Process) -> tuple[float, int]:
    """Returns the seconds of CPU so far, and the bytes of memory now."""
    if (cpu_s := cpu_s_of(process.pid)) is None:
        cpu_s = sum(process.cpu_times()[:2])
    return cpu_s, process.memory_info().rss


def _usage_with_children(parent: psutil.Process) -> tuple[float, int]:
    """Includes the children, also those that have ended. The memory that they share is counted once."""
    cpu_s, private_bytes, shared_bytes = sum(parent.cpu_times()[2:4]), 0, 0
    for member in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.Error):
            used_s, resident = _own_usage(member)
            shared = getattr(member.memory_info(), "shared", 0)
            cpu_s, private_bytes = cpu_s + used_s, private_bytes + resident - shared
            shared_bytes = max(shared_bytes, shared)
    return cpu_s, private_bytes + shared_bytes


class ResourceMeter:
    """Counts from its creation. A process that has ended keeps its last sample, to which a restarted one adds."""

    def __init__(self, children: Sequence[Child]) -> None:
        self._children = children
        self._cpu_s: list[dict[int, float]] = [{} for _ in children]
        """For each child, the CPU time by process id."""
        self._peak_bytes = [0] * len(children)
        self._children_due_at = 0.0
        self._lock = threading.Lock()
        self.sample()
        self._cpu_before_s = [sum(by_pid.values()) for by_pid in self._cpu_s]

    def sample(self) -> None:
        if with_children := time.monotonic() >= self._children_due_at:
            self._children_due_at = time.monotonic() + _CHILDREN_SAMPLE_S
        for at, child in enumerate(self._children):
            if (with_children or not child.forks) and child.exit_status is None:
                with suppress(psutil.Error), self._lock:
                    process = psutil.Process(child.pid)
                    cpu_s, memory_bytes = (_usage_with_children if child.forks else _own_usage)(process)
                    self._cpu_s[at][process.pid] = max(self._cpu_s[at].get(process.pid, 0), cpu_s)
                    self._peak_bytes[at] = max(self._peak_bytes[at], memory_bytes)

    def costs(self) -> list[ProcessCost]:
        self._children_due_at = 0.0
        self.sample()
        with self._lock:
            totals_s = [sum(by_pid.values()) for by_pid in self._cpu_s]
        columns = zip(self._children, totals_s, self._cpu_before_s, self._peak_bytes, strict=True)
        return [ProcessCost(child.role, round(total - before, 4), peak) for child, total, before, peak in columns]
