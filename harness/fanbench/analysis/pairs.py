"""Compares two contenders by the interval of their ratio. They are paired by repeat, in which they share a trace."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from msgspec.structs import replace

from fanbench.analysis import ratios
from fanbench.analysis.comparison import CONFIDENCE, floors_of, is_hidden, is_lower_bound, usable, why_unranked
from fanbench.analysis.metrics import figure_of
from fanbench.analysis.outcome import Direction, is_near_100, pair_outcome_of
from fanbench.analysis.overload import OVERLOADED
from fanbench.analysis.ratios import Ratio
from fanbench.analysis.traces import only_shared_trace
from fanbench.core.summary import Metric, Pair, Stopping, Summary, Trial

POLLING, LOWER_BOUND = "closer than polling can tell", "only a lower bound is known"
RARE = "most repeats have no samples"


def pairs_of(summary: Summary, metric: Metric, groups: Mapping[str, Sequence[Trial]]) -> Iterator[Pair]:
    """Compares every two of these contenders that have the metric."""
    measured = {
        label: {trial.repeat: trial for trial in usable(trials) if figure_of(trial, metric.key) is not None}
        for label, trials in groups.items()
    }
    doubts = {label: why_unranked(summary, trials, metric) for label, trials in groups.items()}
    for a, b in combinations([label for label, own in measured.items() if own], 2):
        repeats = [repeat for repeat in measured[a] if repeat in measured[b]]
        pair = Pair(metric=metric.key, a=a, b=b, repeats=len(repeats), reason=doubts[a] or doubts[b])
        of_a, of_b = ([measured[label][repeat] for repeat in repeats] for label in (a, b))
        if repeats and not any(is_hidden(usable(groups[label]), metric) for label in (a, b)):
            risk = risk_of(summary.stopping, a, b, len(repeats))
            pair = _compared(pair, of_a, of_b, metric, risk, summary.counts_only)
        if metric.kind in ("latency", "freshness") and {doubts[a], doubts[b]} == {OVERLOADED, ""}:
            pair = replace(pair, outcome="b_better" if doubts[a] else "a_better")
        is_rare = any(2 * len(measured[label]) < len(usable(groups[label])) for label in (a, b))
        yield replace(pair, reason=RARE) if is_rare and is_open(pair) else pair


def is_open(pair: Pair) -> bool:
    """Says whether it is undecided, and more repeats could change that."""
    return pair.outcome == "undecided" and not pair.reason


def turned(pair: Pair, a: str) -> Pair:
    """Returns the same comparison with this contender first."""
    if pair.a == a:
        return pair
    outcome = {"a_better": "b_better", "b_better": "a_better"}.get(pair.outcome, pair.outcome)
    is_zero_below = pair.ratio is None and pair.repeats > 0
    ratio = 0.0 if is_zero_below else _inverse(pair.ratio)
    if pair.low is None and pair.high is None:
        return replace(pair, a=pair.b, b=pair.a, outcome=outcome, ratio=ratio)
    low = 0.0 if pair.high is None else _inverse(pair.high)
    return replace(pair, a=pair.b, b=pair.a, outcome=outcome, ratio=ratio, low=low, high=_inverse(pair.low))


def _inverse(value: float | None) -> float | None:
    return 1 / value if value else None


def risk_of(stopping: Stopping | None, a: str, b: str, repeats: int) -> float:
    """Returns the risk that this look at two contenders may take, which is less if repeats were added while looking."""
    if stopping is None:
        return 1 - CONFIDENCE
    return (1 - CONFIDENCE) * ratios.share_of_risk(repeats, is_last={a, b} <= set(stopping.out_of_budget))


def _compared(pair: Pair, a: list[Trial], b: list[Trial], metric: Metric, risk: float, is_exact: bool) -> Pair:
    above, below = ([figure_of(trial, metric.key) or 0 for trial in side] for side in (a, b))
    better: Direction = metric.better
    if is_near_100(metric, [*above, *below]):
        above, below = ([100 - value for value in side] for side in (above, below))
        pair, better = replace(pair, of_misses=True), "lower"
    value, low, high = _ratio(above, below, risk)
    pair = replace(pair, ratio=_finite(value))
    if is_exact:
        low = high = value
    if pair.reason or low is None or high is None:
        return pair
    if shared := only_shared_trace(a, b):
        at = a.index(shared[0])
        on_it = _ratio([above[at]], [below[at]], risk).value
        low, high = min(low, on_it), max(high, on_it)
    limited, reason = (value, value), ""
    if floors_of([*a, *b], metric):
        # A polled delay lies anywhere between the last poll that missed and the one that found it.
        least = _ratio(floors_of(a, metric) or above, below, risk)
        most = _ratio(above, floors_of(b, metric) or below, risk)
        low, high = min(low, least.low or 0), max(high, most.high or math.inf)
        limited, reason = (least.value, most.value), POLLING
    if any(is_lower_bound(trial, metric) for trial in a):
        high, limited, reason = math.inf, (limited[0], math.inf), LOWER_BOUND
    if any(is_lower_bound(trial, metric) for trial in b):
        low, limited, reason = 0, (0, limited[1]), LOWER_BOUND
    outcome = pair_outcome_of((low, high), better)
    # Repeats narrow the interval down to `limited`, and no further.
    is_futile = outcome == pair_outcome_of(limited, better) == "undecided"
    return replace(pair, low=_finite(low), high=_finite(high), outcome=outcome, reason=reason * is_futile)


def _ratio(above: Sequence[float], below: Sequence[float], risk: float) -> Ratio:
    if min(*above, *below) <= 0:
        return ratios.paired_with_zeros(below, above, risk)
    if len(above) == 1:
        return Ratio(above[0] / below[0])
    return ratios.paired(below, above, risk)


def _finite(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None
