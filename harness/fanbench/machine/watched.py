"""A running process of the user's, whose CPU time and memory are read and which is otherwise left alone."""

import os
import signal
from typing import NoReturn

import psutil

from fanbench.core.errors import InputError
from fanbench.machine.listeners import Address, is_here, listeners_of
from fanbench.machine.processes import Child, is_alive


class WatchedProcess(Child):
    """It stands among a target's children so that it is measured as they are."""

    def __init__(self, pid: int) -> None:
        self.role, self.forks, self.has_private_log = "service", True, True
        try:
            self._watched = psutil.Process(pid)
            self._watched.cpu_times(), self._watched.memory_info()
        except psutil.AccessDenied:
            raise InputError(f"--pid {pid}: this user may not read that process's CPU time and memory") from None
        except (psutil.Error, ValueError, OverflowError):
            raise InputError(f"--pid {pid}: there is no such process") from None
        if pid == os.getpid() or self.is_above(os.getpid()):
            raise InputError(
                f"--pid {pid}: fanbench itself runs under that process, so the cost of the load would be counted; "
                "name the service's own process"
            )

    @property
    def pid(self) -> int:
        return self._watched.pid

    @property
    def exit_status(self) -> int | None:
        """Only a parent learns the real status."""
        return None if is_alive(self._watched) else 0

    def exit_message(self) -> str:
        return f"the service process (--pid {self.pid}) ended"

    def is_above(self, pid: int) -> bool:
        return any(each.pid == self.pid for each in psutil.Process(pid).parents())

    def check_serves(self, address: Address) -> bool:
        """Raises if the process is plainly not the whole of what listens there. Returns False if that is unknown."""
        if self.exit_status is not None:
            raise InputError(f"--pid {self.pid}: that process has ended; use --serve for a service that is restarted")
        if not isinstance(address, str) and not is_here(address[0]):
            raise InputError(f"--pid {self.pid} names a process of this machine, and its --target is on another")
        found = listeners_of(address, self.pid)
        others = ", ".join(map(str, found.outside))
        if found.inside and others:
            raise InputError(
                f"--pid {self.pid} is only a part of the service: its --target is also served by process {others}; "
                "name the process that started them all"
            )
        if others or found.inside is False:
            raise InputError(
                f"--pid {self.pid}: neither that process nor a child of it listens at its --target"
                + (f"; process {others} does" if others else "")
            )
        return bool(found.inside)

    def signal_with_children(self, number: signal.Signals) -> NoReturn:
        raise AssertionError("a watched process is never signalled")

    def stop(self) -> NoReturn:
        raise AssertionError("a watched process is never stopped")
