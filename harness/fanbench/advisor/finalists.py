"""Ranks the finalists by their trials. They get the same trace in a repeat, so their trials are paired."""

import statistics
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.advisor.advice import Tried
from fanbench.advisor.forecast import MEMORY, Choice
from fanbench.analysis.capacity.passing import BREAKDOWNS, causes_of_failing, is_conclusive
from fanbench.analysis.comparison import estimate, was_still_warming_up
from fanbench.analysis.outcome import MIN_EFFECT, outcome_of
from fanbench.analysis.pairs import risk_of
from fanbench.analysis.ratios import Ratio, paired
from fanbench.core.capacity import WRONG
from fanbench.core.summary import Stopping, Trial


def ranked(
    choices: Sequence[Choice],
    steady: Sequence[Trial],
    bursts: Sequence[Trial],
    memory_limit_bytes: int | None,
    stopping: Stopping | None = None,
) -> list[Tried]:
    """The cheapest that meets the limits comes first. `bursts` have a rare burst, so their CPU is not typical."""
    found = [
        _tried(choice, _own(steady, choice), _own(bursts, choice), memory_limit_bytes or float("inf"))
        for choice in choices
    ]
    costs = {choice.label: _cpu_by_repeat(steady, choice) for choice in choices}

    def ratio(each: Tried, base: Tried) -> Ratio | None:
        labels = base.choice.label, each.choice.label
        sides = [[costs[label][at] for at in costs[labels[0]] if at in costs[labels[1]]] for label in labels]
        if len(sides[0]) < 2:
            return Ratio(sides[1][0] / sides[0][0]) if sides[0] else None
        return paired(sides[0], sides[1], risk_of(stopping, *labels, len(sides[0])))

    def place(each: Tried) -> tuple[bool, int, float]:
        # One that was settled early has had other traces than the rest, so its mean alone would not be a fair guide.
        ratios = [ratio(each, other) for other in found if other.meets_limits]
        return not each.meets_limits, sum(own.value > 1 for own in ratios if own), each.cpu_ms or float("inf")

    best, *others = sorted(found, key=place)
    first = replace(_with_ratio(best, ratio(best, best), best), outcome=None)
    return [first, *(_with_ratio(each, ratio(each, best), best) for each in others)]


def still_undecided(tried: Sequence[Tried]) -> list[str]:
    """Returns the labels of the finalists for which another repeat could change the advice."""
    rivals = [each.choice.label for each in tried if each.outcome == "undecided" and each.ratio is not None]
    return [tried[0].choice.label, *rivals] if rivals else []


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
    warm = [trial for trial in _valid(steady) if not was_still_warming_up(trial)] or _valid(steady)
    costs = [cost for trial in warm if (cost := trial.metrics.get("cpu"))]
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


def _cpu_by_repeat(trials: Sequence[Trial], choice: Choice) -> dict[int, float]:
    """A contender that was still getting faster took more CPU than it will, so that trial is not compared."""
    warm = [trial for trial in _valid(_own(trials, choice)) if not was_still_warming_up(trial)]
    return {trial.repeat: cost for trial in warm if (cost := trial.metrics.get("cpu"))}


def _with_ratio(each: Tried, ratio: Ratio | None, best: Tried) -> Tried:
    interval = (ratio.low, ratio.high) if ratio and ratio.low is not None and ratio.high is not None else None
    outcome = outcome_of(interval, MIN_EFFECT) if interval else "undecided"
    return replace(
        each,
        ratio=round(ratio.value, 4) if ratio else None,
        ratio_interval=(round(interval[0], 4), round(interval[1], 4)) if interval else None,
        # It can be better than the first only if the pairs contradict each other.
        outcome=("undecided" if outcome == "better" else outcome) if each.meets_limits and best.meets_limits else None,
    )
