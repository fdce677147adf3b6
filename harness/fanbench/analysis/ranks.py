"""Ranks contenders on a metric, from the outcomes of their pairs."""

from dataclasses import replace

from fanbench.analysis.comparison import ONE_REPEAT, Rank, estimates_of, trials_by_contender
from fanbench.analysis.pairs import pairs_of, turned
from fanbench.core.summary import Metric, Summary


def ranks_of(summary: Summary, metric: Metric) -> list[Rank]:
    """Returns each contender's estimate and rank, in the order of the contenders."""
    row = [_unless_single(each) for each in estimates_of(summary, metric)]
    sign = 1 if metric.better == "lower" else -1
    values = {each.contender: sign * each.estimate.value for each in row if each.estimate and not each.unranked_because}
    if not values:
        return row
    groups = trials_by_contender(summary)
    pairs = list(pairs_of(summary, metric, {label: groups[label] for label in values}))
    losers = [pair.a if pair.outcome == "b_better" else pair.b for pair in pairs if pair.outcome.endswith("_better")]
    ranks = {label: 1 + losers.count(label) for label in values}
    best = min(values, key=lambda label: (ranks[label], values[label]))
    rivals = {pair.b if pair.a == best else pair.a: pair for pair in pairs if best in (pair.a, pair.b)}
    to_best = {label: turned(pair, label) for label, pair in rivals.items()}
    return [replace(each, rank=ranks.get(each.contender), to_best=to_best.get(each.contender)) for each in row]


def _unless_single(each: Rank) -> Rank:
    is_single = each.estimate is not None and each.estimate.interval is None
    return replace(each, unranked_because=each.unranked_because or ONE_REPEAT) if is_single else each
