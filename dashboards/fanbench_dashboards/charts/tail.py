"""How slow are the slowest requests?"""

import math
from collections.abc import Sequence

from fanbench.analysis.journeys import counted_as
from fanbench.analysis.limits import ALL_OPERATIONS
from fanbench.core.summary import Trial
from fanbench.core.units import format_range
from fanbench_dashboards.charts.axes import axis, log_axis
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
from fanbench_dashboards.charts.limits import limit_lines, limits_on
from fanbench_dashboards.contenders import Contender, shown_trials

_TICKS = (50, 90, 99, 99.9, 99.99, 99.999, 99.9999)
_ZOOM_TICKS = [100 - step / 10**decade for decade in range(-1, 5) for step in (9, 8, 7, 6, 5, 4, 3, 2, 1.5, 1)]


def tail_chart(contenders: Sequence[Contender], operation: str | None = None) -> Chart | None:
    """Of one operation, or of all together."""
    curves = [
        across_repeats([(_nines(percent), ms) for percent, ms in _tail(trial, operation)] for trial in each.shown)
        for each in contenders
    ]
    if not any(curves):
        return None
    what = counted_as(shown_trials(contenders), operation)
    limits = limits_on(contenders, [operation or ALL_OPERATIONS])
    furthest = max(1.0, *(points[-1].x for points in curves if points))
    traces = banded_lines(contenders, curves, "ms", lambda nines: f"p{_percent(nines):.6g}")
    traces += [legend_entry(each) for each, points in zip(contenders, curves, strict=True) if points]
    figure = figure_of(
        traces,
        360,
        xaxis=axis(
            f"Percentile of {what} (%)",
            tickvals=[_nines(percent) for percent in _TICKS],
            ticktext=[f"{percent:g}" for percent in _TICKS],
            range=[0.22, furthest + 0.1],
        ),
        yaxis=log_axis("Latency (ms, log scale)", [*extremes(curves), *(limit_ms for _, limit_ms in limits)]),
        shapes=limit_lines(limits),
        showlegend=True,
    )
    counts = [count for trial in shown_trials(contenders) if (count := _samples(trial, operation))] or [0]
    return Chart(
        f"Latency of {operation or 'all operations'}" + ", with think time" * (what == "journeys"),
        f"Lower is better: at 90, one {what[:-1]} in ten was slower than the line. {how_combined(contenders)} "
        f"A trial has {format_range(min(counts), max(counts), what)}, so the right end rests on very few.",
        figure,
        [["contender", "percentile", *spread_headings("ms")], *rows_of(contenders, curves, _percent)],
        zoom_ticks={"xaxis": [(_nines(percent), f"{percent:.8g}") for percent in _ZOOM_TICKS]},
    )


def _nines(percent: float) -> float:
    return -math.log10(1 - percent / 100)


def _percent(nines: float) -> float:
    return 100 - math.pow(10, 2 - nines)


def _tail(trial: Trial, operation: str | None) -> list[tuple[float, float]]:
    if operation is None:
        return trial.tail_ms
    return trial.operations[operation].tail_ms if operation in trial.operations else []


def _samples(trial: Trial, operation: str | None) -> int:
    found = trial if operation is None else trial.operations.get(operation)
    return found.requests.scheduled - found.skipped if found else 0
