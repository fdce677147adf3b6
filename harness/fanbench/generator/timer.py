"""A timer finer than the event loop's, which rounds to a millisecond and can fire early."""

import asyncio
import ctypes
import os
import sys
import time
from collections.abc import Callable
from typing import Protocol

from fanbench.core.units import NS_PER_S

_ABSOLUTE = 1


class Timer(Protocol):
    def at(self, monotonic_ns: int) -> None:
        """Calls back at this time. The callback must call `at`, `soon` or `cancel`."""

    def soon(self) -> None:
        """Calls back after the loop has polled its sockets."""

    def cancel(self) -> None: ...

    def close(self) -> None: ...


class _TimerFd:
    def __init__(self, callback: Callable[[], None]) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self._set = libc.timerfd_settime
        self._setting = (ctypes.c_long * 4)()
        self._in_the_past = False
        self._fd: int = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
        if self._fd < 0:
            raise OSError(ctypes.get_errno(), "timerfd_create failed")
        # Setting the timer also clears its readiness, so it is never read.
        asyncio.get_running_loop().add_reader(self._fd, callback)

    def at(self, monotonic_ns: int) -> None:
        self._in_the_past = False
        setting = self._setting
        setting[2], setting[3] = divmod(monotonic_ns, NS_PER_S)
        self._set(self._fd, _ABSOLUTE, setting, None)

    def soon(self) -> None:
        # An expired timer stays readable, so a generator that is flat out makes no call for it.
        if not self._in_the_past:
            self.at(1)
            self._in_the_past = True

    def cancel(self) -> None:
        self.at(0)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._fd)
        os.close(self._fd)


class _LoopTimer:
    """The timer for systems without timerfd. Its lateness shows as lag."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._handle: asyncio.TimerHandle | None = None

    def at(self, monotonic_ns: int) -> None:
        self.cancel()
        delay_s = (monotonic_ns - time.monotonic_ns()) / NS_PER_S
        self._handle = asyncio.get_running_loop().call_later(delay_s, self._callback)

    def soon(self) -> None:
        self.at(0)

    def cancel(self) -> None:
        if self._handle is not None:
            self._handle.cancel()

    close = cancel


def new_timer(callback: Callable[[], None]) -> Timer:
    return _TimerFd(callback) if sys.platform == "linux" else _LoopTimer(callback)
