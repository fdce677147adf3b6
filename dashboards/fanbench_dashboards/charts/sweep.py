"""How does one metric move as the swept value does?"""

import math
from collections.abc import Mapping, Sequence

from fanbench.analysis.comparison import CONFIDENCE, NO_DOUBT, NOT_COMPARABLE, Rank
from fanbench.analysis.names import swept
from fanbench.analysis.sweeps import curves
from fanbench.analysis.wording import capital
from fanbench.core.summary import Metric, Summary, Sweep, SweepPoint
from fanbench_dashboards.charts.axes import axis, limits_in_reach, metric_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import (
    estimate_cells,
    estimate_headings,
    estimate_hover,
    interval_bars,
    legend_entry,
    line,
)
from fanbench_dashboards.charts.limits import limit_lines, limits_of
from fanbench_dashboards.contenders import Contender, contenders_of
from fanbench_dashboards.terms import explained
from fanbench_dashboards.theme import BAD, EVENT, MUTED
from fanbench_dashboards.wording import MISSES_A_LIMIT, figure, hover_figure

_LOG_FROM_RATIO = 10
_MOST_TICKS = 8
# Curves are set this share of the axis apart, so that their intervals do not hide each other.
_DODGE = 0.012
_NO_DOUBT = (*NO_DOUBT, NOT_COMPARABLE)


def sweep_chart(
    summary: Summary, series: Mapping[str, Contender], metric: Metric, advised: Sequence[str] = ()
) -> Chart | None:
    """`advised` has the labels of the points that the conclusion recommends."""
    found = curves(summary, metric)
    estimates = [ranked.estimate for points in found.values() for _, ranked in points if ranked.estimate]
    if summary.sweep is None or not estimates:
        return None
    places, logarithmic = _places(summary.sweep)
    width = max(places.values()) - min(places.values()) or 1
    ends = [end for each in estimates for end in (each.low, each.high) if end is not None]
    values, contenders = [each.value for each in estimates], contenders_of(summary)
    limits = limits_of(contenders, metric)
    drawn_limits = limits_in_reach(limits, values)
    y_axis, floor, cut = metric_axis(metric, [*values, *(limit_ms for _, limit_ms in drawn_limits)], ends)
    missing = {each.label for each in contenders if each.missed}
    missed = {(own.series[label], own.label) for own in summary.sweep.points for label in missing & own.series.keys()}
    crosses: list[tuple[float, float]] = []
    traces = [legend_entry(series[name]) for name in found]
    for index, (name, points) in enumerate(found.items()):
        shift = (index - (len(found) - 1) / 2) * _DODGE * width
        traces += _curve(series[name], points, [places[point.label] + shift for point, _ in points], metric, floor)
        crosses += [
            (places[point.label] + shift, max(ranked.estimate.value, floor))
            for point, ranked in points
            if ranked.estimate and (name, point.label) in missed
        ]
    traces += [_missed_limits(crosses)] if crosses else []
    labels = list(places)[:: -(-len(places) // _MOST_TICKS)]
    x_axis = axis(
        capital(swept(summary.sweep)) + ", log scale" * logarithmic,
        tickvals=[places[label] for label in labels],
        ticktext=[wrapped(label, 14) for label in labels],
        range=[min(places.values()) - 0.12 * width, max(places.values()) + 0.12 * width],
    )
    reading = [f"{capital(metric.better)} is better."]
    if ends:
        reading.append(f"A marker is the mean of the trials, and its bar the {CONFIDENCE:.0%} confidence interval.")
    else:
        reading.append("Each point has one trial, so there is no interval.")
    if cut:
        reading.append("A bar that meets the edge goes on beyond it.")
    if any(each.unranked_because not in _NO_DOUBT for points in found.values() for _, each in points):
        reading.append("An open marker cannot be taken at face value; the table says why.")
    reading += [f"Its limit is {figure(limit[1], 'ms')}." for limit in limits if limit not in drawn_limits]
    shapes = limit_lines(drawn_limits) + _advised([places[label] for label in advised], width) * (
        summary.sweep.points[0].x is not None
    )
    drawing = figure_of(traces, 300, xaxis=x_axis | {"tickangle": None}, yaxis=y_axis, shapes=shapes, showlegend=True)
    rows = [
        [name, _value(point), *estimate_cells(each), (name, point.label) in missed]
        for name, own in found.items()
        for point, each in own
    ]
    return Chart(
        capital(metric.label),
        " ".join([*reading, explained([metric])]).strip(),
        drawing,
        [["contender", summary.sweep.key, *estimate_headings(metric), MISSES_A_LIMIT], *rows],
        zoom_ticks={"xaxis": sorted((place, wrapped(label, 14)) for label, place in places.items())},
    )


def _value(point: SweepPoint) -> float | str:
    return point.label if point.x is None else point.x


def _missed_limits(places: Sequence[tuple[float, float]]) -> Spec:
    marker = {"symbol": "circle-x-open", "size": 19, "color": BAD, "line": {"width": 1.5}}
    xs, ys = map(list, zip(*places, strict=True))
    return {
        "type": "scatter",
        "mode": "markers",
        "name": MISSES_A_LIMIT,
        "x": xs,
        "y": ys,
        "marker": marker,
        "hoverinfo": "skip",
    }


def _advised(places: Sequence[float], width: float) -> list[Spec]:
    if not places:
        return []
    label = {"text": "advised", "textposition": "bottom center", "padding": 14, "font": {"size": 11, "color": MUTED}}
    area = {
        "type": "rect",
        "layer": "below",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": EVENT,
        "line": {"width": 0},
    }
    return [area | {"x0": min(places) - 0.06 * width, "x1": max(places) + 0.06 * width, "label": label}]


def _places(sweep: Sweep) -> tuple[dict[str, float], bool]:
    """Where each point lies along the axis, and whether that is by its logarithm."""
    xs = [point.x for point in sweep.points if point.x is not None]
    if len(xs) < len(sweep.points):
        return {point.label: at for at, point in enumerate(sweep.points)}, False
    logarithmic = min(xs) > 0 and max(xs) >= _LOG_FROM_RATIO * min(xs)
    return {
        point.label: math.log(x) if logarithmic else x for point, x in zip(sweep.points, xs, strict=True)
    }, logarithmic


def _curve(
    series: Contender, points: Sequence[tuple[SweepPoint, Rank]], xs: Sequence[float], metric: Metric, floor: float
) -> list[Spec]:
    values, hovers, symbols = [], [], []
    bars = []
    for x, (point, ranked) in zip(xs, points, strict=True):
        found = ranked.estimate
        assert found is not None
        doubt = "" if ranked.unranked_because in _NO_DOUBT else ranked.unranked_because
        lines = [series.label, f"{point.label}: {hover_figure(found.value, metric, ranked.lower_bound)}", doubt]
        if found.low is not None and found.high is not None:
            bars.append((x, max(found.low, floor), max(found.high, floor)))
        values.append(max(found.value, floor))
        hovers.append(estimate_hover(lines, found, metric.unit))
        symbols.append(series.style.symbol + "-open" * bool(doubt))
    trace: Spec = line(series, xs, values) | {"hovertext": hovers}
    trace["marker"] |= {"symbol": symbols, "line": {"width": 1.5, "color": series.style.colour}}
    # A line between two names would suggest that there is something in between.
    trace["mode"] = "markers" if points[0][0].x is None else "lines+markers"
    return [interval_bars(series, bars), trace]
