"""Samples what the cores do during a trial: who takes them, and how long our processes wait for one."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from fanbench.core.machine_load import LoadWindow
from fanbench.machine.attribution import Owner, ProcessOwners
from fanbench.machine.kernel import CoreTimes, core_times, kernel_text, own_cores
from fanbench.machine.process_table import cpu_s_of, status_of, waits_of

_WINDOW_S = 0.2
# The kernel reports the cores' times in steps of 10 ms, which would swamp a shorter window.
_SHORTEST_WINDOW_S = 0.1
_OURS = (Owner.server, Owner.generator, Owner.harness)


class Watched(NamedTuple):
    windows: list[LoadWindow]
    cores: int
    pressure: float | None


class MachineMonitor:
    """Has a thread of its own, since a server that stalls also holds up whoever asks it for its backlog."""

    def __init__(
        self, servers: Callable[[], Collection[int]], generators: Collection[int], knows_every_process: bool
    ) -> None:
        """Unless it `knows_every_process` of the trial, only a process that cannot be one counts as a neighbour."""
        self._servers, self._generators, self._knows_every_process = servers, generators, knows_every_process
        self._cores, self._owners = own_cores(), ProcessOwners()
        self._cpu_s: dict[int, float] = {}
        self._reaped_s: dict[int, float] = {}
        self._waits_s: dict[int, dict[str, float]] = {}
        self._windows: list[LoadWindow] = []
        self._began: tuple[float, CoreTimes] | None = None
        self._pressure: float | None = None
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None

    def begin(self, now_s: Callable[[], float]) -> None:
        """It watches nothing where there is no /proc."""
        if status_of(os.getpid()):
            self._thread = threading.Thread(target=self._watch, args=[now_s], daemon=True)
            self._thread.start()

    def end(self) -> Watched:
        self._ending.set()
        if self._thread is not None:
            self._thread.join()
        return Watched(self._windows, len(self._cores), self._pressure)

    def sample(self, now_s: Callable[[], float]) -> None:
        """Ends one window and begins the next."""
        if self._began is None:
            self._since_last_sample()
        elif (length_s := now_s() - self._began[0]) >= _SHORTEST_WINDOW_S:
            self._windows.append(self._window(*self._began, length_s, core_times(self._cores)))
        else:
            return
        # The cores are read before and after the processes, so that a slow sample cannot overstate the others.
        times = core_times(self._cores)
        self._began = now_s(), times

    def _watch(self, now_s: Callable[[], float]) -> None:
        began_s, stalled_before_s = time.monotonic(), _stalled_s()
        self.sample(now_s)
        while not self._ending.is_set():
            self._ending.wait(_WINDOW_S)
            self.sample(now_s)
        if stalled_before_s is not None and (stalled_s := _stalled_s()) is not None:
            self._pressure = min(1, (stalled_s - stalled_before_s) / (time.monotonic() - began_s))

    def _window(self, at_s: float, before: CoreTimes, length_s: float, after: CoreTimes) -> LoadWindow:
        cpu_s, wait_s = self._since_last_sample()
        idle_s, stolen_s = after.idle_s - before.idle_s, after.stolen_s - before.stolen_s
        # Idle time is exact, where busy time is sampled at the kernel's ticks.
        busy_s = len(self._cores) * length_s - idle_s - stolen_s - (after.interrupts_s - before.interrupts_s)
        # What is left over includes short-lived processes, and those of other containers.
        others_s = max(0, busy_s - sum(used_s for owner, used_s in cpu_s.items() if owner is not Owner.other))
        if not self._knows_every_process:
            others_s = min(others_s, cpu_s[Owner.other])
        spare_s = idle_s + cpu_s[Owner.idle]
        return LoadWindow(at_s, length_s, others_s, stolen_s, spare_s, wait_s[Owner.server], wait_s[Owner.generator])

    def _since_last_sample(self) -> tuple[dict[Owner, float], dict[Owner, float]]:
        """Returns each owner's CPU time, and its wait for a core."""
        cpu_s: dict[Owner, float] = defaultdict(float)
        wait_s: dict[Owner, float] = defaultdict(float)
        owners, earlier_s, self._cpu_s = self._owners.update(self._servers(), self._generators), self._cpu_s, {}
        reaped_s = 0.0
        for pid, owner in owners.items():
            if (owner is Owner.other and self._knows_every_process) or (total_s := cpu_s_of(pid)) is None:
                continue
            self._cpu_s[pid] = total_s
            used_s = total_s - earlier_s.get(pid, 0)
            if used_s <= 0 or (owner is Owner.other and (not earlier_s or self._owners.may_be_serving(pid))):
                continue
            cpu_s[owner] += used_s
            if owner in _OURS and (status := status_of(pid)):
                reaped_s += status.reaped_cpu_s - self._reaped_s.get(pid, 0)
                self._reaped_s[pid] = status.reaped_cpu_s
            if owner in (Owner.server, Owner.generator):
                earlier, self._waits_s[pid] = self._waits_s.get(pid, {}), waits_of(pid)
                wait_s[owner] += sum(each - earlier.get(thread, 0) for thread, each in self._waits_s[pid].items())
        # A child that ended is counted through its parent, less what was counted while it ran.
        for pid in self._reaped_s.keys() - self._cpu_s.keys():
            reaped_s -= earlier_s.get(pid, 0) + self._reaped_s.pop(pid)
            self._waits_s.pop(pid, None)
        cpu_s[Owner.server] += max(0, reaped_s)
        return cpu_s, wait_s


def _stalled_s() -> float | None:
    found = re.match(r"some .* total=(\d+)", kernel_text("/proc/pressure/cpu"))
    return int(found[1]) / 1e6 if found else None
