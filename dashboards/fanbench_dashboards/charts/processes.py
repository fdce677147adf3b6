"""Which processes spend the CPU, and which hold the memory?"""

from collections.abc import Callable, Sequence

from fanbench.analysis.comparison import estimate
from fanbench.analysis.metrics import served
from fanbench.core.summary import ProcessCost, Trial
from fanbench_dashboards.charts.axes import contender_rows, linear_axis, margin_for, row_figure, rows_height
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.contenders import Contender, distinct, shown_trials
from fanbench_dashboards.theme import GREYS
from fanbench_dashboards.wording import figure

Cost = Callable[[Trial, ProcessCost], float]

_COMBINED = "A bar is the geometric mean of the repeats, split by each role's share; ticks are the repeats."


def cpu_chart(contenders: Sequence[Contender]) -> Chart | None:
    polled = any(trial.probe_polls for trial in shown_trials(contenders))
    polls = " The probes' polls count as operations here, since their CPU cannot be set apart." if polled else ""
    return _by_role(
        contenders,
        lambda trial, process: 1000 * process.cpu_s / served(trial) if served(trial) else 0,
        title="CPU per operation, by process",
        axis_title="CPU time per request (ms)",
        unit="ms",
        reading=f"Shorter is better. {_COMBINED}{polls}",
    )


def memory_chart(contenders: Sequence[Contender]) -> Chart | None:
    return _by_role(
        contenders,
        lambda _, process: process.peak_memory_bytes / 1e6,
        title="Peak memory, by process",
        axis_title="Peak resident memory (MB)",
        unit="MB",
        reading=f"Shorter is better. Each process counts at its own peak, busy or idle. {_COMBINED}",
    )


def _by_role(
    contenders: Sequence[Contender], cost: Cost, *, title: str, axis_title: str, unit: str, reading: str
) -> Chart | None:
    roles = distinct(process.role for trial in shown_trials(contenders) for process in trial.processes)
    parts = {role: [0.0] * len(contenders) for role in roles}
    ticks: list[Spec] = []
    labels = []
    for row, contender in enumerate(contenders):
        totals = [total for trial in contender.shown if (total := sum(cost(trial, p) for p in trial.processes))]
        mean = estimate(totals).value if totals else None
        labels.append(row_figure(row, figure(mean, unit, contender.undrained)))
        if mean is None:
            continue
        for trial in contender.shown:
            for process in trial.processes:
                parts[process.role][row] += mean * cost(trial, process) / sum(totals)
        ticks.append(_ticks(contender, row, totals))
    if not ticks:
        return None
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": wrapped(role),
            "x": values,
            "y": list(range(len(contenders))),
            "width": 0.5,
            "marker": {"color": GREYS[at % len(GREYS)], "line": {"color": "white", "width": 1}},
            "hoverinfo": "text",
            "hovertext": [
                wrapped(f"{contender.name}, {role}: {figure(value, unit)}")
                for contender, value in zip(contenders, values, strict=True)
            ],
        }
        for at, (role, values) in enumerate(parts.items())
    ]
    drawing = figure_of(
        bars + ticks,
        rows_height(contenders) + 36,
        barmode="stack",
        xaxis=linear_axis(axis_title, (total for tick in ticks for total in tick["x"])),
        yaxis=contender_rows(contenders),
        annotations=labels,
        margin=margin_for(labels),
        showlegend=True,
    )
    # Hiding a part would leave the totals beside the bars untrue.
    drawing.layout.legend.update(itemclick=False, itemdoubleclick=False)
    rows = [[each.label, role, values[row]] for row, each in enumerate(contenders) for role, values in parts.items()]
    return Chart(title, reading, drawing, [["contender", "process", axis_title], *rows])


def _ticks(contender: Contender, row: int, totals: Sequence[float]) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(totals),
        "y": [row] * len(totals),
        "marker": {"symbol": "line-ns-open", "size": 20, "color": contender.style.colour, "line": {"width": 1.5}},
        "showlegend": False,
        "hoverinfo": "skip",
    }
