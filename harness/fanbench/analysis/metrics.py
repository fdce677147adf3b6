"""Reads a metric off a trial by its key.

goodput, cpu, memory, stored, drain      of the whole trial
latency.p99, read_feed.p99               a percentile of all operations, or of one
freshness.p99, freshness_celebrity.p99   of the slowest kind of write, or of one kind
publish.inbox_writes                     a work counter, for each operation of that name
work.store_calls                         the same, for each operation of any name
page_hits/page_lookups                   one counter as a percentage of another
cpu:pages                                CPU for each unit of a work counter
neighbour_recall                         a score that the checker gave
"""

from collections.abc import Iterable

from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS
from fanbench.core.summary import PERCENTILES, Freshness, Metric, Percentiles, Trial

_BYTES_PER_MB = 1e6


def measure(trial: Trial, key: str) -> float | None:
    if key in trial.scores:
        return trial.scores[key]
    subject, _, part = key.rpartition(".")
    if subject == FRESHNESS and part in PERCENTILES and subject not in trial.operations:
        return max(filter(None, (getattr(each.delay_ms, part) for each in trial.freshness.values())), default=None)
    if part in PERCENTILES:
        value: float | None = getattr(_percentiles(trial, subject), part)
        return value
    if key.startswith("cpu:"):
        units = trial.work.get(key.removeprefix("cpu:"))
        return 1000 * sum(process.cpu_s for process in trial.processes) / units if units and trial.processes else None
    if "/" in key:
        hits, lookups = (trial.work.get(counter, 0) for counter in key.split("/"))
        return 100 * hits / lookups if lookups else None
    if subject:
        return _work_per_operation(trial, subject, part)
    return _of_whole_trial(trial, key)


def figure_of(trial: Trial, key: str) -> float | None:
    """Returns the saved value of the metric, or else measures it."""
    return trial.metrics[key] if key in trial.metrics else measure(trial, key)


def served(trial: Trial) -> int:
    """Counts what the CPU was spent on. Requests that timed out and the probes' polls cost CPU too."""
    return trial.requests.sent + trial.carried_over + trial.probe_polls


def floors(trial: Trial, metrics: Iterable[Metric]) -> dict[str, float]:
    return {metric.key: floor for metric in metrics if (floor := floor_of(trial, metric.key)) is not None}


def floor_key(key: str) -> str:
    """Names the score that holds the floor of a score that was polled."""
    return f"{key}_floor"


def floor_of(trial: Trial, key: str) -> float | None:
    """Returns the lowest value that the metric can have had, if it was polled."""
    if key in trial.metric_floors:
        return trial.metric_floors[key]
    if floor_key(key) in trial.scores:
        return trial.scores[floor_key(key)]
    subject, _, part = key.rpartition(".")
    if part not in PERCENTILES or subject in trial.operations:
        return None
    kinds = [found for kind, found in trial.freshness.items() if subject in (FRESHNESS, f"{FRESHNESS}_{kind}")]
    return max((getattr(found.earliest_ms, part) or 0.0 for found in kinds), default=None)


def _freshness(trial: Trial, subject: str) -> Freshness | None:
    return next((found for kind, found in trial.freshness.items() if subject == f"{FRESHNESS}_{kind}"), None)


def _percentiles(trial: Trial, subject: str) -> Percentiles:
    if subject in trial.operations:
        return trial.operations[subject].latency_ms
    if (freshness := _freshness(trial, subject)) is not None:
        return freshness.delay_ms
    return trial.latency_ms if subject == ALL_OPERATIONS else Percentiles()


def _work_per_operation(trial: Trial, subject: str, counter: str) -> float | None:
    if subject == "work":
        work, sent = trial.work, trial.requests.sent
    elif subject in trial.operations:
        work, sent = trial.work_by_operation.get(subject, {}), trial.operations[subject].requests.sent
    else:
        return None
    return work.get(counter, 0) / sent if sent and trial.work else None


def _of_whole_trial(trial: Trial, key: str) -> float | None:
    match key:
        case "goodput":
            return trial.goodput_per_s
        case "cpu" if trial.processes and trial.requests.ok:
            return 1000 * sum(process.cpu_s for process in trial.processes) / served(trial)
        case "memory" if trial.processes:
            return sum(process.peak_memory_bytes for process in trial.processes) / _BYTES_PER_MB
        case "stored" if trial.stored_bytes is not None:
            return trial.stored_bytes / _BYTES_PER_MB
    return None
