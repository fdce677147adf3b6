"""Turns a trend's runs into series with one value for each commit, and their change points back into commits."""

import statistics
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from fanbench.analysis.change_points import LEAST_PER_LEVEL, ChangePoint, change_points, exact_change_points
from fanbench.analysis.figures import Figure
from fanbench.analysis.outcome import MIN_EFFECT, is_near_100
from fanbench.analysis.trend_points import TrendPoint
from fanbench.core.summary import Metric

FALSE_ALARMS = 0.02
"""The chance that a page on which nothing changes shows a change point."""


@dataclass(frozen=True)
class TrendChange:
    """A change point. Its places are indexes of the trend's runs."""

    contender: str
    metric: Metric
    before: float
    after: float
    """Each is the median over the commits at that level."""
    at: int
    """The first run at the new level."""
    previous: int
    """The run of the last commit at the old level."""
    earliest: int
    latest: int
    """The first and the last run whose commit may be the cause."""
    gradual: bool

    @property
    def ratio(self) -> float | None:
        return self.after / self.before if self.before else None

    @property
    def is_worse(self) -> bool:
        return (self.after > self.before) == (self.metric.better == "lower")


@dataclass(frozen=True)
class Series:
    """One figure under the same conditions. Each list has an entry for each commit."""

    contender: str
    metric: Metric
    is_exact: bool
    places: list[list[int]]
    values: list[float]
    floors: list[float]
    """The least that each value can have been, which is the value itself unless it was polled."""


def series_of(points: Sequence[TrendPoint], timed: bool) -> list[Series]:
    """Returns the series that are long enough to search. A figure that is in doubt is in none."""
    groups: dict[tuple[str, str, str, Hashable], dict[Hashable, dict[int, Figure]]] = {}
    metrics: dict[tuple[str, str], Metric] = {}
    for at, run in enumerate(points):
        for figure in run.figures:
            metric = figure.metric
            if not figure.doubt and _values(figure):
                metrics[metric.key, metric.unit] = metric
                key = figure.contender, metric.key, metric.unit, run.conditions(figure.contender, timed)
                groups.setdefault(key, {}).setdefault(run.code, {})[at] = figure
    return [
        _series(contender, metrics[key, unit], list(commits.values()), timed)
        for (contender, key, unit, _), commits in groups.items()
        if len(commits) >= (2 * LEAST_PER_LEVEL if timed else 2)
    ]


def unsearched_in(points: Sequence[TrendPoint], all_series: Sequence[Series]) -> list[str]:
    """Names each contender whose newest runs are not wholly searched, since the worst changes would hide there."""
    searched = {(series.contender, at) for series in all_series for places in series.places for at in places}
    sentences = []
    for contender in points[-1].impls:
        causes = []
        for at in reversed(range(len(points))):
            doubts = [each.doubt for each in points[at].figures if each.contender == contender and each.doubt]
            if not doubts and (contender, at) in searched:
                break
            causes.append(doubts[0] if doubts else "too few commits on this trace, store and machine")
        if causes:
            runs = f"{len(causes):,} runs" if causes[1:] else "run"
            sentences.append(f"the last {runs} of {contender} ({causes[0]})")
    return sentences


def changes_in(points: Sequence[TrendPoint], all_series: Sequence[Series], risk: float) -> list[TrendChange]:
    """Returns the change points, newest first. `risk` is the chance of a false alarm in one series."""
    kept: dict[tuple[str, str, bool], list[tuple[Series, TrendChange]]] = {}
    found = [(series, change) for series in all_series for change in _changes(points, series, risk)]
    # Where runs alternate between machines, the series of each shows the same change. The best placed is kept.
    for series, change in sorted(found, key=lambda pair: pair[1].latest - pair[1].earliest):
        alike = kept.setdefault((change.contender, change.metric.key, change.is_worse), [])
        others = (other for its_series, other in alike if its_series is not series)
        if not any(other.earliest <= change.latest and change.earliest <= other.latest for other in others):
            alike.append((series, change))
    return sorted((change for alike in kept.values() for _, change in alike), key=lambda change: -change.at)


def _values(figure: Figure) -> list[float]:
    """Work is set by the trace, so over all repeats it would change with their number."""
    if figure.metric.kind != "work":
        return figure.repeats
    return [] if figure.first is None else [figure.first]


def _series(contender: str, metric: Metric, commits: Sequence[dict[int, Figure]], timed: bool) -> Series:
    values = [statistics.median(_mean(_values(each)) for each in runs.values()) for runs in commits]
    floors = [statistics.median(_mean(each.floors or _values(each)) for each in runs.values()) for runs in commits]
    return Series(contender, metric, not timed, [list(runs) for runs in commits], values, floors)


def _mean(repeats: Sequence[float]) -> float:
    """Returns the value that the chart shows. Equal repeats keep theirs exactly, without rounding."""
    if len(set(repeats)) == 1:
        return repeats[0]
    return statistics.geometric_mean(repeats) if min(repeats) > 0 else statistics.fmean(repeats)


def _changes(points: Sequence[TrendPoint], series: Series, risk: float) -> Iterator[TrendChange]:
    for found in _search(series, risk):
        before, after = (statistics.median(series.values[level]) for level in (found.before, found.after))
        higher = found.after if after > before else found.before
        # Polling cannot tell the two levels apart if the higher one may really be as low as the other.
        if statistics.median(series.floors[higher]) <= min(before, after):
            continue
        at, last_clear = series.places[found.at][0], series.places[found.earliest - 1][0]
        # A commit that has no value in this series, as its run was invalid, may be the cause too.
        earliest = next(place for place in range(last_clear, at + 1) if points[place].code != points[last_clear].code)
        previous, latest = series.places[found.at - 1][0], series.places[found.latest][0]
        yield TrendChange(series.contender, series.metric, before, after, at, previous, earliest, latest, found.gradual)


def _search(series: Series, risk: float) -> list[ChangePoint]:
    if series.is_exact:
        return exact_change_points(series.values)
    values = [100 - each for each in series.values] if is_near_100(series.metric, series.values) else series.values
    return change_points(values, risk, 0 if series.metric.kind == "work" else MIN_EFFECT)
