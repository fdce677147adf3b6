"""The Python interface. A run has its own process, and shares no event loop or signal handler with the caller."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

from fanbench.core.errors import FanbenchError, InputError

if TYPE_CHECKING:
    import pyarrow as pa

_POLL_S = 0.2
_READ_BYTES = 65_536


@dataclass(frozen=True)
class Result:
    """A run, as it is saved in its folder."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)
    """The contents of summary.json."""
    exit_status: int | None = None
    """What the command would exit with. It is None for a run that was opened."""

    @cached_property
    def history(self) -> "pa.Table":
        """One row for each request of every trial, read when it is first used."""
        from fanbench.archive.history_table import read_history_table

        return read_history_table(self.folder)


def run(workload: str | os.PathLike[str], *, quiet: bool = False, **flags: object) -> Result:
    """Runs a workload, as `fanbench run` does. Keywords are its flags: run("feed/steady", impl=["push", "pull"]).

    Raises FanbenchError if the run cannot be made. A run with a bad verdict is returned like any other.
    """
    return _call("run", workload, flags, quiet)


def load(url: str, *, quiet: bool = False, **flags: object) -> Result:
    """Sends one request at a fixed rate, as `fanbench load` does. Keywords are its flags: rate=200, duration="3s".

    Raises FanbenchError if the run cannot be made. A run with a bad verdict is returned like any other.
    """
    if isinstance(body := flags.get("body"), os.PathLike):
        flags["body"] = f"@{os.fspath(body)}"
    if "header" not in flags:
        flags["header"] = flags.pop("headers", None)
    return _call("load", url, flags, quiet)


def open(folder: str | os.PathLike[str]) -> Result:
    """Reads the folder of a run or a capacity search, or a gate's `base` or `new`. Raises FanbenchError otherwise."""
    return _read(Path(folder), None)


def _read(path: Path, exit_status: int | None) -> Result:
    from fanbench.archive.folder import SUMMARY, folder_of
    from fanbench.cli.saved import read_saved

    # The history is read later, perhaps from another working directory.
    folder = folder_of(path).absolute()
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises for a folder that cannot be searched.
        raise InputError(f"{path} is not a run folder")
    # This refuses a damaged run, or one in a later format.
    read_saved(folder)
    return Result(folder, json.loads((folder / SUMMARY).read_bytes()), exit_status)


def _call(command: str, argument: object, flags: Mapping[str, object], quiet: bool) -> Result:
    request = json.dumps({"command": command, "argument": argument, "flags": flags}, default=_plain)
    # Its own process group keeps it from getting Ctrl-C twice, which would abandon the current trial.
    with (
        TemporaryFile() as answer_file,
        # A pipe would be held open by a service that --reset leaves running.
        TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "fanbench.cli.piped", str(answer_file.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log,
            pass_fds=[answer_file.fileno()],
            process_group=0,
        ) as process,
    ):
        printed = _wait(process, request, _Relay(log, quiet))
        answer_file.seek(0)
        answer = json.loads(answer_file.read() or "{}")
    if "folder" not in answer:
        raise FanbenchError(
            answer.get("error") or f"fanbench ended with status {process.returncode}\n{printed}".strip()
        )
    return _read(Path(answer["folder"]), answer["status"])


class _Relay:
    """A notebook shows what is written to sys.stderr, but may not show what a child process prints."""

    def __init__(self, log: IO[bytes], quiet: bool) -> None:
        self._log, self._quiet = log, quiet
        self.printed = bytearray()

    def follow(self, process: "subprocess.Popen[bytes]") -> None:
        """Returns when the process has ended."""
        while True:
            has_ended = process.poll() is not None
            while more := os.pread(self._log.fileno(), _READ_BYTES, len(self.printed)):
                self.printed += more
                if not self._quiet:
                    print(more.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            if has_ended:
                return
            time.sleep(_POLL_S)


def _wait(process: "subprocess.Popen[bytes]", request: str, relay: _Relay) -> str:
    """Returns what the process printed. It has ended when this returns or raises."""
    assert process.stdin is not None
    try:
        with suppress(BrokenPipeError):
            process.stdin.write(f"{request}\n".encode())
            process.stdin.flush()
        relay.follow(process)
    except BaseException:
        # It saves the current trial and stops its servers, unless a second interrupt comes first.
        _interrupt(process)
        relay.follow(process)
        raise
    finally:
        process.kill()
        process.wait()
    return relay.printed.decode(errors="replace")


def _interrupt(process: "subprocess.Popen[bytes]") -> None:
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        # The process has inherited that, and ignores it too while it starts.
        process.terminate()
    elif process.poll() is None:
        # The whole group, as a terminal does, which includes a --reset command that is under way.
        os.killpg(process.pid, signal.SIGINT)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, bytes):
        raise InputError("a keyword takes text, not bytes; give a binary body as the Path of a file")
    return str(value)
