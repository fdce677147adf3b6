"""Ranks the finalists by their trials. Each run has one seed, so its trials are paired."""

import statistics
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.advisor.advice import Tried
from fanbench.advisor.forecast import MEMORY, Choice
from fanbench.analysis.capacity.passing import BREAKDOWNS, causes_of_failing, is_conclusive
from fanbench.analysis.comparison import CONFIDENCE, estimate
from fanbench.analysis.outcome import MIN_EFFECT, outcome_of
from fanbench.analysis.ratios import paired
from fanbench.core.capacity import WRONG
from fanbench.core.summary import Trial


def ranked(
    choices: Sequence[Choice], steady: Sequence[Trial], bursts: Sequence[Trial], memory_limit_bytes: int | None
) -> list[Tried]:
    """The cheapest that meets the limits comes first. `bursts` have a rare burst, so their CPU is not typical."""
    found = [
        _tried(choice, _own(steady, choice), _own(bursts, choice), memory_limit_bytes or float("inf"))
        for choice in choices
    ]
    found.sort(key=lambda each: (not each.meets_limits, each.cpu_ms or float("inf")))
    best = _cpu_by_trace(steady, found[0].choice)
    return [_with_ratio(each, best, _cpu_by_trace(steady, each.choice)) for each in found]


def ties(each: Tried) -> bool:
    """Whether it ties with the cheapest. A single pair of trials has no interval, and counts as a tie."""
    return each.meets_limits and (each.ratio_interval is None or outcome_of(each.ratio_interval, MIN_EFFECT) != "worse")


def _own(trials: Sequence[Trial], choice: Choice) -> list[Trial]:
    return [trial for trial in trials if trial.contender == choice.label]


def _valid(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.verdict == "valid"]


def _tried(choice: Choice, steady: list[Trial], bursts: list[Trial], memory_limit_bytes: float) -> Tried:
    def causes(trial: Trial) -> list[str]:
        return causes_of_failing(trial) + [MEMORY] * (1e6 * (trial.metrics.get("memory") or 0) > memory_limit_bytes)

    def passes(trials: list[Trial]) -> int:
        return sum(not causes(trial) for trial in trials)

    burst_is_unknown = bool(bursts) and not any(map(is_conclusive, bursts))
    steady, bursts = (list(filter(is_conclusive, trials)) for trials in (steady, bursts))
    found = Counter(name for trial in steady + bursts for name in causes(trial))
    fatal = [name for name in (WRONG, *BREAKDOWNS) if name in found]
    passes_steady = not fatal and passes(steady) > len(steady) / 2
    if passes_steady and burst_is_unknown:
        # Steady trials alone cannot show that it meets the limits, so it stands as not measured.
        return _tried(choice, [], [], memory_limit_bytes)
    costs = [cost for trial in _valid(steady) if (cost := trial.metrics.get("cpu"))]
    cpu = estimate(costs) if costs else None
    names = dict.fromkeys(limit.name for trial in steady + bursts for limit in trial.limits if limit.has_samples)
    return Tried(
        choice=choice,
        trials=len(steady + bursts),
        passed=passes(steady + bursts),
        wrong=WRONG in found,
        meets_limits=passes_steady and cpu is not None and passes(bursts) == len(bursts),
        causes=fatal + [name for name, _ in found.most_common() if name not in fatal],
        cpu_ms=round(cpu.value, 5) if cpu else None,
        cpu_interval_ms=(round(cpu.low, 5), round(cpu.high, 5)) if cpu and cpu.low and cpu.high else None,
        limited_ms={name: _limited_ms(name, steady, bursts) for name in names},
        memory_mb=max((trial.metrics.get("memory") or 0 for trial in steady + bursts), default=None),
    )


def _limited_ms(name: str, *kinds: list[Trial]) -> float | None:
    by_kind = [
        [
            float("inf") if limit.measured_ms is None else limit.measured_ms
            for trial in trials
            for limit in trial.limits
            if limit.name == name and limit.has_samples
        ]
        for trials in kinds
    ]
    most = max(map(statistics.median_high, filter(None, by_kind)))
    return most if most < float("inf") else None


def _cpu_by_trace(trials: Sequence[Trial], choice: Choice) -> dict[str, float]:
    return {trial.trace_sha256: cost for trial in _valid(_own(trials, choice)) if (cost := trial.metrics.get("cpu"))}


def _with_ratio(each: Tried, best: dict[str, float], own: dict[str, float]) -> Tried:
    base, new = ([side[trace] for trace in best if trace in own] for side in (best, own))
    if len(base) < 2:
        return replace(each, ratio=round(new[0] / base[0], 4) if base else None)
    value, low, high = paired(base, new, 1 - CONFIDENCE)
    interval = None if low is None or high is None else (round(low, 4), round(high, 4))
    return replace(each, ratio=round(value, 4), ratio_interval=interval)
