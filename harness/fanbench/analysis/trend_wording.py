"""Puts change points into words, which the terminal, the page and the JSON all share."""

from collections.abc import Sequence

from fanbench.analysis.change_points import LEAST_PER_LEVEL
from fanbench.analysis.findings import Finding
from fanbench.analysis.regression.wording import change as as_percent
from fanbench.analysis.trend_changes import TrendChange
from fanbench.analysis.trend_points import TrendPoint
from fanbench.analysis.trends import Trend
from fanbench.analysis.wording import capital, few_of, fitted, listed
from fanbench.core.units import format_quantity

MOST_LISTED = 20


def conclusion(trends: Sequence[Trend]) -> str:
    changes = _newest_first(trends)
    unsearched = [trend.name for trend in trends if not trend.series_searched]
    needs = f"it takes {2 * LEAST_PER_LEVEL} with valid runs on one trace and machine, or 2 for counts"
    if len(unsearched) == len(trends):
        return f"There are too few commits to look for change points: {needs}."
    caveats = [f"There are too few commits of {few_of(unsearched)}: {needs}."] if unsearched else []
    if newest := [f"{each} in {trend.name}" for trend in trends for each in trend.unsearched]:
        caveats.append(f"The search leaves out {few_of(newest)}.")
    if (leading := leading_change(trends)) is None:
        return fitted(["No change point was found.", *caveats])
    worse = sum(change.is_worse for _, change in changes)
    counts = {"worse": worse, "better": len(changes) - worse}
    split = listed(f"{count:,} for the {word}" for word, count in counts.items() if count)
    tally = f"There are {len(changes):,} change points: {split}."
    if len(changes) == 1:
        tally = f"There is 1 change point, for the {'worse' if worse else 'better'}."
    trend, change = leading
    example = f"For {change.contender} in {trend.name}, {_what_changed(change)}, "
    example += f"{'around' if change.gradual else 'at'} {_named(trend.points[change.at])}."
    return fitted([tally, example, *caveats], [example])


def leading_change(trends: Sequence[Trend]) -> tuple[Trend, TrendChange] | None:
    """Returns the newest change for the worse, or else the newest."""
    return min(_newest_first(trends), key=lambda pair: not pair[1].is_worse, default=None)


def findings_of(trends: Sequence[Trend]) -> list[Finding]:
    return [
        Finding(f"{trend.name}, {change.contender}", _sentence(trend, change), "alarm" if change.is_worse else "plain")
        for trend, change in _newest_first(trends)
    ]


def as_document(trends: Sequence[Trend]) -> dict[str, object]:
    changes = _newest_first(trends)
    is_whole = all(each.series_searched and not each.unsearched for each in trends)
    outcome = "changed" if changes else "unchanged" if is_whole else "undecided"
    return {
        "conclusion": {"outcome": outcome, "text": conclusion(trends)},
        "change_points": [_entry(trend, change) for trend, change in changes],
        "workloads": [
            {"name": trend.name, "runs": len(trend.points), "series_searched": trend.series_searched}
            for trend in trends
        ],
    }


def size_of(change: TrendChange) -> str:
    return as_percent(change.ratio) or "up from 0"


def _newest_first(trends: Sequence[Trend]) -> list[tuple[Trend, TrendChange]]:
    changes = [(trend, change) for trend in trends for change in trend.changes]
    return sorted(changes, key=lambda pair: pair[0].points[pair[1].at].manifest.committed, reverse=True)


def _what_changed(change: TrendChange) -> str:
    before, after = (format_quantity(value, change.metric.unit) for value in (change.before, change.after))
    figures = f"from {before} to {after}" + (f" ({size_of(change)})" if change.before else "")
    return f"{change.metric.label} got {'worse' if change.is_worse else 'better'}, {figures}"


def _sentence(trend: Trend, change: TrendChange) -> str:
    subject = capital(_what_changed(change))
    at, previous, earliest, latest = (
        _named(trend.points[place]) for place in (change.at, change.previous, change.earliest, change.latest)
    )
    suspects = len(_suspects(trend, change))
    span = f"the {suspects:,} commits from {earliest} to {latest}"
    if change.gradual:
        return f"{subject}, gradually over {span}. No one commit stands out."
    text = f"{subject}, at {at}. The last commit measured before it is {previous}."
    return f"{text} The cause may be any of {span}." if suspects > 1 else text


def _named(run: TrendPoint) -> str:
    """A date alone would not tell one day's runs apart."""
    return run.name if run.manifest.commit else run.source


def _suspects(trend: Trend, change: TrendChange) -> list[TrendPoint]:
    return list({run.code: run for run in trend.points[change.earliest : change.latest + 1]}.values())


def _entry(trend: Trend, change: TrendChange) -> dict[str, object]:
    at, previous = trend.points[change.at], trend.points[change.previous]
    return {
        "workload": trend.name,
        "contender": change.contender,
        "metric": change.metric.key,
        "unit": change.metric.unit,
        "before": change.before,
        "after": change.after,
        "ratio": change.ratio,
        "outcome": "worse" if change.is_worse else "better",
        "commit": at.manifest.commit,
        "run": at.source,
        "previous_commit": previous.manifest.commit,
        "previous_run": previous.source,
        "possible_commits": [run.manifest.commit for run in _suspects(trend, change)],
        "gradual": change.gradual,
        "text": _sentence(trend, change),
    }
