"""The injected clock against which every deadline is compared."""

import time
from collections.abc import Callable

Clock = Callable[[], int]
"""Milliseconds since 1970."""


def wall_clock(offset_ms: int = 0) -> Clock:
    return lambda: time.time_ns() // 1_000_000 + offset_ms
