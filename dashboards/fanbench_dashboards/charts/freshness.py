"""How long after a write can a reader see it?"""

from collections.abc import Sequence

from fanbench.analysis.limits import FRESHNESS
from fanbench.analysis.wording import without_underscores
from fanbench_dashboards.charts.axes import axis, log_axis
from fanbench_dashboards.charts.chart import Chart, Rows, Spec, figure_of, plain, wrapped
from fanbench_dashboards.charts.curves import (
    Point,
    across_repeats,
    banded_lines,
    how_combined,
    legend_entry,
    rows_of,
    spread_headings,
)
from fanbench_dashboards.charts.limits import limit_lines, limits_on
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.wording import figure


def freshness_chart(contenders: Sequence[Contender], kind: str) -> Chart | None:
    found = [[trial.freshness[kind] for trial in each.shown if kind in trial.freshness] for each in contenders]
    curves = [across_repeats(repeat.curve_ms for repeat in repeats) for repeats in found]
    if not any(curves):
        return None
    unseen = [max((each.never_seen / each.samples for each in repeats if each.samples), default=0) for repeats in found]
    traces = banded_lines(contenders, curves, "ms", lambda percent: f"p{percent:g}")
    for contender, points, share in zip(contenders, curves, unseen, strict=True):
        if points:
            traces.append(legend_entry(contender, ", lower bound" if share else ""))
        if share:
            traces.append(_lower_bounds(contender, [point for point in points if point.x > 100 * (1 - share)]))
    limits = limits_on(contenders, [FRESHNESS, f"{FRESHNESS}_{kind}"])
    # Every kind gets the same scale, so that the charts can be compared by eye.
    delays = [ms for trial in shown_trials(contenders) for each in trial.freshness.values() for _, ms in each.curve_ms]
    drawing = figure_of(
        traces,
        360,
        xaxis=axis("Percentile of samples (%)", range=[-1, 102], dtick=25),
        yaxis=log_axis("Delay until visible (ms, log scale)", [*delays, *(ms for _, ms in limits)]),
        shapes=limit_lines(limits),
        showlegend=True,
    )
    sentences = [
        "Lower is better: at 50, half of the probes had seen the write within that delay.",
        how_combined(contenders),
    ]
    if any(unseen):
        sentences.append("Triangles stand for writes that were never seen: the true delay is higher.")
    if any(name.startswith(f"{FRESHNESS}.") for name, _ in limits):
        sentences.append(f"A limit on {FRESHNESS} applies to each kind of write separately.")
    rows: Rows = [["contender", "percentile", *spread_headings("ms")], *rows_of(contenders, curves)]
    return Chart(f"Delay until visible: {without_underscores(kind)}", " ".join(sentences), drawing, rows)


def _lower_bounds(contender: Contender, points: Sequence[Point]) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [point.x for point in points],
        "y": [point.median for point in points],
        "marker": {"symbol": "triangle-up", "size": 11, "color": "white"}
        | {"line": {"color": contender.style.colour, "width": 1.5}},
        "legendgroup": plain(contender.label),
        "showlegend": False,
        "hoverinfo": "text",
        "hovertext": [
            f"{wrapped(contender.name)}<br>p{each.x:g}: {figure(each.median, 'ms', True)}" for each in points
        ],
    }
