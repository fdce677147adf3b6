"""Ranks the finalists by what their trials cost. They get the same trace in a repeat, so their trials are paired."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.advisor.advice import Tried
from fanbench.advisor.forecast import MEMORY, Choice
from fanbench.advisor.prices import Prices
from fanbench.analysis.capacity.passing import BREAKDOWNS, causes_of_failing, is_miss
from fanbench.analysis.comparison import (
    MOST_NOT_OK,
    estimate,
    failing_operations,
    judged_on_limits,
    share_not_ok,
    was_still_warming_up,
)
from fanbench.analysis.failures import is_unverified
from fanbench.analysis.findings import limit_value
from fanbench.analysis.limits import missed_limits, results_by_limit
from fanbench.analysis.outcome import MIN_EFFECT, outcome_of
from fanbench.analysis.overload import OVERLOADED, is_overloaded
from fanbench.analysis.pairs import risk_of
from fanbench.analysis.ratios import Ratio, paired
from fanbench.analysis.unsampled import without_unsampled_limits
from fanbench.core.capacity import ERRORS, WRONG
from fanbench.core.summary import Stopping, Trial

_BYTES_PER_MB = 1e6


def ranked(
    choices: Sequence[Choice],
    steady: Sequence[Trial],
    bursts: Sequence[Trial] | None,
    memory_limit_bytes: int | None,
    prices: Prices,
    stopping: Stopping | None = None,
) -> list[Tried]:
    """The cheapest that meets the limits comes first.

    In `bursts` the top account posts, which is rare, so their cost is left out. They are None if none is needed.
    """
    kinds = [steady] if bursts is None else [steady, bursts]
    found = [_tried(each, [_own(kind, each) for kind in kinds], memory_limit_bytes, prices) for each in choices]
    costs = {each.label: {trial.repeat: cost_of(trial, prices) for trial in _priced(steady, each)} for each in choices}

    def ratio(each: Tried, base: Tried) -> Ratio | None:
        labels = base.choice.label, each.choice.label
        sides = [[costs[label][at] for at in costs[labels[0]] if at in costs[labels[1]]] for label in labels]
        if len(sides[0]) < 2:
            return Ratio(sides[1][0] / sides[0][0]) if sides[0] else None
        return paired(sides[0], sides[1], risk_of(stopping, *labels, len(sides[0])))

    def place(each: Tried) -> tuple[bool, int, float]:
        # One that was settled early has had other traces than the rest, so its mean alone would not be a fair guide.
        ratios = [ratio(each, other) for other in found if other.meets_limits]
        return not each.meets_limits, sum(own.value > 1 for own in ratios if own), each.cost or math.inf

    best, *others = sorted(found, key=place)
    first = replace(_with_ratio(best, ratio(best, best), best), outcome=None)
    return [first, *(_with_ratio(each, ratio(each, best), best) for each in others)]


def still_undecided(tried: Sequence[Tried]) -> list[str]:
    """Returns the labels of the finalists for which another repeat could change the advice."""
    rivals = [each.choice.label for each in tried if each.outcome == "undecided" and each.ratio is not None]
    return [tried[0].choice.label, *rivals] if rivals else []


def cost_of(trial: Trial, prices: Prices) -> float:
    """A month, of the cores that its load kept busy and of its peak memory."""
    return prices.cost((trial.metrics.get("cpu") or 0) * trial.offered_per_s / 1000, _memory_bytes(trial))


def _memory_bytes(trial: Trial) -> float:
    return _BYTES_PER_MB * (trial.metrics.get("memory") or 0)


def _own(trials: Sequence[Trial], choice: Choice) -> list[Trial]:
    return [trial for trial in trials if trial.contender == choice.label]


def _valid(trials: Sequence[Trial]) -> list[Trial]:
    return list(filter(_is_valid, trials))


def _is_valid(trial: Trial) -> bool:
    return trial.verdict == "valid" and not is_unverified(trial)


def _priced(trials: Sequence[Trial], choice: Choice) -> list[Trial]:
    """A contender that was still getting faster took more CPU than it will, so that trial is not compared."""
    return [each for each in _valid(_own(trials, choice)) if each.metrics.get("cpu") and not was_still_warming_up(each)]


def _tried(choice: Choice, kinds: list[list[Trial]], memory_limit_bytes: int | None, prices: Prices) -> Tried:
    """`kinds` has its steady trials, and then those of the burst. It must pass them all, and have some of each."""
    shown = [judged_on_limits(_valid(kind)) for kind in kinds]
    trials = without_unsampled_limits([trial for kind in shown for trial in kind])
    trials += [trial for kind in kinds for trial in kind if not _is_valid(trial) and is_miss(trial)]
    is_judged = all(map(judged_on_limits, kinds))
    if not is_judged:
        # The trials that are lacking might have had the samples.
        trials = [replace(trial, limits=[each for each in trial.limits if each.has_samples]) for trial in trials]
    causes = [_causes(trial, memory_limit_bytes or math.inf) for trial in trials]
    found, priced = Counter(name for own in causes for name in own), _priced(kinds[0], choice)
    if not found and not (is_judged and priced):
        # It is not known to meet the limits or to miss them, so it stands as not measured.
        trials, causes, shown, priced = [], [], [], []
    fatal = [name for name in (WRONG, *BREAKDOWNS) if name in found]
    cpu = estimate([trial.metrics["cpu"] or 0 for trial in priced]) if priced else None
    return Tried(
        choice=choice,
        trials=len(trials),
        passed=sum(not own for own in causes),
        wrong=WRONG in found,
        meets_limits=bool(trials) and not found,
        causes=fatal + [name for name, _ in found.most_common() if name not in fatal],
        cpu_ms=round(cpu.value, 5) if cpu else None,
        cpu_interval_ms=(round(cpu.low, 5), round(cpu.high, 5)) if cpu and cpu.low and cpu.high else None,
        limited_ms=_limited_ms(shown),
        memory_mb=max((_memory_bytes(trial) / _BYTES_PER_MB for trial in trials), default=None),
        cost=round(estimate([cost_of(trial, prices) for trial in priced]).value, 4) if priced else None,
    )


def _causes(trial: Trial, memory_limit_bytes: float) -> list[str]:
    """Beside the limits, there is what leaves a contender without a rank in a run."""
    if not _is_valid(trial):
        return causes_of_failing(trial)
    others = {
        MEMORY: _memory_bytes(trial) > memory_limit_bytes,
        OVERLOADED: is_overloaded(trial),
        ERRORS: share_not_ok([trial]) > MOST_NOT_OK or bool(failing_operations([trial])),
    }
    return [*missed_limits([trial]), *(cause for cause, applies in others.items() if applies)]


def _limited_ms(kinds: Sequence[Sequence[Trial]]) -> dict[str, float | None]:
    """The figure that a run would report, for the kind of trial in which it is highest."""
    found: dict[str, list[float]] = {}
    for name, results in (pair for kind in kinds for pair in results_by_limit(kind).items()):
        if sampled := [each for each in results if each.has_samples]:
            value = limit_value(sampled)
            found.setdefault(name, []).append(math.inf if value is None else value)
    return {name: round(max(values), 3) if max(values) < math.inf else None for name, values in found.items()}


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
