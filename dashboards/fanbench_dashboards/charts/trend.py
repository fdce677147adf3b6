"""How has one metric moved from commit to commit?"""

from collections.abc import Sequence

from fanbench.analysis.comparison import CONFIDENCE, Estimate
from fanbench.analysis.trend_changes import TrendChange
from fanbench.analysis.trend_wording import size_of
from fanbench.analysis.trends import Trend
from fanbench.analysis.wording import capital
from fanbench.core.summary import Metric
from fanbench_dashboards.charts.axes import axis, metric_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, plain
from fanbench_dashboards.charts.curves import estimate_headings, estimate_hover, interval_bars, legend_entry, line
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import MUTED, translucent
from fanbench_dashboards.wording import figure

_MOST_TICKS = 6
_CROWDED = 40
# Contenders stand a little apart within a run's place, so that their intervals do not hide each other.
_DODGE = 0.3
# More labels than this would cover each other.
_MOST_LABELS = 4

Marks = dict[int, tuple[Estimate, str]]
"""By the run's place: the figure, and any doubt about it."""


def trend_chart(trend: Trend, contenders: Sequence[Contender], metric: Metric) -> Chart:
    marks: dict[str, Marks] = {}
    for at, run in enumerate(trend.points):
        for each in run.figures:
            if each.metric.key == metric.key and not each.is_hidden:
                marks.setdefault(each.contender, {})[at] = each.estimate, each.doubt
    everything = [mark for own in marks.values() for mark in own.values()]
    ends = [end for found, _ in everything for end in (found.low, found.high) if end is not None]
    y_axis, floor, cut = metric_axis(metric, [found.value for found, _ in everything], ends)
    drawn = [contender for contender in contenders if contender.label in marks]
    traces = list(map(legend_entry, drawn))
    for index, contender in enumerate(drawn):
        shift = _DODGE * (index - (len(drawn) - 1) / 2) / len(drawn)
        traces += _series(trend, contender, marks[contender.label], metric.unit or metric.label, shift, floor)
    runs = len(trend.points)
    ticks = list(range(runs))[:: -(-runs // _MOST_TICKS)]
    labels = [_short_name(trend, at) for at in ticks]
    x_axis = axis("Commit, oldest first", tickvals=ticks, ticktext=labels, range=[-0.5, runs - 0.5], tickangle=None)
    upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": MUTED, "width": 1, "dash": "dot"}}
    shapes = [upright | {"x0": at - 0.5, "x1": at - 0.5} for at, cause in enumerate(trend.breaks) if cause]
    has_breaks, styles = bool(shapes), {each.label: each.style for each in drawn}
    changes = [each for each in trend.changes if each.metric.key == metric.key]
    notes = [_label(trend, each, styles[each.contender].colour, row) for row, each in enumerate(changes[:_MOST_LABELS])]
    shapes += [mark for each in changes for mark in _change_marks(each, styles[each.contender].colour)]
    reading = {
        f"{capital(metric.better)} is better.": True,
        f"A bar is the {CONFIDENCE:.0%} interval of one run's repeats.": bool(ends),
        "A bar that meets the edge goes on beyond it.": cut,
        "A solid upright line is a change point.": bool(changes),
        "Shading covers the commits that it may come from.": any(each.earliest < each.latest for each in changes),
        "At a dotted line the trace, the store or the machine changes, so no commit is blamed for a step.": has_breaks,
        "An open marker cannot be taken at face value; the table says why.": any(doubt for _, doubt in everything),
    }
    drawing = figure_of(traces, 300, xaxis=x_axis, yaxis=y_axis, shapes=shapes, annotations=notes, showlegend=True)
    rows = [
        [label, trend.points[at].name, found.value, found.low, found.high, doubt]
        for label, own in marks.items()
        for at, (found, doubt) in own.items()
    ]
    return Chart(
        capital(metric.label),
        " ".join(text for text, holds in reading.items() if holds),
        drawing,
        [["contender", "commit", *estimate_headings(metric)], *rows],
        zoom_ticks={"xaxis": [(at, _short_name(trend, at)) for at in range(runs)]},
    )


def _short_name(trend: Trend, at: int) -> str:
    return plain(trend.points[at].name.replace(" with changes", "+")[:10])


def _change_marks(change: TrendChange, colour: str) -> list[Spec]:
    upright = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    x = change.at - 0.5
    marks = [upright | {"type": "line", "x0": x, "x1": x, "line": {"color": colour, "width": 1.5}}]
    if change.earliest < change.latest:
        span = {"x0": change.earliest - 0.5, "x1": change.latest + 0.5}
        marks.append(upright | span | {"type": "rect", "fillcolor": translucent(colour, 0.12), "line": {"width": 0}})
    return marks


def _label(trend: Trend, change: TrendChange, colour: str, row: int) -> Spec:
    return {
        "text": f"{plain(size_of(change))} {'around' if change.gradual else 'at'} {_short_name(trend, change.at)}",
        "showarrow": False,
        "x": change.at - 0.5,
        "xanchor": "right" if change.at > len(trend.points) / 2 else "left",
        "yref": "paper",
        "y": 0.04,
        "yanchor": "bottom",
        "yshift": 20 * row,
        "bgcolor": "white",
        "bordercolor": colour,
    }


def _series(trend: Trend, contender: Contender, marks: Marks, unit: str, shift: float, floor: float) -> list[Spec]:
    points: list[tuple[float | None, float | None, str, str]] = []
    bars = []
    joins = False
    for at, run in enumerate(trend.points):
        if at not in marks:
            joins = False
            continue
        found, doubt = marks[at]
        if points and (not joins or trend.breaks[at] or doubt):
            points.append((None, None, "", contender.style.symbol))
        joins = not doubt
        lines = [contender.label, f"{run.name}: {figure(found.value, unit)}", doubt]
        if found.low is not None and found.high is not None:
            bars.append((at + shift, max(found.low, floor), max(found.high, floor)))
        hover = estimate_hover(lines, found, unit)
        points.append((at + shift, max(found.value, floor), hover, contender.style.symbol + "-open" * bool(doubt)))
    xs, ys, hovers, symbols = map(list, zip(*points, strict=True))
    crowded = len(trend.points) > _CROWDED
    trace: Spec = line(contender, xs, ys) | {"hovertext": hovers}
    outline = {"width": 1.5, "color": contender.style.colour}
    trace["marker"] |= {"symbol": symbols, "size": 3 if crowded else 7, "line": outline}
    return [interval_bars(contender, bars, 2 if crowded else 6), trace]
