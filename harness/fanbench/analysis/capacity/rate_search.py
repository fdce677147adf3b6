"""Picks the next rate from one contender's trials so far. It keeps no other state, so a search can resume.

Each repeat has its own trace and is a search of its own, so the repeats show how much the capacity varies.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fanbench.analysis.capacity.passing import BREAKDOWNS, causes_at_its_rate, is_conclusive, is_miss
from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.core.capacity import WRONG, Scope
from fanbench.core.summary import Summary, Trial

_UP, _DOWN = 2, 4
_MOST_ATTEMPTS = 3


class Bracket(NamedTuple):
    """Where one repeat's capacity lies. `low` is 0 if nothing passed, and `high` is infinite if nothing missed."""

    low: float
    high: float
    ceiling: float
    """The lowest rate that did not pass. It is below `high` if, say, the generator could not send it."""

    @property
    def width(self) -> float:
        return self.ceiling / self.low - 1 if self.low else math.inf

    @property
    def middle(self) -> float:
        return rounded(math.sqrt(self.low * self.ceiling))


class RateSearch:
    def __init__(self, trials: Mapping[float, Sequence[Trial]], scope: Scope) -> None:
        kept = {rate: [trial for trial in own if not trial.disturbed] for rate, own in sorted(trials.items())}
        self.trials = {rate: own for rate, own in kept.items() if own}
        self._scope = scope
        self._all = [(rate, trial) for rate, own in self.trials.items() for trial in own]
        causes = [(rate, cause) for rate, trial in self._all for cause in causes_at_its_rate(trial)]
        self.is_wrong = any(cause == WRONG for _, cause in causes)
        measured = {rate for rate, trial in self._all if is_conclusive(trial)}
        failing = {rate for rate, cause in causes if cause == FAILED_CHECKS}
        self.always_fails_checks = bool(measured) and measured <= failing
        """At every rate, which too much load does not explain."""
        self._breaks_at = min((rate for rate, cause in causes if cause in BREAKDOWNS), default=math.inf)
        """No later pass, at this rate or above, makes up for a crash or a stuck backlog."""
        self._reached = max(measured, default=0)
        passed = [rate for rate, trial in self._all if rate < self._breaks_at and not causes_at_its_rate(trial)]
        missed = [rate for rate, trial in self._all if is_miss(trial)]
        self.first_miss = min(missed, default=math.inf)
        self.low = max((rate for rate in passed if rate < self.first_miss), default=None)
        """The highest rate that passed below every miss."""
        self.high = min((rate for rate in missed if rate > max(passed, default=0)), default=None)
        """The lowest rate that missed above every pass."""
        self.brackets: list[Bracket] = []
        """Of the repeats that are finished."""
        self.is_between_repeats = True
        while (own := self._of_repeat(len(self.brackets))) and self.is_between_repeats:
            if self._step(bracket := self._bracket(own)) is None:
                self.brackets.append(bracket)
            else:
                self.is_between_repeats = False

    @property
    def is_settled(self) -> bool:
        return self.is_wrong or len(self.brackets) >= self._scope.repeats

    @property
    def typical(self) -> float | None:
        """The geometric mean over the repeats. One with no upper bound counts at its lower bound."""
        rates = [math.sqrt(each.low * each.high) if each.high < math.inf else each.low for each in self.brackets]
        return statistics.geometric_mean(rates) if rates and all(rates) and not self.is_wrong else None

    def next_rate(self) -> float:
        """Returns the rate to try in the first repeat that is not finished."""
        return self._step(self._bracket(self._of_repeat(len(self.brackets)))) or self._scope.start_per_s

    def _of_repeat(self, repeat: int) -> list[tuple[float, Trial]]:
        return [(rate, trial) for rate, trial in self._all if trial.repeat == repeat]

    def _bracket(self, own: Sequence[tuple[float, Trial]]) -> Bracket:
        def stands(rate: float) -> bool:
            """An inconclusive trial is made again if others show that its rate can be measured."""
            there = [trial for at, trial in own if at == rate]
            return not any(map(is_conclusive, there)) and (rate > self._reached or len(there) >= _MOST_ATTEMPTS)

        high = min([self._breaks_at, *(rate for rate, trial in own if is_miss(trial))])
        stopped = [rate for rate, trial in own if causes_at_its_rate(trial) and (is_conclusive(trial) or stands(rate))]
        ceiling = min([high, *stopped])
        low = max((rate for rate, trial in own if rate < ceiling and not causes_at_its_rate(trial)), default=0)
        return Bracket(low, high, ceiling)

    def _step(self, found: Bracket) -> float | None:
        scope, (low, _, ceiling) = self._scope, found
        floor, top = self._expected()
        # A later repeat bisects the range in which the earlier ones ended, and tries its ends only if it gets there.
        assumed = Bracket(low or floor, math.inf, top if ceiling == math.inf else ceiling)
        if 0 < assumed.low <= assumed.ceiling < math.inf and not (low and low == assumed.ceiling):
            if assumed.width > scope.precision:
                return assumed.middle
            if not low and floor < ceiling:
                return floor
            if low and ceiling == math.inf:
                return top
        if ceiling == math.inf:
            if not low:
                return scope.start_per_s
            return min(rounded(low * _UP), scope.most_per_s) if low < scope.most_per_s else None
        if not low:
            return max(rounded(ceiling / _DOWN), scope.least_per_s) if ceiling > scope.least_per_s else None
        return None

    def _expected(self) -> tuple[float, float]:
        """The range spans a factor of two, since a repeat that began at the last result would not be independent."""
        scope = self._scope
        if not self.brackets:
            return 0, math.inf
        median = statistics.median_high(each.low for each in self.brackets)
        if not scope.least_per_s <= median < scope.most_per_s:
            return (end := max(median, scope.least_per_s)), end
        # Rates have three digits, so one may lie just under a power of two.
        power = math.floor(math.log(1.005 * median / scope.start_per_s, _UP))
        floor, top = (rounded(scope.start_per_s * _UP**each) for each in (power, power + 1))
        return max(floor, scope.least_per_s), min(top, scope.most_per_s)


def rounded(rate: float) -> float:
    return float(f"{rate:.3g}")


def searches_of(summary: Summary, scope: Scope) -> dict[str, RateSearch]:
    """Rebuilds each contender's search from a run whose sweep is over the rate."""
    assert summary.sweep is not None
    by_label: dict[str, list[Trial]] = {}
    for trial in summary.trials:
        by_label.setdefault(trial.contender, []).extend([trial] * trial.complete)
    places = {label: (series, point.x) for point in summary.sweep.points for label, series in point.series.items()}
    found: dict[str, dict[float, list[Trial]]] = {}
    # The starting rate comes first among the summary's contenders, so they keep the order in which they were given.
    for label in dict.fromkeys([*summary.contenders, *places]):
        series, rate = places[label]
        found.setdefault(series, {})[float(rate or 0)] = by_label.get(label, [])
    return {series: RateSearch(trials, scope) for series, trials in found.items()}
