"""The one rule for better, worse, equivalent or undecided. Ranks, the gate, capacity and the advisor all use it."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from fanbench.core.summary import Metric

MIN_EFFECT = 0.05
"""The smallest difference that matters, and the gate's default noise band."""

Interval = tuple[float, float]
Direction = Literal["lower", "higher"]


def outcome_of(
    ratio: Interval, min_effect: float, better: Direction = "lower"
) -> Literal["better", "worse", "equivalent", "undecided"]:
    """Compares A with B, given the interval of A / B and the smallest change that matters (0.1 for 10%).

    A is better or worse only if the whole interval lies beyond that change, and equivalent only if it lies within it.
    """
    low, high = ratio if better == "lower" else (_divide(1, ratio[1]), _divide(1, ratio[0]))
    bound = 1 + min_effect
    if low > bound:
        return "worse"
    if high < 1 / bound:
        return "better"
    return "equivalent" if low >= 1 / bound and high <= bound else "undecided"


def pair_outcome_of(ratio: Interval, better: Direction) -> Literal["a_better", "b_better", "equivalent", "undecided"]:
    """Applies the rule to two contenders, and names the outcome as a saved pair does."""
    outcome = outcome_of(ratio, MIN_EFFECT, better)
    return "a_better" if outcome == "better" else "b_better" if outcome == "worse" else outcome


def may_be_worse(ratio: Interval, min_effect: float, better: Direction = "lower") -> bool:
    """Says whether either end of the interval is worse. An undecided interval can still rule that out."""
    return any(outcome_of((end, end), min_effect, better) == "worse" for end in ratio)


def is_worse(one: Interval, other: Interval, min_effect: float, better: Direction = "lower") -> bool:
    """Applies the rule to two figures that each have an interval, through the widest ratio that those allow."""
    return outcome_of((_divide(one[0], other[1]), _divide(one[1], other[0])), min_effect, better) == "worse"


def is_near_100(metric: Metric, values: Sequence[float]) -> bool:
    """Such scores are compared on what they miss: a hit ratio of 99% misses ten times as often as one of 99.9%."""
    return metric.unit == "%" and metric.better == "higher" and max(values) <= 100 and statistics.fmean(values) > 50


def _divide(above: float, below: float) -> float:
    """Counts can be 0. Two zeros are equal, and anything more is infinitely larger."""
    return above / below if below else math.inf if above else 1.0
