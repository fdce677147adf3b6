"""Compares two capacities by the interval of their ratio over paired repeats.

A repeat only brackets a capacity. The interval's lower end therefore comes from the least ratio that each repeat
allows, and its upper end from the greatest, so it covers both the width of the brackets and the scatter of the repeats.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import combinations

from fanbench.analysis.capacity.rate_search import RateSearch
from fanbench.analysis.comparison import NOT_COMPARABLE, ONE_REPEAT
from fanbench.analysis.outcome import pair_outcome_of
from fanbench.analysis.pairs import risk_of
from fanbench.analysis.ratios import Ratio, paired
from fanbench.analysis.replies import FAILED_CHECKS, gave_wrong_replies
from fanbench.core.summary import Pair, Summary

NO_BOUND = "a capacity has no upper or no lower bound"


def pairs_of(summary: Summary, searches: Mapping[str, RateSearch]) -> list[Pair]:
    """The contender with the higher typical capacity is `a`, so the leader's pairs come first."""
    names = [name for name, search in searches.items() if not search.is_wrong]
    names.sort(key=lambda name: (searches[name].always_fails_checks, -(searches[name].typical or 0)))
    if not all(profile.timings_comparable for profile in summary.contenders.values()):
        return [Pair(metric="capacity", a=a, b=b, reason=NOT_COMPARABLE) for a, b in combinations(names, 2)]
    return [_pair(summary, a, b, searches) for a, b in combinations(names, 2)]


def of_the_leader(pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if pair.a == pairs[0].a]


def _pair(summary: Summary, a: str, b: str, searches: Mapping[str, RateSearch]) -> Pair:
    both = list(zip(searches[a].brackets, searches[b].brackets, strict=False))

    def ratio(ends: Sequence[tuple[float, float]]) -> Ratio | None:
        if not ends or not all(0 < rate < math.inf for each in ends for rate in each):
            return None
        above, below = zip(*ends, strict=True)
        if len(ends) == 1:
            return Ratio(above[0] / below[0])
        return paired(below, above, risk_of(summary.stopping, a, b, len(ends)))

    least = ratio([(one.low, other.high) for one, other in both])
    most = ratio([(one.high, other.low) for one, other in both])
    low, high = least.low if least else None, most.high if most else None
    outcome = pair_outcome_of((low or 0, high or math.inf), "higher")
    # With one end unbounded, more repeats can only confirm a difference that the other end already suggests.
    hoped = pair_outcome_of((least.value if least else 0, most.value if most else math.inf), "higher")
    reason = NO_BOUND if both and hoped == "undecided" and not (least and most) else ""
    if searches[a].low and searches[b].always_fails_checks:
        # Failing checks is not a matter of timing, so it takes no repeats to show.
        outcome, reason = "a_better", ""
    # Rare wrong replies let the low rates pass, which must not make a winner of the contender that gave them.
    not_behind = [name for name, losing in ((a, "b_better"), (b, "a_better")) if outcome != losing]
    if any(gave_wrong_replies(trials) for name in not_behind for trials in searches[name].trials.values()):
        outcome, reason = "undecided", FAILED_CHECKS
    return Pair(
        metric="capacity",
        a=a,
        b=b,
        ratio=round(statistics.geometric_mean([least.value, most.value]), 4) if least and most else None,
        low=low and round(low, 4),
        high=high and round(high, 4),
        outcome=outcome,
        repeats=len(both),
        reason=reason or ONE_REPEAT * (len(both) == 1 and outcome == "undecided"),
    )
