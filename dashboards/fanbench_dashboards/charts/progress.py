"""How does a figure that the checker worked out move during the trial?"""

from collections.abc import Sequence

import numpy as np

from fanbench.analysis.wording import capital
from fanbench.core.summary import Metric
from fanbench_dashboards.charts.axes import axis, linear_axis
from fanbench_dashboards.charts.chart import Chart, figure_of
from fanbench_dashboards.charts.curves import (
    across_repeats,
    banded_lines,
    extremes,
    how_combined,
    legend_entry,
    rows_of,
    spread_headings,
)
from fanbench_dashboards.contenders import Contender


def progress_chart(contenders: Sequence[Contender], metric: Metric) -> Chart | None:
    found = [[curve for trial in each.shown if (curve := trial.curves.get(metric.key))] for each in contenders]
    curves = [across_repeats(_on_shared_times(repeats)) for repeats in found]
    if not any(curves):
        return None
    traces = banded_lines(contenders, curves, metric.unit, lambda at_s: f"{at_s:g} s")
    traces += [legend_entry(contender) for contender, points in zip(contenders, curves, strict=True) if points]
    y_axis = linear_axis(f"{capital(metric.label)} ({metric.unit})", extremes(curves))
    drawing = figure_of(traces, 340, xaxis=axis("Time (s)"), yaxis=y_axis, showlegend=True)
    return Chart(
        f"{capital(metric.label)}, over time",
        f"{capital(metric.better)} is better. {how_combined(contenders)}",
        drawing,
        [["contender", "time (s)", *spread_headings(metric.unit)], *rows_of(contenders, curves)],
    )


def _on_shared_times(repeats: Sequence[Sequence[tuple[float, float]]]) -> list[list[tuple[float, float]]]:
    """Those of the longest. One that ended sooner keeps its last value."""
    times = [at_s for at_s, _ in max(repeats, key=lambda curve: curve[-1][0], default=[])]
    columns = [np.array(curve).T for curve in repeats]
    return [list(zip(times, np.interp(times, own, values).tolist(), strict=True)) for own, values in columns]
