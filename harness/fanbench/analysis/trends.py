"""Puts many runs in the order of their commits, and finds their change points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fanbench.analysis.figures import metrics_of
from fanbench.analysis.regression.timings import DEFAULT_METRICS, known_metrics
from fanbench.analysis.trend_changes import FALSE_ALARMS, TrendChange, changes_in, series_of, unsearched_in
from fanbench.analysis.trend_points import TrendPoint, point_of
from fanbench.core.errors import unknown
from fanbench.core.summary import Metric, Run, Summary


@dataclass(frozen=True)
class Trend:
    name: str
    points: list[TrendPoint]
    breaks: list[str]
    """For each point, what sets it apart from the one before."""
    changes: list[TrendChange]
    """Newest first."""
    series_searched: int
    """How many of its series have enough commits to show a change point."""
    unsearched: list[str]
    """The newest runs that could not be searched, in words."""

    @property
    def metrics(self) -> list[Metric]:
        drawn = (figure.metric for each in self.points for figure in each.figures if not figure.is_hidden)
        return list({metric.key: metric for metric in drawn}.values())

    @property
    def contenders(self) -> list[str]:
        return list(dict.fromkeys(figure.contender for each in self.points for figure in each.figures))


def trends_of(runs: Iterable[tuple[str, Run]], keys: Sequence[str]) -> list[Trend]:
    """Returns one trend for each workload. Each run comes with its source, and is not kept in memory."""
    groups: dict[tuple[str, bool], list[TrendPoint]] = {}
    seen: dict[str, Metric] = {}
    for source, run in runs:
        summary = run.summary
        seen |= (known := known_metrics([summary]))
        metrics = [known[key] for key in keys if key in known] if keys else _usual_metrics(summary)
        groups.setdefault((summary.name, not summary.counts_only), []).append(point_of(source, run, metrics))
    for key in keys:
        if key not in seen:
            raise unknown("metric", key, seen)
    for points in groups.values():
        points.sort(key=lambda each: (each.manifest.committed, each.manifest.started))
    series = {(name, timed): series_of(points, timed) for (name, timed), points in groups.items()}
    # A false alarm in any series is one on the page, so they share the risk. Exact counts take none of it.
    risk = FALSE_ALARMS / max(1, sum(len(own) for (_, timed), own in series.items() if timed))
    trends = []
    for (name, timed), points in sorted(groups.items()):
        own = series[name, timed]
        title = name if timed else f"{name}, counts"
        changes, unsearched = changes_in(points, own, risk), unsearched_in(points, own) if own else []
        trends.append(Trend(title, points, _breaks(points, timed), changes, len(own), unsearched))
    return trends


def _usual_metrics(summary: Summary) -> list[Metric]:
    return [each for each in metrics_of(summary) if summary.counts_only or each.headline or each.key in DEFAULT_METRICS]


def _breaks(points: Sequence[TrendPoint], timed: bool) -> list[str]:
    return ["", *(each.break_from(earlier, timed) for earlier, each in pairwise(points))]
