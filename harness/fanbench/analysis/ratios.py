"""Estimates the ratio of two sets of repeats, with an interval. It uses logarithms, as timings vary by factors."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from fanbench.core.workload import LEAST_REPEATS

_LARGEST_LOG = 700
_PAIRS_PER_TRIMMED = 5


class Ratio(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def unpaired(base: Sequence[float], new: Sequence[float], risk: float) -> Ratio:
    """Returns Welch's interval, which misses the true ratio with probability `risk`."""
    sides = [[math.log(value) for value in side] for side in (base, new)]
    shares = [statistics.variance(side) / len(side) for side in sides]
    centre = statistics.fmean(sides[1]) - statistics.fmean(sides[0])
    if not any(shares):
        return _around(centre, 0)
    degrees = sum(shares) ** 2 / sum(share**2 / (len(side) - 1) for share, side in zip(shares, sides, strict=True))
    return _around(centre, student_quantile(degrees, risk) * math.sqrt(sum(shares)))


def paired(base: Sequence[float], new: Sequence[float], risk: float) -> Ratio:
    """Returns Student's interval, which misses the true ratio with probability `risk`."""
    changes = _changes(base, new)
    return _student(statistics.fmean(changes), statistics.stdev(changes), len(changes), risk)


def paired_with_zeros(base: Sequence[float], new: Sequence[float], risk: float) -> Ratio:
    """Zero has no logarithm, so this takes Student's interval of the differences, as a share of the larger mean."""
    if sum(new) > sum(base):
        value, low, high = paired_with_zeros(new, base, risk)
        return Ratio(_inverse(value)) if low is None or high is None else Ratio(*map(_inverse, (value, high, low)))
    value = sum(new) / sum(base) if any(base) else 1.0
    if len(base) < 2 or not risk:
        return Ratio(value)
    # A design that never does what the other always does is not a matter of luck, however the other's count varies.
    if not any(base) or (not any(new) and all(base) and len(base) >= LEAST_REPEATS):
        return Ratio(value, value, value)
    spread = statistics.stdev(after - before for before, after in zip(base, new, strict=True))
    half_width = student_quantile(len(base) - 1, risk) * spread / math.sqrt(len(base)) / statistics.fmean(base)
    return Ratio(value, max(0.0, value - half_width), value + half_width)


def sequential_trimmed(base: Sequence[float], new: Sequence[float], risk: float, is_last: bool = False) -> Ratio:
    """Returns an interval that may be checked after every pair. `risk` is the chance that any check misses.

    It is of Tukey and McLaughlin's trimmed mean, since one stall would dominate a plain mean.
    """
    changes = sorted(_changes(base, new))
    cut = (len(changes) - 1) // _PAIRS_PER_TRIMMED
    kept = changes[cut : len(changes) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    spread = statistics.pstdev(winsorised) * math.sqrt(len(changes) / (len(kept) - 1))
    return _student(statistics.fmean(kept), spread, len(kept), risk * share_of_risk(len(changes), is_last))


def share_of_risk(pairs: int, is_last: bool) -> float:
    """Spends the risk over the checks, as a group sequential test does.

    The checks from the third pair on add up to a half, however many there are. The last has all that is left.
    `is_last` says that the budget has ended, which is not the same as stopping because of what a check showed.
    """
    if pairs < LEAST_REPEATS:
        return float(is_last)
    return 1 / 2 + 2 / (pairs + 1) if is_last else 2 / ((pairs + 1) * (pairs + 2))


def _student(centre: float, spread: float, count: int, risk: float) -> Ratio:
    if not risk:
        return Ratio(math.exp(centre))
    return _around(centre, student_quantile(count - 1, risk) * spread / math.sqrt(count))


@cache
def student_quantile(degrees: float, risk: float) -> float:
    # scipy takes a third of a second to import, so only the commands that need it pay for it.
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 1 - risk / 2))


def _inverse(value: float) -> float:
    return 1 / value if value else math.inf


def _changes(base: Sequence[float], new: Sequence[float]) -> list[float]:
    return [math.log(after) - math.log(before) for before, after in zip(base, new, strict=True)]


def _around(centre: float, half_width: float) -> Ratio:
    return Ratio(*(math.exp(min(end, _LARGEST_LOG)) for end in (centre, centre - half_width, centre + half_width)))
