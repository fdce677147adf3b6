"""Where should the threshold be?"""

from collections.abc import Callable
from dataclasses import dataclass

import plotly.graph_objects as go

from fanbench.advisor.advice import Advice, Tried
from fanbench.advisor.brief import judged, name_of, verdict_words
from fanbench.advisor.forecast import LEAST_TIMED_MS, THRESHOLD, Forecast
from fanbench.advisor.phrases import dollars
from fanbench_dashboards.charts.axes import log_axis
from fanbench_dashboards.charts.chart import Chart, Rows, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import legend_entry, line
from fanbench_dashboards.charts.limits import limit_lines
from fanbench_dashboards.charts.strategies import MARKERS, markers, series_name, series_of, short
from fanbench_dashboards.theme import EVENT, INK
from fanbench_dashboards.wording import figure


@dataclass(frozen=True)
class _Quantity:
    axis: str
    words: Callable[[float], str]
    modelled: Callable[[Forecast], float | None]
    measured: Callable[[Tried], float | None] = lambda _: None


def cost_curve(advice: Advice) -> Chart | None:
    """The first release had no prices, and compared CPU alone."""
    if not advice.model.curve:
        return None
    if costs := advice.model.costs:
        title = "Cost"
        quantity = _Quantity("Dollars a month", dollars, lambda each: costs[each.choice.label], lambda each: each.cost)
    else:
        title = "CPU per operation"
        quantity = _Quantity("Time (ms)", _time, lambda each: each.cpu_ms, lambda each: each.cpu_ms)
    stars = _measured(advice, quantity)
    reading = (
        f"Lower is better. A flat line is another strategy, and the shading is where hybrid does best. {MARKERS}"
        f"{' Black stars are measured.' * bool(stars)}"
    )
    return Chart(
        f"{title} by threshold (modelled)", reading, _by_threshold(advice, quantity, stars, []), _rows(advice, quantity)
    )


def freshness_curve(advice: Advice) -> Chart | None:
    curve = advice.model.curve
    if not any(each.slowest_post_ms for each in curve):
        return None
    limits = [(each.name, each.limit) for each in curve[0].demands if each.name.startswith("freshness") and each.limit]
    quantity = _Quantity("Time (ms)", _time, lambda each: each.slowest_post_ms)
    drawing = _by_threshold(advice, quantity, [], limits)
    reading = (
        "The post of the largest author that is pushed. There is no marker where it takes under "
        f"{LEAST_TIMED_MS} ms, or where the backlog would never clear."
    )
    return Chart("Slowest post by threshold (modelled)", reading, drawing, _rows(advice, quantity))


def _rows(advice: Advice, quantity: _Quantity) -> Rows:
    forecasts = {each.choice.label: each for each in [*advice.model.curve, *advice.model.leaders]}.values()
    rows = [
        [series_name(each.choice), each.choice.settings.get(THRESHOLD), quantity.modelled(each), each.verdict]
        for each in forecasts
    ]
    return [["strategy", "threshold (followers)", f"{quantity.axis}, modelled", "limits"], *rows]


def _time(value_ms: float) -> str:
    return figure(value_ms, "ms")


def _by_threshold(advice: Advice, quantity: _Quantity, more: list[Spec], limits: list[tuple[str, float]]) -> go.Figure:
    model, series = advice.model, series_of(advice)
    thresholds = sorted({each.choice.settings[THRESHOLD] for each in model.curve})
    curves: dict[str, list[tuple[int, Forecast]]] = {}
    for each in model.curve:
        curves.setdefault(series_name(each.choice), []).append((each.choice.settings[THRESHOLD], each))
    for each in model.leaders:
        if THRESHOLD not in each.choice.settings:
            curves[series_name(each.choice)] = [(thresholds[0], each), (thresholds[-1], each)]
    traces, values = [], [limit_ms for _, limit_ms in limits] + [value for trace in more for value in trace["y"]]
    for name, points in curves.items():
        ys = [quantity.modelled(each) or None for _, each in points]
        if any(ys):
            marker = markers(series[name].style, [judged(each)[0] for _, each in points])
            details = {"marker": marker, "hovertext": [_hover(each, quantity) for _, each in points]}
            traces += [legend_entry(series[name]), line(series[name], [x for x, _ in points], ys) | details]
            values += filter(None, ys)
    shapes = limit_lines(limits)
    if model.threshold_range:
        low, high = model.threshold_range
        band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": low / 1.15, "x1": high * 1.15}
        shapes.append(band | {"fillcolor": EVENT, "line": {"width": 0}, "layer": "below"})
    across = log_axis("Celebrity threshold (followers), log scale", thresholds, 6)
    across["ticktext"] = list(map(short, across["tickvals"]))
    up = log_axis(f"{quantity.axis}, log scale", values, 9)
    return figure_of(traces + more, 320 + 12 * len(curves), xaxis=across, yaxis=up, shapes=shapes, showlegend=True)


def _hover(each: Forecast, quantity: _Quantity) -> str:
    value = f"modelled: {quantity.words(quantity.modelled(each) or 0)}"
    return "<br>".join(map(wrapped, [name_of(each.choice), value, verdict_words(*judged(each))]))


def _measured(advice: Advice, quantity: _Quantity) -> list[Spec]:
    tried = advice.trials.tried if advice.trials and not advice.trials.stand_in else []
    hybrids = [each for each in tried if THRESHOLD in each.choice.settings]
    points = [(each.choice, value) for each in hybrids if (value := quantity.measured(each))]
    stars = {
        "type": "scatter",
        "mode": "markers",
        "name": "measured",
        "x": [choice.settings[THRESHOLD] for choice, _ in points],
        "y": [value for _, value in points],
        "marker": {"symbol": "star", "size": 11, "color": INK},
        "hoverinfo": "text",
        "hovertext": [wrapped(f"{name_of(choice)}, measured: {quantity.words(value)}") for choice, value in points],
    }
    return [stars] if points else []
