"""What every chart is made of. Plotly renders tags in labels, so all text from a run goes through `plain`."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import plotly.graph_objects as go

from fanbench.exports.spreadsheet import csv_text
from fanbench_dashboards.theme import FONT, GRID, INK

Spec = dict[str, Any]
Rows = Sequence[Sequence[object]]

_LAYOUT: Spec = {
    "template": {},
    "font": {"family": FONT, "size": 12, "color": INK},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "margin": {"l": 8, "r": 14, "t": 10, "b": 8},
    "legend": {"orientation": "h", "traceorder": "normal", "x": 0, "y": 1.03, "yanchor": "bottom"},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "bordercolor": GRID, "font": {"family": FONT, "color": INK}, "align": "left"},
}


@dataclass(frozen=True)
class Chart:
    title: str
    how_to_read: str
    figure: go.Figure
    rows: Rows
    """What it draws, under a row of headings."""
    wide: bool = False
    zoom_ticks: Mapping[str, Sequence[tuple[float, str]]] = field(default_factory=dict)
    """By axis: the ticks to choose from when it is zoomed, if its own are too few."""

    def for_script(self) -> Spec:
        rows = (list(map(_rounded, row)) for row in self.rows)
        return {**self.figure.to_plotly_json(), "csv": csv_text(rows), "ticks": self.zoom_ticks}


def _rounded(cell: object) -> object:
    return Decimal(f"{cell:.8g}") if isinstance(cell, float) else cell


def plain(text: str) -> str:
    return html.escape(text, quote=False)


def wrapped(text: str, width: int = 32) -> str:
    """Plotly wraps nothing itself, and hides a hover that is wider than the chart."""
    return "<br>".join(map(plain, textwrap.wrap(text, width)))


def figure_of(traces: Sequence[Spec], height: int, **layout: Any) -> go.Figure:
    return go.Figure(data=list(traces), layout=_LAYOUT | {"height": height} | layout)
