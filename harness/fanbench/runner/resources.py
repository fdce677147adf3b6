"""CPU time and peak memory of child processes, seen from outside."""

from collections.abc import Sequence
from contextlib import suppress

import psutil

from fanbench.model.summary import ProcessCost
from fanbench.services.processes import Child


class ResourceMeter:
    """Counts from its making. A process that has ended keeps the figures of its last sample."""

    def __init__(self, children: Sequence[Child]) -> None:
        self._roles = [child.role for child in children]
        self._processes: dict[int, psutil.Process] = {}
        for at, child in enumerate(children):
            with suppress(psutil.Error):
                self._processes[at] = psutil.Process(child.pid)
        self._cpu_s = [0.0] * len(children)
        self._peak_bytes = [0] * len(children)
        self.sample()
        self._cpu_before_s = list(self._cpu_s)

    def sample(self) -> None:
        for at, process in self._processes.items():
            with suppress(psutil.Error):
                times = process.cpu_times()
                self._cpu_s[at] = times.user + times.system
                self._peak_bytes[at] = max(self._peak_bytes[at], process.memory_info().rss)

    def costs(self) -> list[ProcessCost]:
        self.sample()
        columns = zip(self._roles, self._cpu_s, self._cpu_before_s, self._peak_bytes, strict=True)
        return [ProcessCost(role, round(now - before, 3), peak) for role, now, before, peak in columns]
