"""Lists a run's figures one by one, for trends and exports."""

from collections.abc import Sequence
from dataclasses import dataclass

from fanbench.analysis import comparison
from fanbench.analysis.comparison import Estimate
from fanbench.analysis.metrics import figure_of
from fanbench.analysis.regression.timings import DEFAULT_METRICS, TAILS, known_metrics
from fanbench.core.summary import Metric, Summary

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
    is_hidden: bool = False
    """The timeout set it, so it is not to be drawn."""

    @property
    def estimate(self) -> Estimate:
        return comparison.bounded_estimate(self.repeats, self.floors, self.metric)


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
                least = comparison.floors_of(shown, metric)
                first = next((figure_of(trial, metric.key) for trial in shown if not trial.repeat), None)
                figures.append(Figure(label, metric, repeats, doubt, least, first, comparison.is_hidden(shown, metric)))
    return figures
