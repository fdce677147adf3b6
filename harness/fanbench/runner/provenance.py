"""Where and with what a run was made."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
import psutil

from fanbench.model.secrets import redact_table
from fanbench.model.summary import Machine, Manifest
from fanbench.model.workload import Workload

_PACKAGES = ("fanbench", "granian", "hiredis", "httptools", "numpy", "uvloop")


def manifest_of(workload: Workload, command: str, servers: Mapping[str, str], placement: str) -> Manifest:
    return Manifest(
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        workload=redact_table(msgspec.to_builtins(workload)),
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in _PACKAGES},
            **servers,
        },
        machine=this_machine(),
        placement=placement,
        commit=_commit(),
    )


def this_machine() -> Machine:
    cpu = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            cpu = found[1]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return Machine(system, cpu, cores, psutil.virtual_memory().total)


def _commit() -> str | None:
    """Of the working directory, which holds the code under test."""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    return None
