"""Decides whether to spin on idle cores during a trial, so that they never sleep, and starts the spinners."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fanbench.machine.kernel import has_cpu_quota, is_virtual, own_cores
from fanbench.machine.processes import Supervisor

# On a larger machine, spinning on every core would waste more than it gains.
_MOST_CORES = 8


def cores_for_spinners(waits_for_disk: bool) -> tuple[int, ...]:
    """Returns the cores of a small virtual machine, unless spinning would use up a quota or slow the host's disk."""
    if sys.platform != "linux":
        return ()
    cores = tuple(own_cores())
    if (choice := os.environ.get("FANBENCH_KEEP_AWAKE")) in ("0", "1"):
        return cores if choice == "1" else ()
    return cores if is_virtual() and len(cores) <= _MOST_CORES and not (has_cpu_quota() or waits_for_disk) else ()


@contextmanager
def idle_spinners(cores: tuple[int, ...], supervisor: Supervisor) -> Iterator[None]:
    script = str(Path(__file__).with_name("spinner.py"))
    with ExitStack() as stack:
        spinners = {}
        for core in cores:
            command = [sys.executable, "-I", "-S", script, str(core), str(os.getpid())]
            spinners[core] = stack.enter_context(supervisor.start("spinner", command))
        for spinner in spinners.values():
            # A spinner that cannot be given idle priority must not start to spin.
            with suppress(OSError):
                os.sched_setscheduler(spinner.pid, os.SCHED_IDLE, os.sched_param(0))
                spinner.tell(" ".join(f"{core} {each.pid}" for core, each in spinners.items()))
        yield
