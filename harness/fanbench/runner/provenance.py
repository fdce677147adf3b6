"""Where and with what a run was made."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version

import msgspec
import psutil

from fanbench.core.errors import InputError
from fanbench.core.manifest import Machine, Manifest
from fanbench.core.printable import all_printable
from fanbench.core.secrets import redact_workload
from fanbench.core.workload import Workload
from fanbench.machine.git import git
from fanbench.machine.kernel import cpu_quota_cores, own_cores, processor_name

_PACKAGES = ("fanbench", "hiredis", "httptools", "numpy", "uvloop")


def manifest_of(workload: Workload, command: str, servers: Mapping[str, str], placement: str) -> Manifest:
    commit, committed_at = commit_of()
    return Manifest(
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        workload=all_printable(redact_workload(msgspec.to_builtins(workload))),
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in _PACKAGES},
            **servers,
        },
        machine=this_machine(),
        placement=placement,
        commit=commit,
        committed_at=committed_at,
    )


def this_machine() -> Machine:
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return Machine(system, processor_name(), len(own_cores()), psutil.virtual_memory().total, cpu_quota_cores())


def commit_of(ref: str | None = None) -> tuple[str | None, str | None]:
    """Its id and its date. Without a ref, of the working directory, which holds the code under test."""
    with suppress(InputError):
        commit, date = git("log", "-1", "--no-show-signature", "--format=%H %cI", ref or "HEAD", "--").split()
        # Not `git describe --dirty`, which rewrites the index.
        changed = ref is None and git("status", "--porcelain", "--untracked-files=no")
        return f"{commit}-dirty" if changed else commit, date
    return None, None
