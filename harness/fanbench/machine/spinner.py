"""Keeps one core from going to sleep, and gives way to anything else at once.

A virtual core that sleeps must be scheduled by its host to wake, which can take milliseconds, and every
hop of a request pays that. It is run as a bare script and imports nothing of fanbench.
"""

import os
import sys
import time
from contextlib import suppress

_WINDOW_S = 0.05
# A core that spins is never idle, so Linux is slow to hand it a process that waits on another core.
# Spinning therefore stops while less than this share of the cores is spare. They hardly sleep then.
_LEAST_SPARE_SHARE = 0.35


def renice_own_session(niceness: int) -> None:
    """It tries again, since ordinary users may do this only ten times a second."""
    for _ in range(10):
        with suppress(BlockingIOError):
            with suppress(FileNotFoundError, PermissionError), open("/proc/self/autogroup", "wb", 0) as group:  # noqa: PTH123
                group.write(b"%d" % niceness)
            return
        time.sleep(0.11)


def _spare_s(spinners: dict[int, int]) -> float:
    """Returns how long the cores have been idle or spinning."""
    with open("/proc/stat") as file:  # noqa: PTH123
        rows = {fields[0]: fields for line in file if line.startswith("cpu") and (fields := line.split())}
    idle_ticks = sum(int(ticks) for core in spinners for ticks in rows.get(f"cpu{core}", ())[4:6])
    return idle_ticks / os.sysconf("SC_CLK_TCK") + sum(time.clock_gettime(~pid << 3 | 2) for pid in spinners.values())


def spin(spinners: dict[int, int], harness: int) -> None:
    """`spinners` has every spinner's process id, by core."""
    spins = True
    # Out of the reaper's process group, it has to notice the harness's end by itself.
    while os.getppid() == harness:
        began_s, before_s = time.monotonic(), _spare_s(spinners)
        while spins and time.monotonic() < began_s + _WINDOW_S:
            os.sched_yield()
        if not spins:
            time.sleep(_WINDOW_S)
        spins = _spare_s(spinners) - before_s >= _LEAST_SPARE_SHARE * len(spinners) * (time.monotonic() - began_s)


def main(core: int, harness: int) -> None:
    os.sched_setaffinity(0, [core])
    # Linux shares cores between sessions first, so idle priority alone would not give way to a server
    # that was started from another terminal.
    os.setsid()
    renice_own_session(19)
    if numbers := [int(word) for word in sys.stdin.readline().split()]:
        spin(dict(zip(numbers[::2], numbers[1::2], strict=True)), harness)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
