"""Where should the threshold be, and who would win with other inputs?"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from fanbench.advisor.advice import Advice, MapCell, Modelled, Tried
from fanbench.advisor.forecast import THRESHOLD, Forecast
from fanbench.core.summary import Profile
from fanbench.core.units import format_number
from fanbench_dashboards.charts.axes import axis, log_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import interval_bars, legend_entry, line
from fanbench_dashboards.charts.limits import limit_lines
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import EVENT, GRID, INK, styles_of, translucent
from fanbench_dashboards.wording import figure

_SHORT = ((1e9, "B"), (1e6, "M"), (1e3, "k"), (0, ""))


def cpu_curve(advice: Advice) -> Chart | None:
    model = advice.model
    if not model.curve:
        return None
    tried = advice.trials.tried if advice.trials and not advice.trials.stand_in else []
    measured = [each for each in tried if each.cpu_ms and THRESHOLD in each.choice.settings]
    drawing = _by_threshold(model, lambda each: each.cpu_ms, _measured(measured, _series(model)), [])
    reading = (
        "Lower is better. A flat line is another strategy. Open markers miss a limit, and the shaded area is the "
        f"advised range.{' Black stars are measured, with their intervals.' * bool(measured)}"
    )
    return Chart("CPU per operation by threshold (modelled)", reading, drawing)


def freshness_curve(advice: Advice) -> Chart | None:
    model = advice.model
    if not any(each.slowest_post_ms for each in model.curve):
        return None
    limits = [(each.name, each.limit) for each in model.curve[0].demands if each.name.startswith("freshness")]
    drawing = _by_threshold(model, lambda each: each.slowest_post_ms, [], [each for each in limits if each[1]])
    reading = "The post of the largest author that is pushed. There is no marker where the backlog would never clear."
    return Chart("Slowest post by threshold (modelled)", reading, drawing)


def _series(model: Modelled) -> dict[str, Contender]:
    impls = [each.choice.impl for each in model.leaders]
    return {
        impl: Contender(impl, style, Profile(), [], [], "") for impl, style in zip(impls, styles_of(impls), strict=True)
    }


def _by_threshold(
    model: Modelled, value_ms: Callable[[Forecast], float | None], more: list[Spec], limits: list[tuple[str, float]]
) -> go.Figure:
    series, hybrid = _series(model), model.curve[0].choice.impl
    thresholds = [each.choice.settings[THRESHOLD] for each in model.curve]
    traces, values = [], [limit_ms for _, limit_ms in limits]
    for leader in model.leaders:
        impl = leader.choice.impl
        points = model.curve if impl == hybrid else [leader, leader]
        xs = thresholds if impl == hybrid else [thresholds[0], thresholds[-1]]
        ys = [value_ms(each) or None for each in points]
        if any(ys):
            contender, trace = series[impl], line(series[impl], xs, ys)
            symbols = [contender.style.symbol + "-open" * (not each.meets_limits) for each in points]
            trace["marker"] |= {"symbol": symbols, "line": {"width": 1.5, "color": contender.style.colour}}
            traces += [legend_entry(contender), trace | {"hovertext": [_hover(each, value_ms) for each in points]}]
            values += filter(None, ys)
    values += [value for trace in more if trace["mode"] == "markers" for value in trace["y"]]
    shapes = limit_lines(limits)
    if model.threshold_range:
        low, high = model.threshold_range
        band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": low / 1.15, "x1": high * 1.15}
        shapes.append(band | {"fillcolor": EVENT, "line": {"width": 0}, "layer": "below"})
    across = log_axis("Celebrity threshold (followers), log scale", thresholds, 6)
    across["ticktext"] = list(map(_short, across["tickvals"]))
    up = log_axis("Time (ms), log scale", values, 9)
    return figure_of(traces + more, 360, xaxis=across, yaxis=up, shapes=shapes, showlegend=True)


def _hover(each: Forecast, value_ms: Callable[[Forecast], float | None]) -> str:
    verdict = "meets the limits" if each.meets_limits else f"misses: {each.tightest.name}"
    return "<br>".join(map(wrapped, [each.choice.label, f"modelled: {figure(value_ms(each), 'ms')}", verdict]))


def _measured(tried: Sequence[Tried], series: Mapping[str, Contender]) -> list[Spec]:
    if not tried:
        return []
    xs = [each.choice.settings[THRESHOLD] for each in tried]
    bars = [(x, *each.cpu_interval_ms) for x, each in zip(xs, tried, strict=True) if each.cpu_interval_ms]
    stars = {
        "type": "scatter",
        "mode": "markers",
        "name": "measured",
        "x": xs,
        "y": [each.cpu_ms for each in tried],
        "marker": {"symbol": "star", "size": 11, "color": INK},
        "hoverinfo": "text",
        "hovertext": [wrapped(f"{each.choice.label}, measured: {figure(each.cpu_ms, 'ms')}") for each in tried],
    }
    return [interval_bars(series[tried[0].choice.impl], bars), stars]


def winners_map(model: Modelled) -> Chart | None:
    if not model.map:
        return None
    ratios = sorted({cell.reads_per_post for cell in model.map})
    sizes = sorted({cell.celebrity_followers for cell in model.map})
    series, shapes = _series(model), []
    traces: list[dict[str, Any]] = []
    by_winner: dict[str | None, list[MapCell]] = {}
    for cell in model.map:
        by_winner.setdefault(cell.winners[0].impl if cell.winners else None, []).append(cell)
    for impl, cells in by_winner.items():
        xs = [ratios.index(cell.reads_per_post) for cell in cells]
        ys = [sizes.index(cell.celebrity_followers) for cell in cells]
        style = series[impl].style if impl in series else None
        colour, symbol = (style.colour, style.symbol) if style else (INK, "line-ew")
        tile = {"type": "rect", "layer": "below", "line": {"width": 2, "color": "white"}}
        tile["fillcolor"] = translucent(colour, 0.2) if style else GRID
        shapes += [
            tile | {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5} for x, y in zip(xs, ys, strict=True)
        ]
        marker = {"color": colour, "symbol": symbol, "size": 10, "line": {"width": 1.5, "color": colour}}
        dots = {"type": "scatter", "mode": "markers", "hoverinfo": "text", "name": wrapped(impl or "no winner")}
        traces.append(dots | {"x": [None], "y": [None], "marker": marker})
        marker = marker | {"symbol": [symbol + "-open" * (len(cell.winners) > 1) for cell in cells]}
        traces.append(
            dots | {"x": xs, "y": ys, "marker": marker, "showlegend": False, "hovertext": list(map(_cell_hover, cells))}
        )
    here = {
        "x": [_place(model.reads_per_s / model.posts_per_s, ratios)],
        "y": [_place(model.celebrity_followers, sizes)],
        "marker": {"symbol": "circle-open", "size": 22, "color": INK, "line": {"width": 2}},
    }
    traces.append({"type": "scatter", "mode": "markers", "name": "your inputs", "hoverinfo": "skip"} | here)
    drawing = figure_of(
        traces,
        150 + 40 * len(sizes),
        xaxis=_steps("Reads for each post", ratios),
        yaxis=_steps("Followers of the top account", sizes),
        shapes=shapes,
        showlegend=True,
    )
    reading = (
        "The strategy that meets the limits on the least CPU, at your total rate and on your deployment. An open "
        "marker means that others are equivalent. Point at a marker for the threshold and for their names."
    )
    return Chart("Who wins (modelled)", reading, drawing, wide=True)


def _cell_hover(cell: MapCell) -> str:
    place = f"{format_number(cell.reads_per_post)} reads a post, {cell.celebrity_followers:,} followers"
    names = [each.label for each in cell.winners]
    lines = [f"{names[0]}: {figure(cell.cpu_ms, 'ms')}, modelled" if names else "nothing meets the limits, modelled"]
    return "<br>".join(map(wrapped, [place, *lines, *(f"equivalent: {name}" for name in names[1:])]))


def _place(value: float, steps: Sequence[float]) -> float:
    return float(np.interp(np.log(value), np.log(steps), range(len(steps))))


def _steps(title: str, steps: Sequence[float]) -> Spec:
    ticks = {"tickvals": list(range(len(steps))), "ticktext": list(map(_short, steps))}
    return axis(title, range=[-0.5, len(steps) - 0.5], showgrid=False, fixedrange=True, **ticks)


def _short(value: float) -> str:
    size, suffix = next(each for each in _SHORT if value >= each[0])
    return f"{format_number(value / (size or 1))}{suffix}"
