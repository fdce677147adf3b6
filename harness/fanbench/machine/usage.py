"""Measures the CPU time and peak memory of child processes from outside."""

import threading
import time
from collections import defaultdict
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


class _Tree:
    """A process with its descendants, also those that have ended or have lost their parent."""

    def __init__(self) -> None:
        self._members: dict[psutil.Process, tuple[float, float]] = {}
        """The CPU time of each, and that of the children that it has waited for."""
        self._sampled_s = self._reaped_s = self._ended_s = 0.0

    def usage(self, root: psutil.Process) -> tuple[float, int]:
        """The memory that they share is counted once."""
        earlier, private_bytes, shared_bytes = self._members, 0, 0
        members = dict.fromkeys([root, *root.children(recursive=True), *filter(psutil.Process.is_running, earlier)])
        self._members = {}
        for member in members:
            with suppress(psutil.Error):
                (own_s, resident), reaped_s = _own_usage(member), sum(member.cpu_times()[2:4])
                shared = getattr(member.memory_info(), "shared", 0)
                own_before_s, reaped_before_s = earlier.pop(member, (0, 0))
                self._members[member] = own_s, reaped_s
                self._sampled_s += own_s - own_before_s
                self._reaped_s += reaped_s - reaped_before_s
                private_bytes, shared_bytes = private_bytes + resident - shared, max(shared_bytes, shared)
        # A parent that waits for a child is credited with all its time, of which a part was sampled while it ran.
        self._ended_s += sum(map(sum, earlier.values()))
        return self._sampled_s + max(0, self._reaped_s - self._ended_s), private_bytes + shared_bytes


class ResourceMeter:
    """Counts from its creation. A process that has ended keeps its last sample, to which a restarted one adds."""

    def __init__(self, children: Sequence[Child]) -> None:
        self._children = children
        self._cpu_s: list[dict[int, float]] = [{} for _ in children]
        """For each child, the CPU time by process id."""
        self._trees: dict[int, _Tree] = defaultdict(_Tree)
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
                    cpu_s, memory_bytes = (self._trees[child.pid].usage if child.forks else _own_usage)(process)
                    self._cpu_s[at][process.pid] = max(self._cpu_s[at].get(process.pid, 0), cpu_s)
                    self._peak_bytes[at] = max(self._peak_bytes[at], memory_bytes)

    def costs(self) -> list[ProcessCost]:
        self._children_due_at = 0.0
        self.sample()
        with self._lock:
            totals_s = [sum(by_pid.values()) for by_pid in self._cpu_s]
        columns = zip(self._children, totals_s, self._cpu_before_s, self._peak_bytes, strict=True)
        return [ProcessCost(child.role, round(total - before, 4), peak) for child, total, before, peak in columns]
