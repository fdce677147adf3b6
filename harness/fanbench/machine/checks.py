"""Measures how noisy this machine is. It takes about three seconds, and changes nothing."""

import resource
import statistics
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fanbench.machine.facts import MachineFacts
from fanbench.machine.kernel import core_times, has_cpu_quota, is_virtual, kernel_text, local_port_range, own_cores

_CPUS = Path("/sys/devices/system/cpu")
_SLEEPS, _SLEEP_S = 1_000, 0.001
_WORK_REPEATS, _WORK_STEPS = 40, 1_500_000


def check_machine(server_versions: dict[str, str | None]) -> MachineFacts:
    own = own_cores()
    swap_before, at_start = psutil.swap_memory(), _core_times(own)
    timer_late_p99_ms = _timer_lateness_ms()
    after_sleeps = _core_times(own)
    speed_scatter = _speed_scatter()
    at_end, swap_after = _core_times(own), psutil.swap_memory()
    ports = local_port_range()
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    no_turbo, boost = _switch(_CPUS / "intel_pstate/no_turbo"), _switch(_CPUS / "cpufreq/boost")
    return MachineFacts(
        cores=len(own),
        busy_cores=len(own) * _share("busy", at_start, after_sleeps),
        stolen_share=_share("stolen", at_start, at_end),
        speed_scatter=speed_scatter,
        timer_late_p99_ms=timer_late_p99_ms,
        is_virtual=is_virtual(),
        has_cpu_quota=has_cpu_quota(),
        governors=sorted({kernel_text(_CPUS / f"cpu{core}/cpufreq/scaling_governor").strip() for core in own} - {""}),
        turbo=boost if no_turbo is None else not no_turbo,
        shares_cores=_switch(_CPUS / "smt/active"),
        on_battery=_is_on_battery(),
        clock_source=kernel_text("/sys/devices/system/clocksource/clocksource0/current_clocksource").strip(),
        free_memory_bytes=psutil.virtual_memory().available,
        swapped_bytes=swap_after.sin + swap_after.sout - swap_before.sin - swap_before.sout,
        most_descriptors=None if descriptors == resource.RLIM_INFINITY else descriptors,
        local_ports=ports[1] - ports[0] + 1 if ports else None,
        services=server_versions,
    )


def _core_times(cores: list[int]) -> dict[str, float]:
    times = core_times(cores)
    return {"busy": times.busy_s, "stolen": times.stolen_s, "all": time.monotonic() * len(cores)}


def _share(part: str, before: dict[str, float], after: dict[str, float]) -> float:
    return min(1, (after[part] - before[part]) / (after["all"] - before["all"]))


def _timer_lateness_ms() -> float:
    late_s = []
    for _ in range(_SLEEPS):
        began = time.perf_counter()
        time.sleep(_SLEEP_S)
        late_s.append(time.perf_counter() - began - _SLEEP_S)
    return 1000 * statistics.quantiles(late_s, n=100)[-1]


def _speed_scatter() -> float:
    costs_s = []
    for _ in range(_WORK_REPEATS):
        began = time.perf_counter()
        sum(range(_WORK_STEPS))
        costs_s.append(time.perf_counter() - began)
    tenths = statistics.quantiles(costs_s, n=10)
    return tenths[-1] / tenths[0] - 1


def _switch(path: Path) -> bool | None:
    return {"0": False, "1": True}.get(kernel_text(path).strip())


def _is_on_battery() -> bool:
    with suppress(OSError):
        return (battery := psutil.sensors_battery()) is not None and battery.power_plugged is False
    return False
