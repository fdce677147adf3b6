"""CPU time and peak memory of child processes, seen from outside."""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from fanbench.model.summary import ProcessCost
from fanbench.services.processes import Child

# Finding a process's children reads the whole process table.
_FAMILY_SAMPLE_S = 2.0


def _own_usage(process: psutil.Process) -> tuple[float, int]:
    """Seconds of CPU so far, and bytes of memory now."""
    try:
        # In nanoseconds, where the ticks of /proc would blur a short trial. This is Linux's clock_getcpuclockid.
        cpu_s = time.clock_gettime(~process.pid << 3 | 2)
    except OSError:
        cpu_s = sum(process.cpu_times()[:2])
    return cpu_s, process.memory_info().rss


def _family_usage(parent: psutil.Process) -> tuple[float, int]:
    """With the children, also those that have ended. The memory that they share is counted once."""
    cpu_s, private_bytes, shared_bytes = sum(parent.cpu_times()[2:4]), 0, 0
    for member in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.Error):
            used_s, resident = _own_usage(member)
            shared = getattr(member.memory_info(), "shared", 0)
            cpu_s, private_bytes = cpu_s + used_s, private_bytes + resident - shared
            shared_bytes = max(shared_bytes, shared)
    return cpu_s, private_bytes + shared_bytes


class ResourceMeter:
    """Counts from its making. A process that has ended keeps the figures of its last sample."""

    def __init__(self, children: Sequence[Child]) -> None:
        self._children = children
        self._processes: dict[int, psutil.Process] = {}
        for at, child in enumerate(children):
            with suppress(psutil.Error):
                self._processes[at] = psutil.Process(child.pid)
        self._cpu_s = [0.0] * len(children)
        self._peak_bytes = [0] * len(children)
        self._families_due_at = 0.0
        self.sample()
        self._cpu_before_s = list(self._cpu_s)

    def sample(self) -> None:
        if with_families := time.monotonic() >= self._families_due_at:
            self._families_due_at = time.monotonic() + _FAMILY_SAMPLE_S
        for at, process in self._processes.items():
            forks = self._children[at].forks
            if with_families or not forks:
                with suppress(psutil.Error):
                    cpu_s, memory_bytes = (_family_usage if forks else _own_usage)(process)
                    self._cpu_s[at] = max(self._cpu_s[at], cpu_s)
                    self._peak_bytes[at] = max(self._peak_bytes[at], memory_bytes)

    def costs(self) -> list[ProcessCost]:
        self._families_due_at = 0.0
        self.sample()
        columns = zip(self._children, self._cpu_s, self._cpu_before_s, self._peak_bytes, strict=True)
        return [ProcessCost(child.role, round(now - before, 4), peak) for child, now, before, peak in columns]
