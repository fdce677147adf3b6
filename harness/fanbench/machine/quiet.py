"""Waits for other programs to leave the cores, so that a disturbed trial is not made again in vain."""

import time

from fanbench.machine.kernel import core_times, own_cores

_WINDOW_S = 0.25
_WINDOWS_IN_A_ROW = 2
# With less than this share of the cores in use, a process that wakes nearly always finds a free one.
_MOST_BUSY_SHARE = 0.25


def wait_until_quiet(longest_s: float) -> bool:
    """Returns whether the cores were mostly idle for half a second. It takes that long at least.

    Call it between trials: it counts fanbench's own processes too.
    """
    cores, deadline = own_cores(), time.monotonic() + longest_s
    quiet_windows, looked = 0, 0
    while quiet_windows < _WINDOWS_IN_A_ROW:
        if looked >= _WINDOWS_IN_A_ROW and time.monotonic() >= deadline:
            return False
        before = core_times(cores)
        time.sleep(_WINDOW_S)
        after = core_times(cores)
        taken_s = after.busy_s - before.busy_s + after.stolen_s - before.stolen_s
        quiet_windows = quiet_windows + 1 if taken_s <= _MOST_BUSY_SHARE * _WINDOW_S * len(cores) else 0
        looked += 1
    return True
