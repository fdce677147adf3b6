"""Panels above each other on one time axis, with the events shaded through all of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fanbench.core.summary import Span, Timeline
from fanbench.core.units import format_duration
from fanbench_dashboards.charts.axes import axis, linear_axis, log_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import (
    Point,
    across_repeats,
    banded_lines,
    extremes,
    legend_entry,
    line,
    rows_of,
    staggered,
)
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import EVENT, MUTED
from fanbench_dashboards.wording import figure

Series = Callable[[Timeline], Sequence[float | None]]

_GAP = 0.05
_CAPTION_WIDTH = 24


class Panel(NamedTuple):
    traces: list[Spec]
    y_axis: Spec
    rows: list[list[object]]
    """The contender, the time, and the value with its lowest and highest."""
    height: int = 175


def stacked(
    title: str,
    sentences: Sequence[str],
    contenders: Sequence[Contender],
    panels: Sequence[Panel],
    events: Sequence[Span],
) -> Chart:
    trials = shown_trials(contenders)
    load_ends_s = max(trial.duration_s for trial in trials)
    end_s = max([load_ends_s, *(x or 0 for panel in panels for trace in panel.traces for x in trace["x"])])
    events = [event for event in events if event.at_s <= load_ends_s]
    labelled = len(events) == 1 and len(events[0].label) <= 2 * _CAPTION_WIDTH
    drains = end_s > 1.03 * load_ends_s

    traces = [legend_entry(contender) for contender in contenders]
    layout: Spec = {}
    top, total = 1.0, sum(panel.height for panel in panels)
    for at, panel in enumerate(panels):
        suffix, share = str(at + 1) if at else "", (1 + _GAP) * panel.height / total
        traces += [trace | {"yaxis": f"y{suffix}"} for trace in panel.traces]
        layout[f"yaxis{suffix}"] = panel.y_axis | {"domain": [max(0, top - share + _GAP), top]}
        top -= share
    drawing = figure_of(
        traces,
        110 + total,
        xaxis=axis("Time since the warm-up ended (s)", range=[0, end_s], anchor=f"y{suffix}", ticklabelstandoff=4),
        shapes=[*map(_shade, events), *([_rule(load_ends_s)] if drains else [])],
        annotations=[_caption(event, at + 1, labelled, end_s) for at, event in enumerate(events)],
        showlegend=True,
        **layout,
    )
    drawing.layout.legend.y = 1 + (34 if labelled else 20 if events else 8) / total
    reading = [
        *sentences,
        "The load ends at the vertical line. The drain, in which the backlog empties, follows." if drains else "",
        *(_described(event, at + 1, labelled) for at, event in enumerate(events)),
    ]
    names = [panel.y_axis["title"]["text"].replace(", log", "").replace("<br>", " ") for panel in panels]
    rows = [[name, *row] for name, panel in zip(names, panels, strict=True) for row in panel.rows]
    head = ["figure", "contender", "time (s)", "value", "lowest", "highest"]
    return Chart(title, " ".join(filter(None, reading)), drawing, [head, *rows], wide=True)


def over_time(contender: Contender, series: Series) -> list[Point]:
    return across_repeats(
        [(round((step + 0.5) * trial.timeline.step_s, 6), value) for step, value in enumerate(series(trial.timeline))]
        for trial in contender.shown
    )


def moment(at_s: float) -> str:
    return f"at {at_s:.4g} s"


def latency_panel(contenders: Sequence[Contender], name: str, series: Series, most_ticks: int = 7) -> Panel | None:
    curves = [over_time(contender, series) for contender in contenders]
    if not any(curves):
        return None
    y_axis = log_axis(f"{name} (ms, log)", extremes(curves), most_ticks)
    return Panel(banded_lines(contenders, curves, "ms", moment), y_axis, rows_of(contenders, curves))


def backlog_panel(contenders: Sequence[Contender], unit: str) -> Panel | None:
    """Repeats are sampled at different moments, so combining them would blunt the peaks."""
    traces = []
    rows: list[list[object]] = []
    for index, contender in enumerate(contenders):
        for trial in contender.shown:
            if samples := _corners(trial.timeline.backlog):
                trace = line(contender, [at_s for at_s, _ in samples], [size for _, size in samples])
                trace["line"]["width"] = 1.2
                who = f"{contender.name}, repeat {trial.repeat + 1}"
                trace["hovertext"] = [
                    f"{wrapped(who)}<br>{wrapped(f'{moment(at_s)}: {figure(size, unit)}')}" for at_s, size in samples
                ]
                traces.append(staggered(trace, index, len(contenders)))
                rows += [[who, at_s, size] for at_s, size in samples]
    if not traces:
        return None
    return Panel(traces, linear_axis(f"Backlog ({unit})", (size for trace in traces for size in trace["y"])), rows)


def _corners(samples: Sequence[tuple[float, int]]) -> list[tuple[float, int]]:
    """Leaves out the samples inside a flat stretch, which would only make the page larger."""
    sizes = [None, *(size for _, size in samples), None]
    return [sample for at, sample in enumerate(samples) if not sizes[at] == sizes[at + 1] == sizes[at + 2]]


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
    when = f"{event.at_s:.4g} s" + (
        f" for {format_duration(event.until_s - event.at_s)}" * (event.until_s > event.at_s)
    )
    return f"Shaded{'' if labelled else f' ({number})'}, at {when}: {event.label}."
