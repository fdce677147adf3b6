"""Cuts a run with a sweep into the parts that can be compared."""

from msgspec.structs import replace

from fanbench.analysis.comparison import Rank
from fanbench.analysis.names import place_of
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.traces import identifying_traces
from fanbench.core.summary import Metric, Summary, SweepPoint, Trial


def series_of(summary: Summary) -> list[str]:
    points = summary.sweep.points if summary.sweep else []
    return list(dict.fromkeys(series for point in points for series in point.series.values()))


def at_point(summary: Summary, point: SweepPoint) -> Summary:
    """Returns the run as if it had been made at this point alone."""

    def renamed(trials: list[Trial]) -> list[Trial]:
        return [
            replace(each, contender=point.series[each.contender]) for each in trials if each.contender in point.series
        ]

    stopping = summary.stopping
    if stopping is not None:
        labels = [point.series[label] for label in stopping.out_of_budget if label in point.series]
        stopping = replace(stopping, out_of_budget=labels)
    return replace(
        summary,
        sweep=None,
        stopping=stopping,
        pairs=[],
        contenders={point.series[label]: each for label, each in summary.contenders.items() if label in point.series},
        trials=renamed(summary.trials),
        discarded=renamed(summary.discarded),
    )


def is_one_ranking(summary: Summary) -> bool:
    """Says whether all contenders are ranked together. Points compete only on one curve and one trace."""
    return summary.sweep is None or (len(series_of(summary)) == 1 and len(identifying_traces(summary)) <= 1)


def sweeps_a_condition(summary: Summary) -> bool:
    """Says whether a rate or the network's delay changes. Otherwise every point is a design that could be chosen."""
    delays = {trial.network and trial.network.rtt_ms for trial in summary.trials}
    is_swept = len(identifying_traces(summary)) > 1 or len(delays) > 1
    return summary.sweep is not None and (is_swept or summary.sweep.key == "rtt")


def is_a_choice(summary: Summary) -> bool:
    """Says whether it sweeps a setting of one design."""
    return summary.sweep is not None and len(series_of(summary)) == 1 and not sweeps_a_condition(summary)


def measured_points(summary: Summary) -> list[SweepPoint]:
    """Returns those that have a trial, in the order of the axis."""
    measured, points = {trial.contender for trial in summary.trials}, summary.sweep.points if summary.sweep else []
    return sorted((each for each in points if measured & each.series.keys()), key=lambda each: each.x or 0)


def rankings(summary: Summary) -> dict[str, Summary]:
    """Returns each group within which contenders are ranked, by its place in the sweep."""
    if summary.sweep is None or is_one_ranking(summary):
        return {"": summary}
    parts = {place_of(summary.sweep, point.label): at_point(summary, point) for point in summary.sweep.points}
    return {place: part for place, part in parts.items() if part.trials}


def curves(summary: Summary, metric: Metric) -> dict[str, list[tuple[SweepPoint, Rank]]]:
    """Returns the measured points of each series, each ranked among the other series at that point."""
    found: dict[str, list[tuple[SweepPoint, Rank]]] = {series: [] for series in series_of(summary)}
    for point in summary.sweep.points if summary.sweep else []:
        for ranked in ranks_of(at_point(summary, point), metric):
            if ranked.estimate is not None:
                found[ranked.contender].append((point, ranked))
    return {series: points for series, points in found.items() if points}
