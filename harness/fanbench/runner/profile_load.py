"""Chooses what to profile after a regression, and the load that gives the most samples of it."""

import statistics
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from fanbench.core.comparison import Check, Comparison
from fanbench.core.summary import Trial
from fanbench.core.workload import Workload
from fanbench.inputs.workloads import rescaled

PROFILED_S = 4.0
"""How long each side is sent requests."""
_BUSY_SHARE, _OPERATION_SHARE = 0.5, 0.9
_MOST_FACTOR, _MOST_PER_S = 20, 2_000
_LONGEST_TIMEOUT_S = 3.0


def slower_checks(comparison: Comparison) -> list[Check]:
    """Returns the regressed timings of the first contender that has any. A profile cannot explain errors."""
    if comparison.verdict != "regressed" or comparison.kind == "counts":
        return []
    slower = [check for check in comparison.checks if check.verdict == "regressed" and check.base_repeats]
    return [check for check in slower if check.contender == slower[0].contender]


def operations_in(checks: Sequence[Check], workload: Workload) -> list[str]:
    """Returns those that regressed. A journey is left out if one of its steps regressed, since that is the cause."""
    sent = [name for name, rate in workload.load.per_second.items() if rate]
    if len(sent) == 1 and not workload.journeys:
        return sent
    named = dict.fromkeys(check.metric.rpartition(".")[0] for check in checks)
    explained = {each.name for each in workload.journeys if any(step.name in named for step in each.steps)}
    return [name for name in named if workload.rates_that_send(name) and name not in explained]


def requests_in(arrivals: Mapping[str, int], operations: Sequence[str], workload: Workload) -> int:
    """Counts the requests of the one operation that regressed, or else all. A journey's requests are its steps."""
    steps = {journey.name: [step.name for step in journey.steps] for journey in workload.journeys}
    return sum(
        count
        for name, count in arrivals.items()
        for step in steps.get(name, [name])
        if len(operations) != 1 or operations[0] in (name, step)
    )


def added_latency_ms(checks: Sequence[Check]) -> float:
    delays = [check for check in checks if check.unit == "ms" and check.metric != "cpu"]
    return max(((check.new or 0) - (check.base or 0) for check in delays), default=0)


def shortened(workload: Workload) -> Workload:
    """The same traffic for `PROFILED_S`, with no faults and no warm-up."""
    load, scale = workload.load, PROFILED_S / workload.load.duration_s
    events = [rescaled(event, scale) for event in workload.traffic_events.values()]
    load = replace(
        load, duration_s=PROFILED_S, warmup_s=0, max_warmup_s=None, timeout_s=min(load.timeout_s, _LONGEST_TIMEOUT_S)
    )
    return replace(workload, load=load, events=events, repeats=1)


def focused(workload: Workload, operations: Sequence[str], trials: Sequence[Trial]) -> Workload:
    """Sends mostly the operations that regressed, often enough to keep the service busy. An idle one gives no samples.

    The others are not left out, since a read may be slow only because of what is written.
    """
    load = workload.load
    if workload.events or load.ramp or not load.rate:
        return workload
    senders = [name for operation in operations for name in workload.rates_that_send(operation)]
    chosen = {name: load.per_second[name] for name in senders} or load.per_second
    chosen_per_s = sum(chosen.values())
    others_per_s = load.rate - chosen_per_s
    kept = min(1, chosen_per_s * (1 / _OPERATION_SHARE - 1) / others_per_s) if others_per_s > 0 else 1
    mix = {name: rate * (1 if name in chosen else kept) for name, rate in load.per_second.items()}
    # Service times include waiting, so this overstates how busy a concurrent service is, which is the safe side.
    busy = sum(rate * _service_s(name, trials) for name, rate in mix.items())
    factor = max(1, min(_BUSY_SHARE / busy, _MOST_FACTOR, _MOST_PER_S / sum(mix.values()))) if busy else 1
    return replace(workload, load=replace(load, per_second={name: rate * factor for name, rate in mix.items()}))


def _service_s(operation: str, trials: Sequence[Trial]) -> float:
    medians = [each.service_ms.p50 for trial in trials if (each := trial.operations.get(operation))]
    return statistics.median([ms for ms in medians if ms] or [0]) / 1000
