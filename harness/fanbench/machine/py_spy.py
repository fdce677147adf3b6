"""Samples the stacks of a Python service with py-spy, as an ordinary user.

Most Linux systems let a process read only its own descendants. The service is therefore started by a shell, which
waits, and turns into py-spy when the load begins. No start-up is sampled, and a command may build the service first.
py-spy does not record which samples were idle, so there are two such shells: one for CPU time and one for all time.
"""

import os
import re
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import psutil

from fanbench.analysis.stacks import Frame
from fanbench.core.errors import ServiceError
from fanbench.machine.processes import Child, is_alive

_SHELL = """
_spy=$1 _files=$2/$$; shift 2
trap 'exec "$_spy" record $(cat "$_files.options") --pid $! --output "$_files.json" >"$_files.log" 2>&1' USR1
exec 3<&0
"$@" <&3 3<&- &
wait $!
"""
_OPTIONS = "--format speedscope --function --full-filenames --subprocesses"
# A running thread is stopped for each sample, or its stack would change while it is read. Only one process at a time
# can do that, and a blocked thread needs none of it.
_WALL_OPTIONS = "--idle --nonblocking"
_ALL_PER_S, _LEAST_PER_S, _MOST_PER_S, _CPU_PER_WALL = 1_000, 200, 500, 3
_TIMEOUT_S, _POLL_S = 5, 0.02
# py-spy searches every process's binary before it says that none is Python, which takes seconds for a large one.
_START_TIMEOUT_S = 30
_THREAD_ID, _ALL_THREADS = re.compile(r"Thread (\d+) "), 0


class ProfilerError(ServiceError):
    """Its message holds no path and nothing that the service printed, so it may be saved."""


class NotPythonError(ProfilerError):
    pass


class Recorded(NamedTuple):
    threads: list[list[list[Frame]]]
    """Each thread's stacks, in the order in which they were sampled."""
    sample_s: float
    """The time that one sample stands for."""


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Thread(msgspec.Struct):
    name: str
    samples: list[list[int]]


class _Speedscope(msgspec.Struct):
    shared: _Shared
    profiles: list[_Thread]


def launcher(folder: Path) -> list[str]:
    """Returns what to put before a command, so that `Recorders` can sample it. They keep their files in `folder`."""
    return 2 * ["sh", "-c", _SHELL, "sh", _program(), str(folder)]


def _program() -> str:
    # The environment that it is installed in need not be on the PATH.
    with suppress(PackageNotFoundError):
        for file in files("py-spy") or ():
            if file.name == "py-spy":
                return str(file.locate())
    if found := shutil.which("py-spy"):
        return found
    raise ProfilerError("py-spy is not installed")


