"""Which metrics changed, and did the change clear the noise?"""

import math
from collections.abc import Sequence

from fanbench.analysis.regression.wording import change, sentence
from fanbench.core.comparison import Check
from fanbench_dashboards.charts.axes import axis, linear_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.theme import AFTER, BEFORE, EVENT, MUTED, VERDICT_STYLES
from fanbench_dashboards.wording import figure

_MOST_ROWS, _ZOOM_STEPS = 9, 40
_TICKS = (0.01, 0.1, 0.25, 0.5, 0.67, 0.8, 0.9, 0.95, 1, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100)


def changes_chart(checks: Sequence[Check], noise: float) -> Chart | None:
    rows = [(check, math.log(check.ratio)) for check in checks if check.ratio][:_MOST_ROWS]
    if not rows:
        return None
    band = math.log1p(noise)
    reach = max(1.6 * band, 0.02, *(1.5 * abs(value) for _, value in rows))
    ends = [math.log(end) for check, _ in rows for end in (check.low, check.high) if end]
    # An interval from few repeats runs off the chart rather than squeeze the rest.
    reach = max([reach, *(min(1.1 * abs(end), 3 * reach) for end in ends)])
    traces: list[Spec] = []
    for row, (check, value) in enumerate(rows):
        colour, symbol = VERDICT_STYLES[check.verdict]
        common = {"type": "scatter", "showlegend": False}
        if check.low and check.high:
            bar = {"x": [math.log(check.low), math.log(check.high)], "y": [row, row], "hoverinfo": "skip"}
            traces.append(common | bar | {"mode": "lines", "line": {"color": colour, "width": 3}})
        point = {"x": [value], "y": [row], "hovertext": [wrapped(sentence(check))], "hoverinfo": "text"}
        traces.append(common | point | {"mode": "markers", "marker": {"color": colour, "symbol": symbol, "size": 11}})
    ticks: list[float] = []
    for tick in sorted(_TICKS, key=lambda tick: abs(math.log(tick))):
        if all(abs(math.log(tick / other)) > reach / 2.6 for other in ticks):
            ticks.append(tick)
    x_axis = axis(
        "Change from the base",
        range=[-reach, reach],
        tickvals=list(map(math.log, ticks)),
        ticktext=list(map(change, ticks)),
    )
    is_alone = len({check.contender for check, _ in rows}) == 1
    labels = [wrapped((f"{check.contender}: " * (not is_alone) + check.label)[:56], 18) for check, _ in rows]
    y_axis = axis("", tickvals=list(range(len(rows))), ticktext=labels, range=[len(rows) - 0.5, -0.5], showgrid=False)
    upright = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shapes = [
        upright | {"type": "rect", "x0": -band, "x1": band, "fillcolor": EVENT, "line": {"width": 0}},
        upright | {"type": "line", "x0": 0, "x1": 0, "line": {"color": MUTED, "width": 1}},
    ]
    reading = "A cross is a regression, a diamond is inconclusive, and a dot passes."
    if ends:
        reading += " The grey band is noise: a metric regressed only if its whole bar is beyond it, on the worse side."
    if wide := max((check.band or 0 for check, _ in rows), default=0):
        reading += f" Tail latency, freshness and timings that scatter have wider bands, of up to {100 * wide:.0f}%."
    reading += " The table has the other checks." * (len(checks) > len(rows))
    head = ["contender", "metric", "unit", "base", "new", "ratio", "ratio low", "ratio high", "verdict"]
    cells = [[c.contender, c.label, c.unit, c.base, c.new, c.ratio, c.low, c.high, c.verdict] for c, _ in rows]
    steps = [reach * step / _ZOOM_STEPS for step in range(-_ZOOM_STEPS, _ZOOM_STEPS + 1)]
    return Chart(
        "What changed",
        reading,
        figure_of(traces, 70 + 48 * len(rows), xaxis=x_axis, yaxis=y_axis | {"fixedrange": True}, shapes=shapes),
        [head, *cells],
        zoom_ticks={"xaxis": [(step, change(math.exp(min(step, 20)))) for step in steps]},
    )


def repeats_chart(check: Check, paired: bool) -> Chart | None:
    if not (check.base_repeats and check.new_repeats):
        return None
    sides = (("base", check.base_repeats, BEFORE), ("new", check.new_repeats, AFTER))
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if paired else "markers",
            "name": name,
            "x": list(range(1, len(values) + 1)),
            "y": values,
            "marker": {"color": style.colour, "symbol": style.symbol, "size": 8},
            "line": {"color": style.colour, "dash": style.dash, "width": 1.5},
            "hovertext": [wrapped(f"{name}: {figure(value, check.unit or check.label)}") for value in values],
            "hoverinfo": "text",
        }
        for name, values, style in sides
    ]
    x_axis = axis("Valid repeat", dtick=-(-max(len(values) for _, values, _ in sides) // 10))
    y_axis = linear_axis(check.unit or "Count", [*check.base_repeats, *check.new_repeats])
    reading = (
        "Both sides of a repeat ran together, so a change in both comes from the machine."
        if paired
        else "Each marker is one trial."
    )
    title = f"{check.contender}: {check.label}"
    rows = [[name, repeat, value] for name, values, _ in sides for repeat, value in enumerate(values, 1)]
    drawing = figure_of(traces, 250, xaxis=x_axis | {"fixedrange": True}, yaxis=y_axis, showlegend=True)
    return Chart(title, reading, drawing, [["side", "repeat", f"{check.label} ({check.unit or 'count'})"], *rows])
