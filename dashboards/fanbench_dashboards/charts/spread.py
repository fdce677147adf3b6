"""How does one post reach its author's followers, and what does that do to everyone's reads?"""

import statistics
from collections.abc import Sequence

from fanbench.analysis.wording import capital, without_underscores
from fanbench.core.summary import Span, Spread, Summary, Trial
from fanbench_dashboards.charts.axes import axis
from fanbench_dashboards.charts.chart import Chart, Spec, wrapped
from fanbench_dashboards.charts.curves import line, staggered
from fanbench_dashboards.charts.panels import Panel, backlog_panel, latency_panel, stacked
from fanbench_dashboards.contenders import Contender, distinct, shown_trials
from fanbench_dashboards.wording import figure

_SAME_MOMENT_S = 0.002
_TALL, _SHORT = 150, 95


def spread_kinds(contenders: Sequence[Contender], events: Sequence[Span]) -> list[str]:
    """Only the writes of an event come at the same time in every repeat."""
    return distinct(each.kind for trial in shown_trials(contenders) for e in events for each in _at(trial, e.at_s))


def spread_chart(contenders: Sequence[Contender], summary: Summary, kind: str) -> Chart:
    trials = shown_trials(contenders)
    operation = next((trial.timeline.operation for trial in trials if trial.timeline.operation), "")
    named = [each.label for each in summary.metrics if each.key == f"{operation}.p99"]
    latency = capital(next(iter(named), f"{without_underscores(operation)} p99"))
    others = [
        backlog_panel(contenders, summary.backlog_unit),
        latency_panel(contenders, latency, lambda timeline: timeline.operation_p99_ms, 4),
    ]
    panels = [_reach(contenders, sorted({event.at_s for event in summary.events}), kind)]
    panels += [_short(panel) for panel in others if panel]
    probes = max(each.probes for trial in trials for each in trial.spreads if each.kind == kind)
    sentences = [
        f"The share is that of {probes} evenly spaced followers who poll for each post, as the median of the trials.",
        "The backlog is the deliveries still to be made.",
    ]
    title = f"How a {without_underscores(kind)}'s post spreads"
    return stacked(title, sentences, contenders, panels, summary.events)


def _short(panel: Panel) -> Panel:
    title = panel.y_axis["title"]
    y_axis = panel.y_axis | {"title": title | {"text": title["text"].replace(" (", "<br>(")}}
    return panel._replace(y_axis=y_axis, height=_SHORT)


def _at(trial: Trial, at_s: float) -> list[Spread]:
    return [each for each in trial.spreads if abs(each.at_s - at_s) < _SAME_MOMENT_S]


def reached(trials: Sequence[Trial], at_s: float, kind: str) -> list[tuple[float, float]]:
    """Returns pairs of milliseconds since the post and the percentage that has it. Posts at one time are pooled."""
    repeats = [posts for trial in trials if (posts := [each for each in _at(trial, at_s) if each.kind == kind])]
    if not repeats:
        return []
    probes = max(sum(each.probes for each in posts) for posts in repeats)
    seen = [sorted(ms for each in posts for ms in each.seen_ms) for posts in repeats]
    curve = [(0.0, 0.0)]
    for rank in range(probes):
        # A probe that never saw the post is later than any that did.
        delay_ms = statistics.median(own[rank] if rank < len(own) else float("inf") for own in seen)
        if delay_ms < float("inf"):
            curve.append((delay_ms, 100 * (rank + 1) / probes))
    return curve


def _reach(contenders: Sequence[Contender], times_s: Sequence[float], kind: str) -> Panel:
    traces: list[Spec] = []
    rows: list[list[object]] = []
    for index, contender in enumerate(contenders):
        for at_s in times_s:
            if curve := reached(contender.shown, at_s, kind):
                xs = [round(at_s + ms / 1000, 4) for ms, _ in curve]
                trace = line(contender, xs, [share for _, share in curve])
                trace["line"]["width"] = 2.2
                trace["hovertext"] = [
                    f"{wrapped(contender.name)}<br>{share:.0f}% after {figure(ms, 'ms')}" for ms, share in curve
                ]
                traces.append(staggered(trace, index, len(contenders)))
                rows += [[contender.label, x, share] for x, (_, share) in zip(xs, curve, strict=True)]
    y_axis = axis("Followers reached (%)", range=[-4, 106], dtick=25, fixedrange=True)
    return Panel(traces, y_axis, rows, _TALL)
