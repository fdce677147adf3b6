"""The small table that goes with a conclusion, on the page and in Markdown."""

from collections.abc import Sequence
from typing import NamedTuple

from fanbench.analysis.comparison import NO_DOUBT, Rank, estimates_of, judged_on_limits, trials_by_contender
from fanbench.analysis.conclusion.doubts import faults_of, why_unmeasured
from fanbench.analysis.conclusion.phrases import limit_subject
from fanbench.analysis.conclusion.rivals import MEMORY, deciding_metrics
from fanbench.analysis.limits import missed_limits
from fanbench.analysis.overload import OVERLOADED, any_overloaded
from fanbench.analysis.wording import capital, listed
from fanbench.core.summary import Metric, Run, Trial
from fanbench.core.units import format_quantity


class Row(NamedTuple):
    contender: str
    problem: str
    """Why it cannot be recommended; empty if nothing speaks against it."""
    figures: list[str]


class Overview(NamedTuple):
    metrics: list[Metric]
    rows: list[Row]

    @property
    def headings(self) -> list[str]:
        return [capital(metric.label) for metric in self.metrics]


def overview_of(run: Run, leading_key: str) -> Overview:
    """`run` is as it is shown: with plain names, and without timeouts in place of latencies."""
    summary = run.summary
    metrics, faults = sorted(deciding_metrics(summary), key=lambda each: each.key != leading_key), faults_of(run)
    metrics += [each for each in summary.metrics if each.key == MEMORY and each not in metrics]
    columns = {metric: estimates_of(summary, metric) for metric in metrics}
    columns = {metric: row for metric, row in columns.items() if any(each.estimate for each in row)}
    rows = [
        Row(
            label,
            faults[label].what if label in faults else _problem(run, trials),
            [_figure(row[at], metric) for metric, row in columns.items()],
        )
        for at, (label, trials) in enumerate(trials_by_contender(summary).items())
    ]
    return Overview(list(columns), rows)


def _problem(run: Run, trials: Sequence[Trial]) -> str:
    if problem := why_unmeasured(trials) or OVERLOADED * any_overloaded(trials):
        return problem
    missed = [limit_subject(name, run.summary.metrics) for name in missed_limits(judged_on_limits(trials))]
    return f"misses the limit on {listed(missed)}" if missed else ""


def _figure(found: Rank, metric: Metric) -> str:
    if found.estimate is None:
        return "\N{EN DASH}"
    doubt = "" if found.unranked_because in NO_DOUBT else " (not ranked)"
    return f"{'≥ ' * found.lower_bound}{format_quantity(found.estimate.value, metric.unit)}{doubt}"
