"""What the operating system says of this machine."""

import os
from contextlib import suppress
from pathlib import Path


def own_cores() -> list[int]:
    """Those that this process may run on."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def is_virtual() -> bool:
    return "hypervisor" in kernel_text("/proc/cpuinfo").split()


def has_cpu_quota() -> bool:
    root = Path("/sys/fs/cgroup")
    own = Path(kernel_text("/proc/self/cgroup").strip().rpartition(":/")[2])
    quotas = [kernel_text(root / group / "cpu.max") for group in (own, *own.parents)] + [
        kernel_text(root / "cpu/cpu.cfs_quota_us")
    ]
    return any(quota[:1].isdigit() for quota in quotas)


def kernel_text(path: str | Path) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""
