"""How much of the offered load does each contender take?"""

from collections.abc import Sequence
from dataclasses import replace

from fanbench.analysis.overload_wording import sustained_row
from fanbench.core.summary import Sustained
from fanbench.core.units import format_number
from fanbench_dashboards.charts.axes import contender_rows, linear_axis, margin_for, row_figure, rows_height
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import INK, translucent


def sustained_chart(sustained: Sequence[Sustained], contenders: Sequence[Contender]) -> Chart | None:
    by_label = {each.label: each for each in contenders}
    if not (rows := [replace(by_label[each.contender], flag="", trials=[]) for each in sustained]):
        return None
    is_searched = any(each.found_by == "search" for each in sustained)
    colours = [each.style.colour for each in rows]
    traces = [_bars(sustained, [each.served_per_s for each in sustained], [translucent(c, 0.3) for c in colours])]
    traces.append(_bars(sustained, [each.per_s * (each.found_by != "served") for each in sustained], colours))
    offered = max(each.offered_per_s for each in sustained)
    label = {
        "text": f"offered: {format_number(offered)}/s",
        "textposition": "end",
        "xanchor": "right",
        "yanchor": "top",
        "textangle": 0,
        "font": {"size": 11},
    }
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "x0": offered, "x1": offered, "label": label}
    figures = [
        row_figure(row, ("served " if each.found_by == "served" else "") + format_number(each.per_s))
        for row, each in enumerate(sustained)
    ]
    drawing = figure_of(
        traces,
        max(220, rows_height(rows)),
        barmode="overlay",
        xaxis=linear_axis("Requests a second", [offered]),
        yaxis=contender_rows(rows),
        shapes=[rule | {"line": {"color": INK, "width": 1.5, "dash": "dot"}}],
        annotations=figures,
        margin=margin_for(figures),
        showlegend=False,
    )
    reading = "Longer is better. A pale bar is what a design served while it was overloaded, and so too late."
    reading += " A solid bar is the rate that it sustains within the limits." * (
        is_searched or not all(e.overloaded for e in sustained)
    )
    head = ["contender", "offered (/s)", "served (/s)", "sustains (/s)", "sustains less than (/s)", "cores needed"]
    cells = [
        [
            e.contender,
            e.offered_per_s,
            e.served_per_s,
            None if e.found_by == "served" else e.per_s,
            e.high_per_s,
            e.cores_needed,
        ]
        for e in sustained
    ]
    return Chart("Load taken, against the load offered", reading, drawing, [head, *cells])


def _bars(sustained: Sequence[Sustained], rates: Sequence[float], colours: Sequence[str]) -> Spec:
    def hover(each: Sustained) -> str:
        _, served, sustains, *_ = sustained_row(each)
        return "<br>".join(
            map(wrapped, [each.contender, f"served {served} requests/s", f"sustains {sustains} requests/s"])
        )

    bars = {"type": "bar", "orientation": "h", "width": 0.55, "hoverinfo": "text", "marker": {"color": list(colours)}}
    return bars | {"x": list(rates), "y": list(range(len(rates))), "hovertext": list(map(hover, sustained))}
