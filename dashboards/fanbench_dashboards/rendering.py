"""Fills a template. Every page is one file, with plotly.js inside it if it has charts."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from fanbench_dashboards.sections import Section
from fanbench_dashboards.wording import counted


def render(template: str, title: str, sections: Sequence[Section], **values: object) -> str:
    templates = Environment(
        loader=PackageLoader("fanbench_dashboards"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = counted
    plotly_js = get_plotlyjs() if any(section.charts for section in sections) else ""
    return templates.get_template(template).render(title=title, sections=sections, plotly_js=plotly_js, **values)
