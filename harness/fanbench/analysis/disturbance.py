"""Decides whether other work on the machine delayed a trial. It never looks at latency."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from fanbench.core.machine_load import LoadWindow, MachineLoad
from fanbench.core.workload import Audit

# Background work and stolen time below this share of the cores are what every machine has.
_LEAST_SHARE = 0.2
_SPAN_S = 1.0
# An editor or a shell takes a core for this long now and then.
_TOLERATED_S = 0.1
# A shorter delay moves no percentile up to p99, and a long trial would never be free of one.
_LEAST_SHARE_OF_TRIAL = 0.002


def _waiting(window: LoadWindow) -> float:
    """Returns how many of our threads waited for a core, on average."""
    return (window.servers_wait_s + window.generator_wait_s) / window.length_s


def _usual_waiting(windows: Sequence[LoadWindow], cores: int) -> float:
    """Our processes also wait for each other. This is the lower quartile, since a surge raises that for a while."""
    calm = sorted(_waiting(each) for each in windows if each.others_cpu_s < _LEAST_SHARE * cores * each.length_s)
    return calm[len(calm) // 4] if calm else 0


def _delay_s(window: LoadWindow, cores: int, usual_waiting: float) -> float:
    """Extra waiting is put down to others only while they took much of full cores, and only up to what they took."""
    least_s = _LEAST_SHARE * cores * window.length_s
    delay_s = window.stolen_s if window.stolen_s >= least_s else 0
    if window.others_cpu_s >= least_s and window.spare_s < max(1, cores / 4) * window.length_s:
        delay_s += min(window.others_cpu_s, max(0, _waiting(window) - usual_waiting) * window.length_s)
    return min(delay_s, window.length_s)


def machine_load(windows: Sequence[LoadWindow], cores: int, pressure: float | None = None) -> MachineLoad | None:
    if not windows:
        return None
    starts = [window.at_s for window in windows]
    usual_waiting = _usual_waiting(windows, cores)
    delays = [_delay_s(window, cores, usual_waiting) for window in windows]
    so_far = [0, *accumulate(delays)]
    spans = [
        (so_far[bisect_left(starts, start + _SPAN_S)] - so_far[at], start)
        for at, start in enumerate(starts)
        if delays[at]
    ]
    worst_s, worst_at_s = max(spans, default=(0, 0))
    return MachineLoad(
        cores=cores,
        watched_s=round(sum(each.length_s for each in windows), 3),
        others_cpu_s=round(sum(each.others_cpu_s for each in windows), 3),
        others_peak_cores=round(min(cores, max(each.others_cpu_s / each.length_s for each in windows)), 2),
        stolen_s=round(sum(each.stolen_s for each in windows), 3),
        pressure=None if pressure is None else round(pressure, 3),
        servers_wait_s=round(sum(each.servers_wait_s for each in windows), 3),
        generator_wait_s=round(sum(each.generator_wait_s for each in windows), 3),
        delay_s=round(so_far[-1], 3),
        worst_delay_s=round(min(worst_s, _SPAN_S), 3),
        worst_at_s=round(max(0, worst_at_s), 1),
    )


def disturbance(load: MachineLoad | None, audit: Audit) -> str:
    """Returns the evidence that the trial was disturbed, or nothing if it was not."""
    tolerated_s = _TOLERATED_S + audit.lag_s
    if load is None or load.worst_delay_s <= tolerated_s or load.delay_s < _LEAST_SHARE_OF_TRIAL * load.watched_s:
        return ""
    causes = []
    if load.others_peak_cores >= _LEAST_SHARE * load.cores:
        causes.append(f"other programs took up to {load.others_peak_cores:.1f} of {load.cores} cores")
    if load.stolen_s > tolerated_s or not causes:
        causes.append(f"the hypervisor took {load.stolen_s * 1000:,.0f} ms of CPU time")
    return (
        f"the machine was disturbed: {' and '.join(causes)}, and the trial's processes waited "
        f"{load.worst_delay_s * 1000:,.0f} ms for a core in the second from {load.worst_at_s:g} s "
        f"({tolerated_s * 1000:,.0f} ms is tolerated)"
    )
