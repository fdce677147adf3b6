"""Keeps the timeout from being shown as a latency. A request that was given up is saved with the time it waited."""

import math
from typing import Any

from msgspec.structs import replace

from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS
from fanbench.analysis.overload import (
    UNANSWERED,
    answers_waited_too,
    is_overloaded,
    sign_of_overload,
    unanswered,
    waited_out,
)
from fanbench.analysis.percentiles import rank_of
from fanbench.core.summary import PERCENTILES, OperationSummary, Percentiles, Summary, Trial

_NEARLY = 0.95
_OVER_TIME = ("p50_ms", "p99_ms", "operation_p99_ms")


def has_no_timings(trial: Trial) -> bool:
    """Once the queue is as long as the timeout, even a request that is answered, or a probe, has waited that long."""
    return sign_of_overload(trial) == UNANSWERED and answers_waited_too(trial)


def is_cut_off(trial: Trial, key: str) -> bool:
    """Says whether this metric is a timing that the timeout set, so that the true one is unknown."""
    subject, _, part = key.rpartition(".")
    if part not in PERCENTILES:
        return False
    found = trial if subject == ALL_OPERATIONS else trial.operations.get(subject)
    if has_no_timings(trial):
        return found is not None or subject.startswith(FRESHNESS)
    return found is not None and _falls_on_unanswered(trial, found, PERCENTILES[part])


def _falls_on_unanswered(trial: Trial, found: Trial | OperationSummary, percent: float) -> bool:
    count, scheduled = min(unanswered(trial), waited_out(found)), found.requests.scheduled - found.skipped
    return count > 0 and rank_of(percent, scheduled) > scheduled - count


def without_cut_offs(summary: Summary) -> Summary:
    """Returns the run as it is shown to people."""
    return replace(
        summary, trials=list(map(as_shown, summary.trials)), discarded=list(map(as_shown, summary.discarded))
    )


def as_shown(trial: Trial) -> Trial:
    """A stall or a fault keeps its timeouts, since they are how it shows in the tail."""
    if not unanswered(trial) or not sign_of_overload(trial):
        return trial
    is_blank = has_no_timings(trial)

    def timings(found: Trial | OperationSummary) -> dict[str, Any]:
        def is_known(percent: float) -> bool:
            return not (is_blank or _falls_on_unanswered(trial, found, percent))

        known = [name for name, percent in PERCENTILES.items() if is_known(percent)]
        return {
            "latency_ms": Percentiles(**{name: getattr(found.latency_ms, name) for name in known}),
            "service_ms": Percentiles(**{name: getattr(found.service_ms, name) for name in known}),
            "mean_latency_ms": None,
            "phases": {} if is_blank else found.phases,
            "tail_ms": [(percent, ms) for percent, ms in found.tail_ms if is_known(percent)],
        }

    shown = replace(
        trial,
        **timings(trial),
        overloaded=is_overloaded(trial),
        operations={name: replace(each, **timings(each)) for name, each in trial.operations.items()},
        metrics={key: None if is_cut_off(trial, key) else value for key, value in trial.metrics.items()},
    )
    timeout_ms = trial.latency_ms.max or math.inf
    if not is_blank:
        below_timeout = {
            name: [ms if ms and ms < _NEARLY * timeout_ms else None for ms in getattr(trial.timeline, name)]
            for name in _OVER_TIME
        }
        return replace(shown, timeline=replace(trial.timeline, **below_timeout))
    note = "overloaded" if shown.overloaded else "requests went unanswered"
    return replace(
        shown,
        freshness_ms=Percentiles(),
        freshness={},
        spreads=[],
        metric_floors={},
        timeline=replace(trial.timeline, **{name: [] for name in _OVER_TIME}),
        limits=[
            replace(each, measured_ms=None, note=note) if (each.measured_ms or 0) >= timeout_ms / 2 else each
            for each in trial.limits
        ],
    )
