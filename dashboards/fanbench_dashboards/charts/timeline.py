"""What happened when? Latency, goodput and backlog on one time axis."""

from collections.abc import Callable, Sequence

from fanbench.core.summary import Span, Timeline
from fanbench.core.units import format_duration
from fanbench_dashboards.charts.axes import axis, linear_axis, log_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import (
    Point,
    across_repeats,
    banded_lines,
    extremes,
    how_combined,
    legend_entry,
    line,
    staggered,
)
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import EVENT, INK, MUTED
from fanbench_dashboards.wording import between, figure

Series = Callable[[Timeline], Sequence[float | None]]
Panel = tuple[list[Spec], Spec]
"""Traces and their y axis."""

_PANEL_HEIGHT = 175
_GAP = 0.035
_CAPTION_WIDTH = 24


def timeline_chart(contenders: Sequence[Contender], events: Sequence[Span], backlog_unit: str) -> Chart | None:
    backlog = _backlog(contenders, backlog_unit)
    candidates = [
        _latency(contenders, "p50", lambda timeline: timeline.p50_ms),
        _latency(contenders, "p99", lambda timeline: timeline.p99_ms),
        _goodput(contenders),
        backlog,
    ]
    panels = [panel for panel in candidates if panel is not None]
    if not panels:
        return None
    trials = shown_trials(contenders)
    load_ends_s = max(trial.duration_s for trial in trials)
    end_s = max([load_ends_s, *(at_s for trial in trials for at_s, _ in trial.timeline.backlog)])
    events = [event for event in events if event.at_s <= load_ends_s]
    labelled = len(events) == 1 and len(events[0].label) <= 2 * _CAPTION_WIDTH
    drains = end_s > 1.03 * load_ends_s

    traces = [legend_entry(contender) for contender in contenders]
    layout: Spec = {}
    share = (1 + _GAP) / len(panels)
    for at, (drawn, y_axis) in enumerate(panels):
        suffix = str(at + 1) if at else ""
        traces += [trace | {"yaxis": f"y{suffix}"} for trace in drawn]
        top = 1 - at * share
        layout[f"yaxis{suffix}"] = y_axis | {"domain": [max(0, top - share + _GAP), top]}
    height = 110 + _PANEL_HEIGHT * len(panels)
    drawing = figure_of(
        traces,
        height,
        xaxis=axis("Time since the warm-up ended (s)", range=[0, end_s], anchor=f"y{suffix}", ticklabelstandoff=4),
        shapes=[*map(_shade, events), *([_rule(load_ends_s)] if drains else [])],
        annotations=[_caption(event, at + 1, labelled, end_s) for at, event in enumerate(events)],
        showlegend=True,
        **layout,
    )
    drawing.layout.legend.y = 1 + (44 if events else 12) / height

    steps = [trial.timeline.step_s * 1000 for trial in trials]
    sentences = [
        f"Latency covers all operations, by when they were due, in steps of {between(min(steps), max(steps), 'ms')}; "
        "where a step has under 100 requests, its p99 is its slowest.",
        "Goodput is the rate of ok replies; under the dotted line of offered load, requests were waiting or failing.",
        how_combined(contenders),
        "Backlog is work accepted and not yet done, with a line for each repeat." if backlog else "",
        "The load ends at the vertical line. The drain, in which the backlog empties, follows." if drains else "",
        *(_described(event, at + 1, labelled) for at, event in enumerate(events)),
    ]
    title = "Latency, goodput and backlog" if backlog else "Latency and goodput"
    return Chart(title, " ".join(filter(None, sentences)), drawing, wide=True)


def _curve(contender: Contender, series: Series) -> list[Point]:
    return across_repeats(
        [(round((step + 0.5) * trial.timeline.step_s, 6), value) for step, value in enumerate(series(trial.timeline))]
        for trial in contender.shown
    )


def _moment(at_s: float) -> str:
    return f"at {at_s:g} s"


def _latency(contenders: Sequence[Contender], percentile: str, series: Series) -> Panel | None:
    curves = [_curve(contender, series) for contender in contenders]
    if not any(curves):
        return None
    y_axis = log_axis(f"Latency {percentile} (ms, log)", extremes(curves))
    return banded_lines(contenders, curves, "ms", _moment), y_axis


def _goodput(contenders: Sequence[Contender]) -> Panel | None:
    curves = [_curve(contender, lambda timeline: timeline.goodput_per_s) for contender in contenders]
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
    traces = banded_lines(contenders, curves, "requests/s", _moment) + offered
    return traces, linear_axis("Goodput (requests/s)", rates)


def _backlog(contenders: Sequence[Contender], unit: str) -> Panel | None:
    """Repeats are sampled at different moments, so combining them would blunt the peaks."""
    traces = []
    for index, contender in enumerate(contenders):
        for trial in contender.shown:
            if samples := trial.timeline.backlog:
                trace = line(contender, [at_s for at_s, _ in samples], [size for _, size in samples])
                trace["line"]["width"] = 1.2
                who = f"{wrapped(contender.name)}, repeat {trial.repeat + 1}"
                trace["hovertext"] = [f"{who}<br>{_moment(at_s)}: {figure(size, '')}" for at_s, size in samples]
                traces.append(staggered(trace, index, len(contenders)))
    if not traces:
        return None
    return traces, linear_axis(f"Backlog ({unit})", (size for trace in traces for size in trace["y"]))


def _shade(event: Span) -> Spec:
    if event.until_s <= event.at_s:
        return _rule(event.at_s) | {"line": {"color": EVENT, "width": 6}}
    area = {"type": "rect", "layer": "below", "x1": event.until_s, "fillcolor": EVENT, "line": {"width": 0}}
    return _rule(event.at_s) | area


def _rule(at_s: float) -> Spec:
    where = {"x0": at_s, "x1": at_s, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "line", "line": {"color": MUTED, "width": 1}} | where


def _caption(event: Span, number: int, labelled: bool, end_s: float) -> Spec:
    """Several labels would collide, and a long one would not fit, so those are numbered."""
    middle_s = (event.at_s + min(event.until_s, end_s)) / 2
    side = "left" if middle_s < end_s / 4 else "right" if middle_s > 3 * end_s / 4 else "center"
    return {
        "text": wrapped(event.label, _CAPTION_WIDTH) if labelled else f"({number})",
        "x": middle_s,
        "xanchor": side if labelled else "center",
        "y": 1,
        "yref": "paper",
        "yanchor": "bottom",
        "showarrow": False,
        "font": {"size": 11, "color": MUTED},
    }


def _described(event: Span, number: int, labelled: bool) -> str:
    when = f"{event.at_s:g} s" + (f" for {format_duration(event.until_s - event.at_s)}" * (event.until_s > event.at_s))
    return f"Shaded{'' if labelled else f' ({number})'}, at {when}: {event.label}."
