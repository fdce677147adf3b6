"""Which choices does nothing beat on both CPU and memory?"""

from fanbench.advisor.advice import Advice, Option
from fanbench.advisor.brief import in_use, name_of, verdict_words
from fanbench.advisor.phrases import dollars
from fanbench.advisor.prices import BYTES_PER_GB
from fanbench_dashboards.charts.axes import log_axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.strategies import MARKERS, markers, series_name, series_of
from fanbench_dashboards.theme import INK, MUTED


def cpu_against_memory(advice: Advice) -> Chart | None:
    options, series = advice.options, series_of(advice)
    if not options:
        return None
    front = sorted((each for each in options if each.is_unbeaten), key=lambda each: each.deployment.used_memory_bytes)
    traces = []
    if front:
        outline = {"symbol": "square-open", "size": 20, "color": MUTED}
        steps = {"mode": "lines+markers", "line": {"color": MUTED, "width": 1.2, "shape": "hv"}, "marker": outline}
        traces.append(_at(front, "unbeaten") | steps)
    if advised := [each for each in options if each.choice == advice.choice]:
        ring = {"symbol": "circle-open", "size": 32, "color": INK, "line": {"width": 2}}
        traces.append(_at(advised, "advised") | {"marker": ring})
    # The advised one is drawn last, so that nothing covers it.
    for rank, each in reversed(list(enumerate(options))):
        marker = markers(series[series_name(each.choice)].style, [each.verdict], 10)
        point = {"marker": marker, "hoverinfo": "text", "hovertext": [_hover(each)], "legendrank": rank}
        traces.append(_at([each], name_of(each.choice)) | point)
    every = _at(options, "")
    across, up = log_axis("Memory used (GB), log scale", every["x"], 6), log_axis("Cores used, log scale", every["y"])
    reading = f"Lower and further left is better. Squares frame the choices that nothing beats on both. {MARKERS}"
    basis = " and ".join(sorted({each.figures for each in options}))
    drawing = figure_of(traces, 340, xaxis=across, yaxis=up, showlegend=True)
    rows = [
        [name_of(each.choice), each.figures, cores, memory_gb, each.deployment.used_cost, each.verdict]
        for each, cores, memory_gb in zip(options, every["y"], every["x"], strict=True)
    ]
    head = ["choice", "figures", "cores used", "memory used (GB)", "dollars a month", "limits"]
    return Chart(f"CPU against memory ({basis})", reading, drawing, [head, *rows])


def _at(options: list[Option], name: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": wrapped(name),
        "hoverinfo": "skip",
        "x": [each.deployment.used_memory_bytes / BYTES_PER_GB for each in options],
        "y": [each.deployment.used_cores for each in options],
    }


def _hover(each: Option) -> str:
    figures = f"{each.figures}: {in_use(each.deployment)}"
    cost = f"{dollars(each.deployment.used_cost)} a month"
    return "<br>".join(map(wrapped, [name_of(each.choice), figures, cost, verdict_words(each.verdict, each.limit)]))
