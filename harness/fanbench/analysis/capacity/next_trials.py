"""Decides which trials a search makes next: first the usual repeats, then whatever may show who takes the most load."""

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fanbench.analysis.capacity.pairs import of_the_leader, pairs_of
from fanbench.analysis.capacity.rate_search import RateSearch, searches_of
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.pairs import is_open
from fanbench.core.capacity import Scope
from fanbench.core.summary import Pair, Summary

# Brackets of this width leave half of the band of equivalence for the scatter of the repeats.
_NARROWEST = MIN_EFFECT / 2


class NextTrial(NamedTuple):
    series: str
    rate: float
    repeat: int
    is_extra: bool = False
    """It narrows a repeat that is already finished."""


def next_trials(summary: Summary, scope: Scope) -> list[NextTrial]:
    """Returns at most one trial for each contender, and nothing once the search is over."""
    searches = searches_of(summary, scope)
    wanted = [
        NextTrial(name, search.next_rate(), len(search.brackets))
        for name, search in searches.items()
        if not search.is_wrong and not (search.is_settled and search.is_between_repeats)
    ]
    if summary.stopping is not None and all(search.is_settled for search in searches.values()):
        begun = {each.series for each in wanted}
        more = [each for pair in open_pairs(summary, searches) for each in _to_decide(pair, searches)]
        wanted += {each.series: each for each in more if each.series not in begun}.values()
    # Contenders keep in step, so that the two sides of a pair are measured at about the same time.
    first = min((each.repeat for each in wanted if not each.is_extra), default=0)
    return [each for each in wanted if each.is_extra or each.repeat == first]


def open_pairs(summary: Summary, searches: Mapping[str, RateSearch]) -> list[Pair]:
    """Returns the leader's pairs that more trials could decide."""
    return list(filter(is_open, of_the_leader(pairs_of(summary, searches))))


def _to_decide(pair: Pair, searches: Mapping[str, RateSearch]) -> Iterator[NextTrial]:
    """Narrows the brackets while they make up much of the interval, which is cheaper than another repeat."""
    brackets = {name: searches[name].brackets[: pair.repeats] for name in (pair.a, pair.b)}
    wide = {
        name: found
        for name, own in brackets.items()
        if (found := [(each.width, at) for at, each in enumerate(own) if _NARROWEST < each.width < math.inf])
    }
    if wide and pair.low and pair.high:
        of_brackets = sum(statistics.fmean(math.log(each.high / each.low) for each in own) for own in brackets.values())
        if of_brackets > math.log(pair.high / pair.low) / 3:
            for name, found in wide.items():
                yield NextTrial(name, brackets[name][repeat := max(found)[1]].middle, repeat, is_extra=True)
            return
    for name in brackets:
        if len(searches[name].brackets) == pair.repeats:
            yield NextTrial(name, searches[name].next_rate(), pair.repeats)
