"""Child processes that cannot outlive the harness, and a scratch folder that goes with them."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import psutil

from fanbench.core.deployment import RESTARTED_VARIABLE
from fanbench.core.errors import ServiceError
from fanbench.machine import reaper

_POLL_S = 0.01
_STOP_TIMEOUT_S = 10


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Child:
    def __init__(
        self,
        role: str,
        spawn: Callable[[dict[str, str]], subprocess.Popen[bytes]],
        log: Path,
        on_pause: Callable[[int], None],
    ) -> None:
        """`spawn` takes more environment variables. `on_pause` is called with the id of each paused process."""
        self.role = role
        self.log = log
        self._spawn = spawn
        self._on_pause = on_pause
        self._process = spawn({})
        self._log_begins_at = 0
        self._wait_for_readiness: Callable[[], None] = lambda: None
        self.forks = False
        """Whether it does its work in child processes, whose costs are then counted with it."""
        self.has_private_log = False
        """A user's program may log requests and credentials, so nothing that it prints is saved."""
        self.stop_signal = signal.SIGKILL
        self.leftover_paths: list[Path] = []
        """These are removed when it stops."""
        self.error_markers: tuple[str, ...] = ()
        """Text that marks the log line that says why it failed, where that is not the last line."""

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def output(self) -> str:
        """Returns what it has printed since it was last started."""
        return self.log.read_bytes()[self._log_begins_at :].decode(errors="replace")

    def said(self, line: str) -> bool:
        return line in self.output().splitlines()

    def becomes_ready(self, is_ready: Callable[[], bool], timeout_s: float) -> None:
        """Waits until it is ready, and remembers how to wait again after a restart."""
        self._wait_for_readiness = partial(self.wait_until, is_ready, timeout_s)
        self._wait_for_readiness()

    def wait_until_ready(self) -> None:
        self._wait_for_readiness()

    def signal_with_children(self, number: signal.Signals) -> None:
        """Signals it and its descendants. The parent is first, or it might replace the children that it sees die."""
        if self.exit_status is None:
            with suppress(psutil.Error):
                parent = psutil.Process(self.pid)
                if number is signal.SIGKILL:
                    # Once suspended, it makes no child that would be missed.
                    parent.suspend()
                family = [parent, *parent.children(recursive=True)]
                for member in family:
                    if number is signal.SIGSTOP:
                        self._on_pause(member.pid)
                    with suppress(psutil.Error):
                        member.send_signal(number)
                # PostgreSQL does not start while a process of its last run holds the shared memory.
                deadline = time.monotonic() + _STOP_TIMEOUT_S
                while number is signal.SIGKILL and any(map(is_alive, family[1:])) and time.monotonic() < deadline:
                    time.sleep(_POLL_S)

    def restart(self) -> None:
        """Runs the command of a killed process again, on whatever it left on disk."""
        self._reap()
        self._log_begins_at = self.log.stat().st_size
        self._process = self._spawn({RESTARTED_VARIABLE: "1"})

    def tell(self, line: str) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())

    def wait_until(self, ready: Callable[[], bool], timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not ready():
            if self.exit_status is not None and not ready():
                raise ServiceError(self._exit_sentence() + self._last_output())
            if time.monotonic() > deadline:
                raise ServiceError(f"the {self.role} process was not ready within {timeout_s:g} s{self._last_output()}")
            time.sleep(_POLL_S)

    def exit_message(self) -> str:
        return self._exit_sentence() + ("" if self.has_private_log else self._last_output())

    def _exit_sentence(self) -> str:
        return f"the {self.role} process ended with status {self.exit_status}"

    def stop(self) -> None:
        """Stops it at once. Nothing that a child holds is kept, so it needs no orderly shutdown."""
        self._process.send_signal(self.stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_TIMEOUT_S)
        self._process.kill()
        self._reap()
        for path in self.leftover_paths:
            reaper.remove(str(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _reap(self) -> None:
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()

    def _last_output(self) -> str:
        lines = [line.strip(" |+-") for line in self.output().splitlines()]
        marked = [line for line in lines if any(marker in line for marker in self.error_markers)]
        return next((f": {line}" for line in marked[:1] or reversed(lines) if line and line != "ready"), "")


class Supervisor:
    """Children join a process group of their own, so Ctrl-C reaches the harness alone."""

    def __enter__(self) -> Self:
        self.scratch = Path(tempfile.mkdtemp(prefix="fanbench-"))
        self._numbers = itertools.count(1)
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            process_group=0,
        )
        self.remove_at_end(self.scratch)
        return self

    def __exit__(self, *_: object) -> None:
        self._reaper.communicate()

    def new_path(self, name: str) -> Path:
        return self.scratch / f"{next(self._numbers)}-{name}"

    def remove_at_end(self, path: Path) -> None:
        self._tell_reaper(os.fsencode(path))

    def _tell_reaper(self, entry: bytes) -> None:
        assert self._reaper.stdin is not None
        self._reaper.stdin.write(entry + b"\0")

    def start(
        self,
        role: str,
        command: Sequence[str],
        before_exec: Callable[[], None] | None = None,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Child:
        log = self.new_path(f"{role}.log")

        def spawn(variables: dict[str, str]) -> subprocess.Popen[bytes]:
            with log.open("ab") as output:
                try:
                    return subprocess.Popen(
                        command,
                        stdin=subprocess.PIPE,
                        stdout=output,
                        stderr=subprocess.STDOUT,
                        bufsize=0,
                        process_group=self._reaper.pid,
                        preexec_fn=before_exec,
                        cwd=folder,
                        env={**(os.environ if environment is None else environment), **variables},
                    )
                except OSError as error:
                    raise ServiceError(f"{command[0]} cannot be run: {error.strerror}") from None

        return Child(role, spawn, log, lambda pid: self._tell_reaper(b"%d" % pid))
