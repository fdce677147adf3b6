"""Which of a run's sound contenders to use. Only decided pairs and the workload's limits count as evidence."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fanbench.analysis.comparison import estimates_of, judged_on_limits, trials_by_contender
from fanbench.analysis.limits import missed_limits
from fanbench.analysis.pairs import pairs_of, turned
from fanbench.core.conclusion import Outcome
from fanbench.core.summary import Metric, Pair, Profile, Summary
from fanbench.core.units import format_quantity

MEMORY = "memory"
# Against a figure of 0 any ratio is infinite, which must not outweigh every real one.
_FACTOR_OF_ZERO = 2.0


def not_comparable(summary: Summary) -> list[str]:
    return [
        each for each in trials_by_contender(summary) if not summary.contenders.get(each, Profile()).timings_comparable
    ]


def deciding_metrics(summary: Summary) -> list[Metric]:
    """Counted work only explains the other figures, unless nothing else can be compared."""
    labels = list(trials_by_contender(summary))
    by_work = summary.counts_only or (labels[1:] and labels == not_comparable(summary))
    measured = {key for trial in summary.trials for key, value in trial.metrics.items() if value is not None}
    headlines = [each for each in summary.metrics if each.headline and each.key in measured]
    return [each for each in headlines if (each.kind == "work") == bool(by_work)]


@dataclass(frozen=True)
class Lead:
    """One contender is shown to be better than another on one metric."""

    metric: Metric
    better: str
    worse: str
    factor: float


@dataclass(frozen=True)
class Choice:
    outcome: Outcome
    leader: str
    peers: list[str]
    """Those that are not shown to be better or worse than the leader."""
    price: Lead | None
    """In a trade-off, the leader's largest loss to a rival. One in quality comes first."""
    unbeaten: list[str]
    """All that meet the limits and that no other beats."""


class Rivals:
    def __init__(self, summary: Summary) -> None:
        groups = trials_by_contender(summary)
        self.labels, self.metrics = list(groups), deciding_metrics(summary)
        self.costs = [each for each in summary.metrics if each.key == MEMORY and each not in self.metrics]
        """These are named as a price, and decide nothing."""
        self.missed = {label: missed_limits(judged_on_limits(trials)) for label, trials in groups.items()}
        self.within_limits = [label for label in groups if not self.missed[label]]
        self._are_timed = not not_comparable(summary)
        self.has_limits = any(trial.limits for trial in summary.trials)
        compared = [*self.metrics, *self.costs]
        self._figures = {(m.key, each.contender): each for m in compared for each in estimates_of(summary, m)}
        self._pairs = {
            (metric.key, each.a, each.b): each
            for metric in compared
            for pair in pairs_of(summary, metric, groups)
            for each in (pair, turned(pair, pair.b))
        }

    def value(self, label: str, metric: Metric) -> float | None:
        found = self._figures[metric.key, label].estimate
        return found.value if found else None

    def figure(self, label: str, metric: Metric) -> str:
        at_least = "at least " * self._figures[metric.key, label].lower_bound
        return at_least + format_quantity(self.value(label, metric) or 0, metric.unit)

    def pairs(self, a: str, b: str, metrics: Sequence[Metric] | None = None) -> list[tuple[Metric, Pair]]:
        asked = self.metrics if metrics is None else metrics
        measured = [metric for metric in asked if None not in (self.value(a, metric), self.value(b, metric))]
        return [(metric, pair) for metric in measured if (pair := self._pairs.get((metric.key, a, b)))]

    def leads(self, better: Iterable[str], worse: Sequence[str], metrics: Sequence[Metric] | None = None) -> list[Lead]:
        """Returns those that any of the first has over any of the second, the largest first."""
        found = [
            Lead(metric, a, b, self.factor(a, b, metric))
            for a in better
            for b in worse
            for metric, pair in self.pairs(a, b, metrics)
            if pair.outcome == "a_better"
        ]
        return sorted(found, key=lambda lead: -lead.factor)

    def beats(self, a: str, b: str) -> bool:
        """A limit that `b` missed in only some repeats keeps it from being chosen, but may have been bad luck."""
        if self.missed[a] and not self.missed[b]:
            return False
        always_misses = any(not any(result.met for result in results) for results in self.missed[b].values())
        if always_misses and self._are_timed and not self.missed[a] and max(map(len, self.missed[b].values())) > 1:
            return True
        return bool(self.leads([a], [b])) and not self.leads([b], [a])

    def are_equivalent(self, a: str, b: str) -> bool:
        return {pair.outcome for _, pair in self.pairs(a, b)} == {"equivalent"}

    def choose(self) -> Choice:
        eligible = self.within_limits or self.labels
        beaten = {(a, b) for a in eligible for b in self.labels if a != b and self.beats(a, b)}
        unbeaten = [b for b in eligible if not any((a, b) in beaten for a in eligible)]

        def merit(label: str) -> tuple[float, ...]:
            wins = sum((label, other) in beaten for other in self.labels)
            regret = max((lead.factor for lead in self.leads(eligible, [label])), default=1)
            return -wins, regret, len(self.leads(eligible, [label], self.costs))

        leader = min(unbeaten or eligible, key=merit)
        rest = [other for other in self.labels if other != leader and (leader, other) not in beaten]
        losses = self.leads([other for other in rest if other in eligible], [leader])
        price = min(losses, key=lambda lead: lead.metric.kind != "quality", default=None)
        level = [other for other in rest if not self.leads([other], [leader]) or other not in eligible]
        outcome: Outcome = "winner"
        if price:
            outcome = "trade-off"
        elif rest:
            is_level = all(other in eligible and self.are_equivalent(leader, other) for other in rest)
            outcome = "equivalent" if is_level else "undecided"
        return Choice(outcome, leader, level, price, [each for each in unbeaten if not self.missed[each]])

    def factor(self, a: str, b: str, metric: Metric) -> float:
        """Returns how many times better the figure of `a` is, whether or not that is decided."""
        low, high = self.value(a, metric) or 0, self.value(b, metric) or 0
        ratio = high / low if min(low, high) > 0 else math.pow(_FACTOR_OF_ZERO, (high > low) - (low > high))
        return ratio if metric.better == "lower" else 1 / ratio
