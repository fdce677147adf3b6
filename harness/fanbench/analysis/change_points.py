"""Finds the places at which a series of measurements moves to another level.

Outliers are clipped to the running median (a Hampel filter). Optimal partitioning (Jackson and others, 2005) then
proposes more change points than there are, and the weakest are removed until each that is left passes three tests
against the levels on its two sides: Student's t-test, Mann and Whitney's rank test, and the smallest effect that
matters. Nothing is random, and the tests reach the small risks that many series need, which permutations cannot afford.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fanbench.analysis.ratios import student_quantile

LEAST_PER_LEVEL = 3
"""A level that is held for fewer measurements cannot be told from outliers."""
_CLIP_DEVIATIONS = 3
# Among normal values, the median distance between two is this many standard deviations.
_MEDIAN_DISTANCE = 0.954
# Siegmund's bound on twice the log-likelihood ratio, for a set of places that holds the true one 99 times in 100.
_PLACE_BOUND = 10.6
# Far above the rounding of sums of squares, and far below any real noise. It is a share of the series' range.
_LEAST_DEVIATION = 1e-5
_MOST_FOR_EXACT_RANKS = 8
# Neighbouring places give nearly the same ranks, so in simulations all places together count as about this many tests.
_RANK_TESTS = 10

Series = NDArray[np.float64]


@dataclass(frozen=True)
class ChangePoint:
    at: int
    """The index of the first value at the new level."""
    earliest: int
    latest: int
    """The range in which `at` may truly lie."""
    before: slice
    after: slice
    """The values at each of the two levels."""
    gradual: bool = False
    """A straight line fits better than a step."""


def exact_change_points(values: Sequence[float]) -> list[ChangePoint]:
    """Returns every change of a series that has no noise."""
    places = [at for at in range(1, len(values)) if values[at] != values[at - 1]]
    return [ChangePoint(at, at, at, slice(at - 1, at), slice(at, at + 1)) for at in places]


def change_points(values: Sequence[float], risk: float, min_effect: float) -> list[ChangePoint]:
    """`risk` is the chance of finding any in a flat series. Levels within `min_effect` of each other count as one."""
    if len(values) < 2 * LEAST_PER_LEVEL or min(values) == max(values):
        return []
    raw = np.array(values, np.float64)
    # Timings vary by factors, but 0 has no logarithm.
    scaled = np.log(raw) if raw.min() > 0 else raw
    if not (span := np.ptp(scaled)):
        return []
    scaled = (scaled - np.median(scaled)) / span
    deviation = max(float(np.median(np.abs(np.diff(scaled)))) / _MEDIAN_DISTANCE, _LEAST_DEVIATION)
    clipped = _without_outliers(scaled, deviation)
    tests = _Tests(raw, clipped, risk, min_effect)
    bounds = _partition(clipped, penalty=2 * math.log(len(raw)) * deviation**2)
    while (weakest := tests.weakest_failure(bounds)) is not None:
        del bounds[weakest]
        # Its neighbours now lie between other levels, so their best places may have moved.
        for index in range(max(weakest - 1, 1), min(weakest + 1, len(bounds) - 1)):
            start, end = bounds[index - 1], bounds[index + 1]
            bounds[index] = start + 1 + int(np.argmin(_errors_by_split(clipped[start:end])))
    return [_located(clipped, *around) for around in _with_neighbours(bounds)]


def _without_outliers(series: Series, deviation: float) -> Series:
    """The running median follows a step at once, and ignores whatever is shorter than a level."""
    reach = LEAST_PER_LEVEL - 1
    medians = np.pad(np.median(sliding_window_view(series, 2 * reach + 1), axis=1), reach, mode="edge")
    return np.clip(series, medians - _CLIP_DEVIATIONS * deviation, medians + _CLIP_DEVIATIONS * deviation)


def _partition(series: Series, penalty: float) -> list[int]:
    """Returns the bounds, 0 and the length included, with the least squared error plus `penalty` for each level."""
    size = len(series)
    sums, lengths = np.concatenate(([0.0], np.cumsum(series))), np.arange(size, 0, -1.0)
    costs, starts = np.zeros(size + 1), [0] * (size + 1)
    for end in range(1, size + 1):
        # The sum of the squared values is the same for every partition, so it is left out.
        by_start = costs[:end] - (sums[end] - sums[:end]) ** 2 / lengths[-end:]
        starts[end] = int(by_start.argmin())
        costs[end] = by_start[starts[end]] + penalty
    bounds = [size]
    while bounds[-1]:
        bounds.append(starts[bounds[-1]])
    return bounds[::-1]


class _Tests:
    """Judges a proposed change point. Results are kept, since removing one leaves most others as they were."""

    def __init__(self, raw: Series, clipped: Series, risk: float, min_effect: float) -> None:
        self._raw, self._clipped, self._risk, self._min_effect = raw, clipped, risk, min_effect
        self._results: dict[tuple[int, int, int], float | None] = {}

    def weakest_failure(self, bounds: Sequence[int]) -> int | None:
        """Returns the index of the bound that explains least among those that fail, if any does."""
        failures = []
        for index, around in enumerate(_with_neighbours(bounds), 1):
            if around not in self._results:
                self._results[around] = self._gain_if_failing(*around)
            if (gain := self._results[around]) is not None:
                failures.append((gain, index))
        return min(failures)[1] if failures else None

    def _gain_if_failing(self, start: int, at: int, end: int) -> float | None:
        error = _squared_error(self._clipped[start:at]) + _squared_error(self._clipped[at:end])
        gain = _squared_error(self._clipped[start:end]) - error
        before, after = self._raw[start:at], self._raw[at:end]
        if min(len(before), len(after)) < LEAST_PER_LEVEL:
            return gain
        # The place was chosen as the best of all, so the risk is shared among them (Bonferroni).
        degrees = end - start - 2
        if gain * degrees <= error * student_quantile(degrees, self._risk / len(self._raw)) ** 2:
            return gain
        low, high = sorted((np.median(before), np.median(after)))
        return None if high > low * (1 + self._min_effect) and _ranks_differ(before, after, self._risk) else gain


def _ranks_differ(before: Series, after: Series, risk: float) -> bool:
    """Guards against noise with a long tail, in which a few high values in a row would convince the t-test."""
    # A short series cannot reach the risk by ranks, so the most that ranks can show is enough.
    if before.max() < after.min() or after.max() < before.min():
        return True
    # scipy.stats is slow to import.
    from scipy.stats import mannwhitneyu

    method = "exact" if min(len(before), len(after)) <= _MOST_FOR_EXACT_RANKS else "asymptotic"
    return bool(mannwhitneyu(before, after, method=method).pvalue <= risk / _RANK_TESTS)


def _located(series: Series, start: int, at: int, end: int) -> ChangePoint:
    part, levels = series[start:end], (slice(start, at), slice(at, end))
    errors = _errors_by_split(part)
    error = max(float(errors[at - start - 1]), _LEAST_DEVIATION**2)
    margin = _PLACE_BOUND * error / (len(part) - 2)
    steps = np.arange(len(part)) - (len(part) - 1) / 2
    if _squared_error(part) - (steps @ part) ** 2 / (steps @ steps) < error:
        return ChangePoint(at, start + 1, end - 1, *levels, gradual=True)
    likely = start + 1 + np.flatnonzero(errors <= error + margin)
    return ChangePoint(at, int(likely[0]), int(likely[-1]), *levels)


def _errors_by_split(series: Series) -> Series:
    """Returns the squared error of two levels, for a second level that starts at index 1, 2 and so on."""
    centred, left = series - series.mean(), np.arange(1, len(series))
    errors: Series = centred @ centred - np.cumsum(centred)[:-1] ** 2 * len(series) / (left * (len(series) - left))
    return errors


def _squared_error(series: Series) -> float:
    return float(series.var()) * len(series)


def _with_neighbours(bounds: Sequence[int]) -> list[tuple[int, int, int]]:
    return [(start, at, end) for (start, at), (_, end) in pairwise(pairwise(bounds))]
