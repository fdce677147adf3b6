"""Repeats as one line inside a band, so that their spread stays in sight."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fanbench.analysis.comparison import Estimate, Rank
from fanbench.core.summary import Metric
from fanbench.core.units import format_range
from fanbench_dashboards.charts.chart import Spec, plain, wrapped
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import translucent
from fanbench_dashboards.wording import figure

_MARKERS_PER_LINE = 6


@dataclass(frozen=True)
class Point:
    x: float
    median: float
    low: float
    high: float


def across_repeats(repeats: Iterable[Iterable[tuple[float, float | None]]]) -> list[Point]:
    values: dict[float, list[float]] = {}
    for curve in repeats:
        for x, y in curve:
            if y is not None:
                values.setdefault(x, []).append(y)
    return [Point(x, statistics.median(ys), min(ys), max(ys)) for x, ys in sorted(values.items())]


def extremes(curves: Iterable[Sequence[Point]]) -> list[float]:
    return [value for points in curves for point in points for value in (point.low, point.high)]


def rows_of(
    contenders: Sequence[Contender], curves: Sequence[Sequence[Point]], x: Callable[[float], float] = float
) -> list[list[object]]:
    """Returns the contender, x, and the median, lowest and highest of the repeats."""
    return [
        [contender.label, x(point.x), point.median, point.low, point.high]
        for contender, points in zip(contenders, curves, strict=True)
        for point in points
    ]


def spread_headings(unit: str) -> list[str]:
    return [f"{what} ({unit})" for what in ("median", "lowest", "highest")]


def how_combined(contenders: Sequence[Contender]) -> str:
    if all(len(contender.shown) == 1 for contender in contenders):
        return "Each line is one trial."
    return "A line is the median of the repeats, and its band runs from the lowest to the highest."


def legend_entry(contender: Contender, note: str = "") -> Spec:
    name = wrapped(f"{contender.name}{note}")
    return line(contender, [None], [None]) | {"name": name, "showlegend": True, "hoverinfo": "skip"}


def line(contender: Contender, xs: Sequence[float | None], ys: Sequence[float | None]) -> Spec:
    style = contender.style
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": list(xs),
        "y": list(ys),
        "name": plain(contender.name),
        "legendgroup": plain(contender.label),
        "showlegend": False,
        "hoverinfo": "text",
        "line": {"color": style.colour, "dash": style.dash, "width": 1.7},
        "marker": {"color": style.colour, "symbol": style.symbol, "size": 8, "opacity": 1, "line": {"width": 0}},
    }


def interval_bars(contender: Contender, bars: Sequence[tuple[float, float, float]], width: float = 7) -> Spec:
    """Each bar is its x, its low end and its high end."""
    return {
        "type": "scatter",
        "mode": "lines",
        "x": [each for x, _, _ in bars for each in (x, x, None)],
        "y": [each for _, low, high in bars for each in (low, high, None)],
        "line": {"color": translucent(contender.style.colour, 0.28), "width": width},
        "legendgroup": plain(contender.label),
        "showlegend": False,
        "hoverinfo": "skip",
    }


def estimate_headings(metric: Metric) -> list[str]:
    return [
        f"{metric.label} ({metric.unit})" if metric.unit else metric.label,
        "interval low",
        "interval high",
        "doubt",
    ]


def estimate_cells(ranked: Rank) -> list[object]:
    found = ranked.estimate
    doubt = ranked.unranked_because or "only a lower bound" * ranked.lower_bound
    return [found.value, found.low, found.high, doubt] if found else [None, None, None, doubt]


def estimate_hover(lines: Sequence[str], found: Estimate, unit: str) -> str:
    """The lines that are not empty, then the interval if there is one."""
    if found.low is not None and found.high is not None:
        lines = [*lines, f"interval: {format_range(found.low, found.high, unit)}"]
    return "<br>".join(map(wrapped, filter(None, lines)))


def staggered(trace: Spec, index: int, count: int) -> Spec:
    """Offsets each contender's markers, so that a line hidden under another can still be followed."""
    points = len(trace["x"])
    every = max(count, points // _MARKERS_PER_LINE) if points > count else 1
    sizes = [8 if at % every == index * every // count else 0 for at in range(points)]
    return trace | {"marker": trace["marker"] | {"size": sizes}}


def banded_lines(
    contenders: Sequence[Contender], curves: Sequence[Sequence[Point]], unit: str, place: Callable[[float], str]
) -> list[Spec]:
    """All the bands come first, so that none tints another's line. `place` names an x in the hover."""
    bands, lines = [], []
    for index, (contender, points) in enumerate(zip(contenders, curves, strict=True)):
        if not points:
            continue
        if any(point.low < point.high for point in points):
            bands.append(_band(contender, points))
        trace = line(contender, [point.x for point in points], [point.median for point in points])
        hovers = [f"{wrapped(contender.name)}<br>{place(point.x)}: {_figures(point, unit)}" for point in points]
        lines.append(staggered(trace, index, len(contenders)) | {"hovertext": hovers})
    return bands + lines


def _band(contender: Contender, points: Sequence[Point]) -> Spec:
    return {
        "type": "scatter",
        "mode": "none",
        "x": [point.x for point in (*points, *reversed(points))],
        "y": [point.high for point in points] + [point.low for point in reversed(points)],
        "fill": "toself",
        "fillcolor": translucent(contender.style.colour, 0.14),
        "legendgroup": plain(contender.label),
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _figures(point: Point, unit: str) -> str:
    spread = f"<br>repeats: {format_range(point.low, point.high, unit)}" if point.low < point.high else ""
    return figure(point.median, unit) + spread
