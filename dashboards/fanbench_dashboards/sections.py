"""The sections of charts and tables, in the order of the page. One without data is left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fanbench.model.summary import Summary
from fanbench_dashboards.charts.chart import Chart
from fanbench_dashboards.charts.freshness import freshness_chart
from fanbench_dashboards.charts.metric import metric_chart
from fanbench_dashboards.charts.processes import cpu_chart, memory_chart
from fanbench_dashboards.charts.tail import tail_chart
from fanbench_dashboards.charts.timeline import timeline_chart
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.tables.freshness import freshness_table, kinds_of
from fanbench_dashboards.tables.operations import operations_of, operations_table
from fanbench_dashboards.tables.standings import limits_table, standings_table
from fanbench_dashboards.tables.table import Table
from fanbench_dashboards.tables.work import work_apart_table, work_table

_MOST_TAIL_CHARTS = 6


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    lead: str
    charts: list[Chart]
    tables: list[Table]


def sections_of(summary: Summary, contenders: Sequence[Contender]) -> list[Section]:
    headlines = [metric for metric in summary.metrics if metric.headline]
    timings = [metric for metric in headlines if metric.kind in ("latency", "freshness", "goodput")]
    counts = [metric for metric in headlines if metric.kind == "work"]
    operations = operations_of(contenders)
    sections = [
        _section(
            "contenders",
            "Contenders" if len(contenders) > 1 else "Figures",
            "The trial is the unit: intervals come from repeats, not from single requests.",
            [metric_chart(summary, contenders, metric) for metric in timings if len(contenders) > 1],
            [standings_table(summary, contenders), limits_table(contenders)],
        ),
        _section(
            "tail",
            "Tail latency",
            "Timed from when each request was due. One that timed out or was dropped counts for the time it waited.",
            [tail_chart(contenders, each) for each in operations]
            if 1 < len(operations) <= _MOST_TAIL_CHARTS
            else [tail_chart(contenders)],
            [operations_table(contenders)],
        ),
        _section("time", "Over time", "", [timeline_chart(contenders, summary.events)], []),
        _section(
            "freshness",
            "Freshness",
            "How long a post takes to become visible, measured from outside by probe readers that poll for it.",
            [freshness_chart(contenders, kind) for kind in kinds_of(contenders)],
            [freshness_table(contenders)],
        ),
        _section(
            "cost",
            "Work, CPU and memory",
            "",
            [
                cpu_chart(contenders),
                memory_chart(contenders),
                *(metric_chart(summary, contenders, metric) for metric in counts),
            ],
            [work_table(contenders), work_apart_table(contenders)],
        ),
    ]
    return [section for section in sections if section.charts or section.tables]


def _section(
    key: str, title: str, lead: str, charts: Iterable[Chart | None], tables: Iterable[Table | None]
) -> Section:
    return Section(key, title, lead, list(filter(None, charts)), list(filter(None, tables)))
