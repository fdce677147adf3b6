"""What happened when? Latency, goodput and backlog on one time axis."""

from collections.abc import Sequence

from fanbench.core.summary import Span
from fanbench.core.units import format_range
from fanbench_dashboards.charts.axes import linear_axis
from fanbench_dashboards.charts.chart import Chart
from fanbench_dashboards.charts.curves import banded_lines, extremes, how_combined, rows_of
from fanbench_dashboards.charts.panels import Panel, backlog_panel, latency_panel, moment, over_time, stacked
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import INK


def timeline_chart(contenders: Sequence[Contender], events: Sequence[Span], backlog_unit: str) -> Chart | None:
    backlog = backlog_panel(contenders, backlog_unit)
    candidates = [
        latency_panel(contenders, "Latency p50", lambda timeline: timeline.p50_ms),
        latency_panel(contenders, "Latency p99", lambda timeline: timeline.p99_ms),
        _goodput(contenders),
        backlog,
    ]
    if not (panels := [panel for panel in candidates if panel is not None]):
        return None
    steps = [trial.timeline.step_s * 1000 for trial in shown_trials(contenders)]
    step = format_range(min(steps), max(steps), "ms")
    sentences = [
        f"Latency covers all operations, by when they were due, in steps of {step};",
        "where a step has under 100 requests, its p99 is its slowest.",
        "Goodput is the rate of ok replies; under the dotted line of offered load, requests were waiting or failing.",
        how_combined(contenders),
        "Backlog is work accepted and not yet done, with a line for each repeat." if backlog else "",
    ]
    title = "Latency, goodput and backlog" if backlog else "Latency and goodput"
    return stacked(title, sentences, contenders, panels, events)


def _goodput(contenders: Sequence[Contender]) -> Panel | None:
    curves = [over_time(contender, lambda timeline: timeline.goodput_per_s) for contender in contenders]
    if not any(curves):
        return None
    # The repeats' loads differ only by chance, so one is drawn. Joined runs may have had different loads.
    shown = shown_trials(contenders)
    fullest = max(shown, key=lambda trial: (sum(each.repeat == trial.repeat for each in shown), trial.duration_s))
    by_length = sorted((trial for trial in shown if trial.repeat == fullest.repeat), key=lambda trial: trial.duration_s)
    loads = list({trial.trace_sha256: trial.timeline for trial in by_length}.values())
    offered = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": "offered load",
            "legendgroup": "<offered>",
            "showlegend": at == 0,
            "x": [(step + 0.5) * load.step_s for step in range(len(load.offered_per_s))],
            "y": load.offered_per_s,
            "line": {"color": INK, "width": 1.2, "dash": "dot"},
            "hoverinfo": "skip",
        }
        for at, load in enumerate(loads)
    ]
    rates = [*extremes(curves), *(rate for load in loads for rate in load.offered_per_s)]
    traces = banded_lines(contenders, curves, "requests/s", moment) + offered
    return Panel(traces, linear_axis("Goodput (requests/s)", rates), rows_of(contenders, curves))