class Recorders:
    """The py-spy processes of one side. The end of the block kills them and the service, which they leave running."""

    def __init__(self, children: Sequence[Child], folder: Path) -> None:
        """Those of the `children` that were started through `launcher` are sampled."""
        self._folder = folder
        try:
            self._wall = [shell for child in children if str(folder) in (shell := psutil.Process(child.pid)).cmdline()]
            self._cpu = [inner for shell in self._wall for inner in shell.children()]
            self._family = self._members()
            workers = sum(not each.children() for each in self._family)
        except psutil.Error:
            raise ProfilerError("the service ended before the load began") from None
        # The workers share the rate, so that sampling many of them does not take over the machine.
        self._cpu_per_s = min(_MOST_PER_S, max(_LEAST_PER_S, _ALL_PER_S // max(1, workers)))
        self._wall_per_s = self._cpu_per_s // _CPU_PER_WALL

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        family = [*self._family, *self._members()]
        _signal(family, signal.SIGKILL)
        _wait_until(lambda: not any(map(is_alive, family)))

    def start(self) -> None:
        # On the service's cores, py-spy would get its turn mostly when the service is idle.
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        with suppress(psutil.Error):
            spare = cores and (cores.difference(*(shell.cpu_affinity() for shell in self._cpu)) or cores)
            for shell in self._shells if spare else ():
                shell.cpu_affinity(sorted(spare))
        for shells, rate in ((self._cpu, f"{self._cpu_per_s}"), (self._wall, f"{self._wall_per_s} {_WALL_OPTIONS}")):
            for shell in shells:
                self._file(shell, "options").write_text(f"{_OPTIONS} --rate {rate}")
        _signal(self._shells, signal.SIGUSR1)

    def wait_until_sampling(self) -> None:
        def is_sampling(shell: psutil.Process) -> bool:
            return "Sampling process" in self._log(shell)

        _wait_until(lambda: all(is_sampling(shell) or not is_alive(shell) for shell in self._shells), _START_TIMEOUT_S)
        if failed := [shell for shell in self._shells if not is_sampling(shell)]:
            raise self._failure(failed[0])

    def begin(self) -> None:
        """Notes that the load begins."""
        self._began_at, self._cpu_before_us = time.monotonic(), self._cpu_times()

    def stop(self) -> None:
        # Once py-spy has ended, the service's processes can no longer be found as its children.
        self._family += self._members()
        self._elapsed_s = time.monotonic() - self._began_at
        self._cpu_us = self._cpu_times() - self._cpu_before_us
        _signal(self._shells, signal.SIGINT)

    def wait_until_written(self) -> None:
        _wait_until(lambda: not any(map(is_alive, self._shells)))

    # On a busy machine py-spy misses samples, and takes the wait for a core for work. What one sample stands for is
    # therefore worked out from the clock and from the kernel's count of CPU time, and not from the rate.

    def cpu(self) -> Recorded:
        threads = list(self._threads(self._cpu))
        sampled = {int(found[1]) for name, _ in threads if (found := _THREAD_ID.search(name))}
        native_us = sum(us for thread, us in self._cpu_us.items() if sampled and thread not in {*sampled, _ALL_THREADS})
        samples = sum(len(stacks) for _, stacks in threads)
        python_s = max(0, self._cpu_us[_ALL_THREADS] - native_us) / 1e6
        return Recorded([stacks for _, stacks in threads], python_s / max(1, samples))

    def wall(self) -> Recorded:
        threads = [stacks for _, stacks in self._threads(self._wall)]
        return Recorded(threads, self._elapsed_s / max(map(len, threads), default=1))

    def _cpu_times(self) -> Counter[int]:
        """Returns the microseconds that each of the service's threads has used. The sum includes those that ended."""
        used: Counter[int] = Counter()
        for process in set(self._members()).difference(self._shells):
            with suppress(psutil.Error):
                used[_ALL_THREADS] += round(1e6 * sum(process.cpu_times()[:2]))
                used.update({each.id: round(1e6 * (each.user_time + each.system_time)) for each in process.threads()})
        return used

    @property
    def _shells(self) -> list[psutil.Process]:
        return [*self._cpu, *self._wall]

    def _members(self) -> list[psutil.Process]:
        members = self._shells
        for shell in self._cpu:
            with suppress(psutil.Error):
                members += shell.children(recursive=True)
        return members

    def _threads(self, shells: Sequence[psutil.Process]) -> Iterator[tuple[str, list[list[Frame]]]]:
        for shell in shells:
            try:
                recorded = msgspec.json.decode(self._file(shell, "json").read_bytes(), type=_Speedscope)
            except (OSError, ValueError):
                raise ProfilerError("py-spy wrote no profile") from None
            frames = [Frame(each.name, each.file or "", each.line or 0) for each in recorded.shared.frames]
            for thread in recorded.profiles:
                yield thread.name, [[frames[at] for at in stack] for stack in thread.samples]

    def _failure(self, shell: psutil.Process) -> ProfilerError:
        """The log itself is not passed on, since it may hold paths and command lines."""
        log = self._log(shell)
        if "No python processes found" in log:
            return NotPythonError("the service is not Python, or not a version that py-spy can read")
        if "Permission Denied" in log or "requires root" in log:
            return ProfilerError("this system does not let py-spy read the service's memory")
        return ProfilerError("py-spy did not start")

    def _file(self, shell: psutil.Process, suffix: str) -> Path:
        return self._folder / f"{shell.pid}.{suffix}"

    def _log(self, shell: psutil.Process) -> str:
        path = self._file(shell, "log")
        return path.read_text(errors="replace") if path.exists() else ""


def _signal(processes: Sequence[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _wait_until(is_done: Callable[[], bool], timeout_s: float = _TIMEOUT_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not is_done() and time.monotonic() < deadline:
        time.sleep(_POLL_S)
