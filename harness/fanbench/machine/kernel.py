"""Reads what the operating system reports about this machine."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


def own_cores() -> list[int]:
    """Returns the cores that this process may run on."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


class CoreTimes(NamedTuple):
    """Seconds since the machine started, added up over some cores."""

    busy_s: float
    """Spent running processes, which leaves out interrupts."""
    stolen_s: float
    idle_s: float
    interrupts_s: float


def core_times(cores: list[int]) -> CoreTimes:
    times = psutil.cpu_times(percpu=True)
    # A container may number its cores otherwise than the kernel does.
    own = [times[core] for core in cores] if max(cores) < len(times) else times
    kinds = (("user", "nice", "system"), ("steal",), ("idle", "iowait"), ("irq", "softirq"))
    return CoreTimes(*(sum(getattr(each, name, 0) for each in own for name in names) for names in kinds))


def is_virtual() -> bool:
    return "hypervisor" in kernel_text("/proc/cpuinfo").split()


def has_cpu_quota() -> bool:
    return cpu_quota_cores() is not None


def cpu_quota_cores(root: Path = Path("/")) -> float | None:
    """Returns the tightest quota on this process's control group and those above it, under cgroup v1 or v2."""
    quotas = group_settings(root, "cpu", "cpu.max", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    # Where there is none, the quota reads "max" or -1.
    limited = filter(None, (re.fullmatch(r"(\d+)\s+([1-9]\d*)\s*", quota) for quota in quotas))
    return min((int(each[1]) / int(each[2]) for each in limited), default=None)


def group_settings(root: Path, controller: str, v2_file: str, v1_files: Sequence[str]) -> Iterator[str]:
    """Yields a setting of this process's control group and of each above it. Several files are joined by spaces."""
    mounts = root / "sys/fs/cgroup"
    for controllers, own in _control_groups(root):
        # A container may see its own group as the top one, whatever the path says.
        for group in (Path(own), *Path(own).parents):
            if not controllers:
                yield kernel_text(mounts / group / v2_file)
            elif controller in controllers.split(","):
                yield " ".join(kernel_text(mounts / controller / group / name) for name in v1_files)


def groups_by_session(root: Path = Path("/")) -> bool:
    """Whether Linux shares a core between sessions first. It does not in a control group with a CPU weight."""
    if kernel_text(root / "proc/sys/kernel/sched_autogroup_enabled").strip() != "1":
        return False
    mounts = root / "sys/fs/cgroup"
    for controllers, own in _control_groups(root):
        lineage = (Path(own), *Path(own).parents)
        # Only the real top group has a release agent under cgroup v1, and only it lacks a weight under v2.
        if "cpu" in controllers.split(",") and not (mounts / "cpu" / own / "release_agent").exists():
            return False
        if not controllers and any((mounts / each / "cpu.weight").exists() for each in lineage):
            return False
    return True


def _control_groups(root: Path) -> list[tuple[str, str]]:
    return re.findall(r"^\d+:([^:]*):/(.*)$", kernel_text(root / "proc/self/cgroup"), re.MULTILINE)


def processor_name(root: Path = Path("/")) -> str:
    cpuinfo = kernel_text(root / "proc/cpuinfo")
    if parts := _values("CPU part", cpuinfo):
        # On Arm the kernel gives only numbers, for which lscpu has the names.
        listing = _output("lscpu", *([] if root == Path("/") else ["--sysroot", str(root)]))
        named = [name for name in _values("Model name", listing) if name != "-"]
        return (
            " and ".join(named)
            or f"Arm implementer {_values('CPU implementer', cpuinfo)[0]}, part {' and '.join(parts)}"
        )
    if sys.platform == "darwin" and (name := _output("sysctl", "-n", "machdep.cpu.brand_string").strip()):
        return name
    return next(iter(_values("model name", cpuinfo)), platform.processor() or platform.machine())


def _values(label: str, text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(rf"^[ \t]*{label}[ \t]*:[ \t]*(.+)$", text, re.MULTILINE)))


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        untranslated = os.environ | {"LC_ALL": "C"}
        return subprocess.run(command, capture_output=True, text=True, env=untranslated, timeout=10, check=True).stdout
    return ""


def local_port_range() -> tuple[int, int] | None:
    ports = sysctl("net.ipv4.ip_local_port_range").split()
    return (int(ports[0]), int(ports[1])) if ports else None


def sysctl(name: str) -> str:
    return " ".join(kernel_text(Path("/proc/sys", *name.split("."))).split())


def kernel_text(path: str | Path) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""
