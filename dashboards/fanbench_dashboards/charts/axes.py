"""Axes with a unit in the title and ticks that read as ordinary numbers."""

import math
from collections.abc import Iterable, Sequence

from fanbench.analysis.wording import capital
from fanbench.core.summary import Metric
from fanbench.core.units import format_number
from fanbench_dashboards.charts.chart import Spec, plain, wrapped
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import GRID, MUTED

_ROW_LABEL_WIDTH = 18
_LOG_FROM_RATIO = 20
_TITLES = {"ms": "Time (ms)", "%": "Share (%)", "MB": "Size (MB)"}


def axis(title: str, **settings: object) -> Spec:
    return {
        "title": {"text": plain(title), "standoff": 8, "font": {"size": 12, "color": MUTED}},
        "automargin": True,
        "gridcolor": GRID,
        "zeroline": False,
        "tickangle": 0,
        "tickfont": {"color": MUTED},
        "exponentformat": "none",
        "separatethousands": True,
        **settings,
    }


def linear_axis(title: str, values: Iterable[float]) -> Spec:
    top = max(values, default=0) or 1
    return axis(title, range=[-0.03 * top, 1.06 * top], zeroline=True, zerolinecolor="#c3cad2", nticks=5)


def log_axis(title: str, values: Iterable[float], most_ticks: int = 7) -> Spec:
    exponents = [math.log10(value) for value in values if value > 0] or [0.0]
    # At least most of a decade, so that a negligible difference does not fill the chart.
    margin = max(0.14, (0.8 - max(exponents) + min(exponents)) / 2)
    low, high = min(exponents) - margin, max(exponents) + margin
    ticks_per_decade = most_ticks / (high - low)
    steps = (1, 2, 5) if ticks_per_decade >= 3 else (1, 3) if ticks_per_decade >= 2 else (1,)
    decades = range(math.floor(low), math.ceil(high) + 1, math.ceil(1 / ticks_per_decade))
    ticks = [step * 10.0**decade for decade in decades for step in steps]
    return axis(title, type="log", range=[low, high], tickvals=ticks, ticktext=list(map(format_number, ticks)))


def limits_in_reach(limits: Sequence[tuple[str, float]], values: Sequence[float]) -> list[tuple[str, float]]:
    """A limit far above every figure would squeeze them together, so the caption states it instead."""
    return [limit for limit in limits if limit[1] <= _LOG_FROM_RATIO * max(values)]


def metric_axis(metric: Metric, values: Sequence[float], ends: Sequence[float]) -> tuple[Spec, float, bool]:
    """The axis, the least that can be drawn on it, and whether any of the intervals' ends is beyond it."""
    title = _TITLES.get(metric.unit, metric.unit) if metric.unit else capital(metric.label)
    # An interval from two repeats can span decades; it runs off the chart rather than squeeze the rest.
    reach = [*values, *(min(max(end, min(values) / 4), 2 * max(values)) for end in ends)]
    cut = not set(ends) <= set(reach)
    if min(values) > 0 and max(values) > _LOG_FROM_RATIO * min(values):
        drawn = log_axis(f"{title}, log scale", reach, 5)
        return drawn, 10 ** drawn["range"][0] / 10, cut
    return linear_axis(title, reach), 0.0, cut


def contender_rows(contenders: Sequence[Contender]) -> Spec:
    """Rows are numbered from the top. A category axis would take a name such as "1" for a number."""
    return {
        "tickvals": list(range(len(contenders))),
        "ticktext": list(map(_row_label, contenders)),
        "range": [len(contenders) - 0.5, -0.6],
        "automargin": True,
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
        "ticklabelstandoff": 6,
    }


def _row_label(contender: Contender) -> str:
    missing = "<br>(over limit)" * bool(contender.missed and not contender.flag)
    return wrapped(contender.name, _ROW_LABEL_WIDTH) + missing


def rows_height(contenders: Sequence[Contender]) -> int:
    breaks = max(_row_label(contender).count("<br>") for contender in contenders)
    return 70 + len(contenders) * max(42, 24 + 16 * breaks)


def row_figure(row: int, text: str) -> Spec:
    """An annotation in the right margin."""
    return {"text": plain(text), "showarrow": False, "xref": "paper", "x": 1, "xanchor": "left", "xshift": 6, "y": row}


def margin_for(row_figures: Sequence[Spec]) -> Spec:
    return {"l": 8, "r": min(130, 18 + 7 * max(len(each["text"]) for each in row_figures)), "t": 10, "b": 8}
