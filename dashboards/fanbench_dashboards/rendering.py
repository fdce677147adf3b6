"""Fills a template. A page with charts has plotly.js inside it, or beside it if it is one of a linked set."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from fanbench.core.conclusion import Conclusion
from fanbench.core.units import counted
from fanbench_dashboards.charts.chart import Chart
from fanbench_dashboards.sections import Section

OpeningTone = Literal["good", "plain", "warning", "alarm"]

INDEX, PLOTLY = "index.html", "plotly.min.js"
_TEMPLATES = Environment(
    loader=PackageLoader("fanbench_dashboards"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["counted"] = counted
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


@dataclass(frozen=True)
class Opening:
    """What a page's first screen holds."""

    text: str
    tone: OpeningTone
    chart: Chart | None
    warnings: Sequence[str] = ()
    heading: str = "Conclusion"


def opening_of(conclusion: Conclusion, chart: Chart | None, warnings: Sequence[str], is_in_doubt: bool) -> Opening:
    """Only a decided result with nothing against it is green."""
    if conclusion.outcome in ("untrusted", "overloaded"):
        return Opening(conclusion.text, "alarm", chart, warnings)
    if warnings or is_in_doubt:
        return Opening(conclusion.text, "warning", chart, warnings)
    return Opening(conclusion.text, "good" if conclusion.outcome in ("winner", "equivalent") else "plain", chart)


def plotly_js() -> str:
    """Returns Plotly's basic bundle, which has the scatter and bar charts in a quarter of the size."""
    return (files("fanbench_dashboards") / "vendor" / "plotly-basic.min.js").read_text(encoding="utf-8")


@cache
def packed_plotly_js() -> str:
    return base64.b64encode(gzip.compress(plotly_js().encode(), compresslevel=6, mtime=0)).decode()


def render(
    template: str,
    title: str,
    openings: Sequence[Opening],
    sections: Sequence[Section],
    is_linked: bool = False,
    **values: object,
) -> str:
    has_charts = any(each.chart for each in openings) or any(section.charts for section in sections)
    values |= {"has_charts": has_charts, "plotly_js": packed_plotly_js() if has_charts and not is_linked else ""}
    values |= {"template_name": template.removesuffix(".html"), "opening": next(iter(openings), None)}
    beside = {"index": INDEX, "plotly": PLOTLY} if is_linked else None
    return _TEMPLATES.get_template(template).render(title=title, sections=sections, beside=beside, **values)
