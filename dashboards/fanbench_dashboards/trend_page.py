"""Many runs, commit by commit, as a page."""

from collections.abc import Sequence
from dataclasses import replace

from fanbench.analysis.trend_points import TrendPoint
from fanbench.analysis.trend_wording import MOST_LISTED, conclusion, findings_of, leading_change
from fanbench.analysis.trends import Trend
from fanbench.analysis.wording import few_of
from fanbench.core.units import counted
from fanbench_dashboards.charts.trend import trend_chart
from fanbench_dashboards.contenders import Contender, contenders_of_trends
from fanbench_dashboards.rendering import Opening, render
from fanbench_dashboards.sections import Section, section_of
from fanbench_dashboards.tables.table import Cell, Table, headings
from fanbench_dashboards.wording import NOTHING

_MOST_UNFOLDED = 20


def render_trends(trends: Sequence[Trend]) -> str:
    parts = enumerate(zip(trends, contenders_of_trends(trends), strict=True), 1)
    sections = [_section(number, trend, contenders) for number, (trend, contenders) in parts]
    found = findings_of(trends)
    charts = [
        (trend, *each)
        for trend, own in zip(trends, sections, strict=True)
        for each in zip(trend.metrics, own.charts, strict=True)
    ]
    if leading := leading_change(trends):
        charts = [each for each in charts if each[0] is leading[0] and each[1].key == leading[1].metric.key]
    chart = next((replace(chart, title=f"{trend.name}: {chart.title}") for trend, _, chart in charts), None)
    opening = Opening(conclusion(trends), "alarm" if any(each.tone == "alarm" for each in found) else "plain", chart)
    source = f"trend of {few_of(trend.name for trend in trends)}" if trends else "trend"
    listed = {"findings": found[:MOST_LISTED], "more": found[MOST_LISTED:]}
    return render("trend.html", "Trend", [opening], sections, False, source=source, **listed)


def _section(number: int, trend: Trend, contenders: Sequence[Contender]) -> Section:
    rows = [_row(run, cause) for run, cause in zip(trend.points, trend.breaks, strict=True)]
    head = headings("Commit", "Run", "Started", "Remarks")
    table = Table("The runs, newest first", head, rows[::-1], labels=len(head), folded=len(rows) > _MOST_UNFOLDED)
    charts = [trend_chart(trend, contenders, metric) for metric in trend.metrics]
    return section_of(str(number), trend.name, f"{counted(len(rows), 'run')}.", charts, [table])


def _row(run: TrendPoint, cause: str) -> list[Cell]:
    doubts = dict.fromkeys(f"{each.contender}: {each.doubt}" for each in run.figures if each.doubt)
    remarks = "; ".join(filter(None, [cause, "cut short" * (not run.complete), *doubts]))
    return [
        Cell(run.name),
        Cell(run.source),
        Cell(run.manifest.started_at[:16].replace("T", " ") or NOTHING),
        Cell(remarks or NOTHING, tone="bad" if doubts else "plain"),
    ]
