"""Who is ahead on one metric, and by more than the repeats scatter?"""

from collections.abc import Sequence

from fanbench.analysis.comparison import CONFIDENCE, Estimate, estimates_of
from fanbench.analysis.wording import capital
from fanbench.core.summary import Metric, Summary
from fanbench_dashboards.charts.axes import (
    contender_rows,
    limits_in_reach,
    margin_for,
    metric_axis,
    row_figure,
    rows_height,
)
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, plain, wrapped
from fanbench_dashboards.charts.curves import estimate_cells, estimate_headings
from fanbench_dashboards.charts.limits import limits_of, upright_limit_lines
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.terms import explained
from fanbench_dashboards.theme import translucent
from fanbench_dashboards.wording import figure, hover_figure


def metric_chart(summary: Summary, contenders: Sequence[Contender], metric: Metric) -> Chart | None:
    by_label = {ranked.contender: ranked for ranked in estimates_of(summary, metric)}
    traces: list[Spec] = []
    labels: list[Spec] = []
    values: list[float] = []
    ends: list[float] = []
    for row, contender in enumerate(contenders):
        ranked = by_label[contender.label]
        found = ranked.estimate
        text = figure(found.value, metric.unit, ranked.lower_bound) if found else ranked.unranked_because
        labels.append(row_figure(row, text))
        if found is not None:
            repeats = [value for trial in contender.shown if (value := trial.metrics.get(metric.key)) is not None]
            if metric.kind == "work":
                traces.append(_stem(contender, row, found.value))
            traces += _row(contender, row, found, repeats, metric)
            values += repeats
            ends += [end for end in (found.low, found.high) if end is not None]
    if not values:
        return None
    limits = limits_of(contenders, metric)
    drawn_limits = limits_in_reach(limits, values)
    x_axis, floor, cut = metric_axis(metric, [*values, *(limit_ms for _, limit_ms in drawn_limits)], ends)
    traces = [trace | {"x": [max(x, floor) for x in trace["x"]]} for trace in traces]
    drawing = figure_of(
        traces,
        rows_height(contenders),
        xaxis=x_axis,
        yaxis=contender_rows(contenders),
        annotations=labels,
        shapes=upright_limit_lines(drawn_limits),
        margin=margin_for(labels),
        showlegend=False,
    )
    reading = [f"{capital(metric.better)} is better."]
    if ends:
        reading.append(
            f"Ticks are trials, the marker is their mean, and the band is its {CONFIDENCE:.0%} confidence interval."
        )
    else:
        reading.append("One trial each, so there is no interval.")
    if cut:
        reading.append("A band that meets the edge goes on beyond it.")
    if any(metric.key in trial.metric_floors for trial in shown_trials(contenders)) and ends:
        reading.append("Bands reach down to the last poll that did not yet see the write.")
    reading += [f"Its limit is {figure(limit[1], 'ms')}." for limit in limits if limit not in drawn_limits]
    rows = [[label, *estimate_cells(each)] for label, each in by_label.items()]
    head = ["contender", *estimate_headings(metric)]
    return Chart(capital(metric.label), " ".join([*reading, explained([metric])]).strip(), drawing, [head, *rows])


def _stem(contender: Contender, row: int, value: float) -> Spec:
    """Counts barely scatter, and a lone marker is hard to compare."""
    line = {"color": contender.style.colour, "width": 2}
    return {"type": "scatter", "mode": "lines", "x": [0, value], "y": [row, row], "line": line, "hoverinfo": "skip"}


def _row(contender: Contender, row: int, found: Estimate, repeats: Sequence[float], metric: Metric) -> list[Spec]:
    style = contender.style

    def dots(values: Sequence[float], what: str, marker: Spec) -> Spec:
        hovers = [f"{wrapped(contender.name)}<br>{what}{wrapped(hover_figure(value, metric))}" for value in values]
        trace = {"type": "scatter", "mode": "markers", "x": list(values), "y": [row] * len(values), "marker": marker}
        return trace | {"name": plain(contender.name), "hoverinfo": "text", "hovertext": hovers}

    symbol = f"{style.symbol}-open" if contender.flag else style.symbol
    mean = dots([found.value], "", {"symbol": symbol, "size": 11, "color": style.colour})
    if found.low is None or found.high is None:
        return [mean]
    interval = {
        "type": "scatter",
        "mode": "lines",
        "x": [found.low, found.high],
        "y": [row, row],
        "line": {"color": translucent(style.colour, 0.28), "width": 9},
        "hoverinfo": "skip",
    }
    tick = {"symbol": "line-ns-open", "size": 13, "color": style.colour, "line": {"width": 1}}
    return [interval, dots(repeats, "one repeat: ", tick), mean]
