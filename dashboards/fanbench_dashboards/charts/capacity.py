"""How much load does each contender take, and what happens to it on the way?"""

from collections.abc import Callable, Mapping, Sequence

from fanbench.core.capacity import Capacity, RateStep
from fanbench.core.units import format_number
from fanbench_dashboards.charts.axes import contender_rows, linear_axis, log_axis, margin_for, row_figure, rows_height
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.curves import legend_entry, line
from fanbench_dashboards.charts.limits import limit_lines
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import translucent
from fanbench_dashboards.wording import figure


def _rate_title(found: Sequence[Capacity]) -> str:
    of_journeys = any(step.requests_per_s for each in found for step in each.curve)
    return "Journeys a second" if of_journeys else "Requests a second"


def capacity_chart(found: Sequence[Capacity], series: Mapping[str, Contender]) -> Chart | None:
    if not any(each.capacity_per_s for each in found):
        return None
    traces: list[Spec] = []
    figures = []
    for row, each in enumerate(found):
        contender, low, high = series[each.contender], each.capacity_per_s, each.high_per_s
        figures.append(row_figure(row, f"{'≥ ' * (high is None)}{format_number(low)}" if low else "none"))
        if low:
            band = {"color": translucent(contender.style.colour, 0.28), "width": 10}
            traces.append(line(contender, [low, high or low], [row, row]) | {"mode": "lines", "line": band})
            traces.append(line(contender, [low], [row]) | {"hovertext": [wrapped(each.text)]})
    rows = [series[each.contender] for each in found]
    drawing = figure_of(
        traces,
        rows_height(rows),
        xaxis=linear_axis(_rate_title(found), [each.high_per_s or each.low_per_s or 0 for each in found]),
        yaxis=contender_rows(rows),
        annotations=figures,
        margin=margin_for(figures),
    )
    reading = "Higher is better. Every trial passed up to the marker, and none from the far end of the bar on."
    rates = [[each.contender, each.capacity_per_s, each.high_per_s, each.binds] for each in found]
    return Chart("Capacity", reading, drawing, [["contender", "capacity (/s)", "fails from (/s)", "binds"], *rates])


def load_chart(
    title: str,
    found: Sequence[Capacity],
    series: Mapping[str, Contender],
    value_ms: Callable[[RateStep], float | None],
    limit_ms: float | None = None,
) -> Chart | None:
    curves = {each.contender: [(step, value) for step in each.curve if (value := value_ms(step))] for each in found}
    points = [point for curve in curves.values() for point in curve]
    if not points:
        return None
    traces = [legend_entry(series[name]) for name in curves]
    for name, curve in curves.items():
        contender = series[name]
        trace = line(contender, [step.rate_per_s for step, _ in curve], [value for _, value in curve])
        symbols = [contender.style.symbol + "-open" * bool(step.causes) for step, _ in curve]
        trace["marker"] |= {"symbol": symbols, "line": {"width": 1.5, "color": contender.style.colour}}
        traces.append(trace | {"hovertext": [_hover(name, step, value) for step, value in curve]})
    values = [value for _, value in points]
    drawing = figure_of(
        traces,
        320,
        xaxis=log_axis(f"{_rate_title(found)}, log scale", [step.rate_per_s for step, _ in points], 5),
        yaxis=log_axis("Time (ms), log scale", [*values, limit_ms or values[0]]),
        shapes=limit_lines([(title, limit_ms)] if limit_ms else []),
        showlegend=True,
    )
    reading = "A marker is the geometric mean of the trials at that rate, and is open where one of them failed."
    rows = [[name, step.rate_per_s, ms, step.passed, step.trials] for name, own in curves.items() for step, ms in own]
    return Chart(title, reading, drawing, [["contender", "rate (/s)", f"{title} (ms)", "passed", "trials"], *rows])


def _hover(name: str, step: RateStep, value_ms: float) -> str:
    lines = [name, f"{format_number(step.rate_per_s)}/s: {figure(value_ms, 'ms')}"]
    return "<br>".join(map(wrapped, [*lines, f"{step.passed} of {step.trials} passed", *step.causes]))
