"""Lists a run's figures one by one, for trends and exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fanbench.analysis import comparison
from fanbench.analysis.comparison import Estimate, estimate
from fanbench.analysis.limits import FRESHNESS
from fanbench.analysis.metrics import figure_of, floors
from fanbench.analysis.regression.timings import DEFAULT_METRICS, TAILS, known_metrics
from fanbench.core.summary import Metric, Summary, Trial

SECONDS_IN = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}


@dataclass(frozen=True)
class Figure:
    contender: str
    metric: Metric
    repeats: list[float]
    doubt: str
    """Why it cannot be taken at face value; empty when it can."""
    floors: list[float]
    """For a metric that was polled: the least that each repeat can have been."""
    first: float | None
    """The value in the first repeat, whose trace every run of the workload has."""

    @property
    def estimate(self) -> Estimate:
        """Has the same interval as on the run's page."""
        found = estimate(self.repeats)
        if self.metric.unit == "%" and found.high is not None and max(self.repeats) <= 100:
            found = replace(found, high=min(found.high, 100.0))
        if self.floors and found.low is not None:
            # Polling cannot tell apart what happened between two polls, so the interval reaches down to them.
            found = replace(found, low=min(found.low, estimate(self.floors).low or 0.0))
        return found


def metrics_of(summary: Summary) -> list[Metric]:
    """Returns the metrics that a comparison checks, then the run's own."""
    known = known_metrics([summary])
    keys = [*DEFAULT_METRICS, *TAILS, *(each.key for each in summary.metrics)]
    return [known[key] for key in dict.fromkeys(keys) if key in known]


def figures_of(summary: Summary, metrics: Sequence[Metric]) -> list[Figure]:
    figures = []
    for label, trials in comparison.trials_by_contender(summary).items():
        shown = comparison.usable(trials)
        for metric in metrics:
            repeats = [value for trial in shown if (value := figure_of(trial, metric.key)) is not None]
            doubt = comparison.why_unranked(summary, trials, metric)
            # Such a figure cannot be compared with other contenders, but can be with its own history.
            if doubt in ("", comparison.NOT_COMPARABLE, comparison.PARTIAL_COST):
                doubt = "only a lower bound" if any(comparison.is_lower_bound(each, metric) for each in shown) else ""
            if repeats and (metric.kind == "work" or not summary.counts_only):
                least = [floor for trial in shown if (floor := _floor(trial, metric)) is not None]
                first = next((figure_of(trial, metric.key) for trial in shown if not trial.repeat), None)
                figures.append(Figure(label, metric, repeats, doubt, least, first))
    return figures


def _floor(trial: Trial, metric: Metric) -> float | None:
    """Only the floors of a run's own metrics are saved, and `--metric` may name any other."""
    if metric.key in trial.metric_floors:
        return trial.metric_floors[metric.key]
    subject, _, part = metric.key.rpartition(".")
    if metric.kind == "freshness" and subject == FRESHNESS:
        return max((getattr(each.earliest_ms, part) or 0.0 for each in trial.freshness.values()), default=None)
    return floors(trial, [metric]).get(metric.key)
