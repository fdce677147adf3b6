"""Says what will add noise to measurements on a machine, and what to do about it."""

from collections.abc import Iterator
from typing import Literal

from fanbench.core.units import format_size
from fanbench.machine.facts import CORES_FOR_OWN_CORE, Finding, MachineFacts

_BUSY_CORES = 0.25
_STOLEN_SHARE = 0.01
_SPEED_SCATTER = 0.1
# Half the lag at which a trial is invalid.
_TIMER_LATE_MS = 1
_MEMORY_BYTES = 4e9
_DESCRIPTORS = _PORTS = 16_384
_SLOW_CLOCKS = ("hpet", "acpi_pm", "jiffies", "xen")
_CANCEL_DRIFT = "Compare with `fanbench gate`, which cancels drift, or by --counts; separate runs will disagree."


def diagnose(facts: MachineFacts) -> list[Finding]:
    return [*_noise(facts), *_processor(facts), *_limits(facts), *_servers(facts)]


def _finding(
    topic: str, found: str, is_problem: bool, remedy: str, level: Literal["note", "warning"] = "warning"
) -> Finding:
    return Finding(topic, found, level, remedy) if is_problem else Finding(topic, found)


def _noise(facts: MachineFacts) -> Iterator[Finding]:
    yield _finding(
        "other load",
        f"{facts.busy_cores:.2f} of {facts.cores} cores in use",
        facts.busy_cores > _BUSY_CORES,
        "Stop other programs while you measure, since a trial that they delay is set aside. `top` shows them.",
    )
    yield _finding(
        "steadiness",
        f"the time for the same work varies by {facts.speed_scatter:.0%}",
        facts.speed_scatter > _SPEED_SCATTER,
        _CANCEL_DRIFT,
    )
    yield _finding(
        "timer",
        f"1 wake-up in 100 is over {facts.timer_late_p99_ms:.2f} ms late",
        facts.timer_late_p99_ms > _TIMER_LATE_MS,
        "Trials may be invalid for lag. Use a quieter machine, or allow for it with --set audit.lag=5ms.",
    )
    if facts.is_virtual:
        yield _finding(
            "virtual machine",
            f"the host took {facts.stolen_share:.1%} of the cores' time",
            facts.stolen_share > _STOLEN_SHARE,
            "Other guests cause stalls that show in tails. Use dedicated cores, or compare medians and CPU alone.",
        )


def _processor(facts: MachineFacts) -> Iterator[Finding]:
    yield _finding(
        "cores",
        str(facts.cores),
        facts.cores < CORES_FOR_OWN_CORE,
        f"The generator gets a core of its own from {CORES_FOR_OWN_CORE}. Here it shares; keep rates modest.",
        "note",
    )
    if facts.has_cpu_quota:
        remedy = "Whatever uses it up is frozen for a while. Lift it, or give whole cores (docker --cpuset-cpus)."
        yield Finding("CPU quota", "set", "warning", remedy)
    if facts.governors:
        yield _finding(
            "CPU governor",
            ", ".join(facts.governors),
            facts.governors != ["performance"],
            "The speed follows the load. Run `sudo cpupower frequency-set -g performance`.",
        )
    if facts.turbo:
        yield Finding("turbo", "on", "note", "The speed follows the heat. `python -m pyperf system tune` ends that.")
    if facts.shares_cores:
        remedy = "A core slows when its twin is busy. Keep to one of each pair with `taskset`."
        yield Finding("hyper-threading", "on", "note", remedy)
    if facts.on_battery:
        yield Finding("power", "battery", "warning", "Plug it in.")
    if facts.clock_source:
        yield _finding(
            "clock source",
            facts.clock_source,
            facts.clock_source in _SLOW_CLOCKS,
            "It is slow to read, which adds to every latency. Boot with clocksource=tsc.",
        )


def _limits(facts: MachineFacts) -> Iterator[Finding]:
    yield _finding(
        "memory",
        f"{format_size(facts.free_memory_bytes)} free" + ", and swapping" * bool(facts.swapped_bytes),
        bool(facts.swapped_bytes) or facts.free_memory_bytes < _MEMORY_BYTES,
        "Swapping stalls trials. Free some memory, or lower --users.",
    )
    for topic, found, least, remedy in (
        ("open files", facts.most_descriptors, _DESCRIPTORS, "Raise the hard limit: `ulimit -Hn 65536`, as root."),
        ("local ports", facts.local_ports, _PORTS, "Widen net.ipv4.ip_local_port_range with `sysctl`."),
    ):
        if found is not None:
            yield _finding(topic, f"up to {found:,}", found < least, f"Each connection takes one. {remedy}")


def _servers(facts: MachineFacts) -> Iterator[Finding]:
    for name, version in facts.services.items():
        remedy = "It is fetched when first needed. Offline, install it or use --store memory."
        yield _finding(name, version or "not found", version is None, remedy, "note")
