"""The sections of charts and tables, in the order of the page. One without data is left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fanbench.analysis.limits import ALL_OPERATIONS
from fanbench.analysis.names import swept
from fanbench.analysis.overload import OVERLOADED
from fanbench.analysis.sweeps import is_a_choice, is_one_ranking, rankings, series_of
from fanbench.core.summary import Summary
from fanbench_dashboards.charts.chart import Chart
from fanbench_dashboards.charts.freshness import freshness_chart
from fanbench_dashboards.charts.metric import metric_chart
from fanbench_dashboards.charts.processes import cpu_chart, memory_chart
from fanbench_dashboards.charts.progress import progress_chart
from fanbench_dashboards.charts.spread import spread_chart, spread_kinds
from fanbench_dashboards.charts.sweep import sweep_chart
from fanbench_dashboards.charts.tail import tail_chart
from fanbench_dashboards.charts.timeline import timeline_chart
from fanbench_dashboards.contenders import Contender, contenders_of, series_by_name, shown_trials
from fanbench_dashboards.tables.backlog import backlog_table
from fanbench_dashboards.tables.faults import faults_table
from fanbench_dashboards.tables.freshness import freshness_table, kinds_of
from fanbench_dashboards.tables.operations import operations_of, operations_table
from fanbench_dashboards.tables.ranks import limits_table, ranks_table, sweep_table
from fanbench_dashboards.tables.table import Table
from fanbench_dashboards.tables.time_spent import phases_by_operation_table, phases_table
from fanbench_dashboards.tables.work import work_apart_table, work_table

_MOST_TAIL_CHARTS = 4


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    lead: str
    charts: list[Chart]
    tables: list[Table]


def sections_of(summary: Summary, contenders: Sequence[Contender], advised: Sequence[str] = ()) -> list[Section]:
    """`advised` has the labels of the points of a sweep that the conclusion recommends."""
    if summary.sweep is None:
        sections = [_ranks(summary, contenders), *_details(summary, contenders)]
    elif len(series_of(summary)) > 1:
        points = enumerate(rankings(summary).items(), 1)
        sections = [
            _sweep(summary, contenders, advised),
            *(_point(number, place, part) for number, (place, part) in points),
        ]
    else:
        ranked = [_ranks(summary, contenders, charted=False)] if is_one_ranking(summary) else []
        sections = [_sweep(summary, contenders, advised), *ranked, *_details(summary, contenders)]
    if summary.counts_only:
        sections = [section for section in sections if section.key not in ("tail", "phases", "time")]
    return [section for section in sections if section.charts or section.tables]


def below(opening: Chart | None, tone: str, sections: Sequence[Section]) -> list[Section]:
    """Leaves out the chart that opens the page, and all green if that opening warns."""

    def is_other(chart: Chart) -> bool:
        return opening is None or (chart.title, chart.rows) != (opening.title, opening.rows)

    in_doubt = tone in ("warning", "alarm")
    found = [
        replace(
            section,
            charts=list(filter(is_other, section.charts)),
            tables=[table.without_green() if in_doubt else table for table in section.tables],
        )
        for section in sections
    ]
    return [section for section in found if section.charts or section.tables]


def _ranks(summary: Summary, contenders: Sequence[Contender], charted: bool = True) -> Section:
    charted_metrics = [m for m in summary.metrics if m.headline and m.kind not in ("work", "cost")]
    return section_of(
        "contenders",
        "Contenders" if len(contenders) > 1 else "Figures",
        "A contender is one design under test. A repeat is one trial of each, on the same requests.",
        [metric_chart(summary, contenders, metric) for metric in charted_metrics if charted and len(contenders) > 1],
        [ranks_table(summary, contenders), limits_table(contenders)],
    )


def _sweep(summary: Summary, contenders: Sequence[Contender], advised: Sequence[str]) -> Section:
    assert summary.sweep is not None
    one_ranking = is_one_ranking(summary)
    alone, series = len(series_of(summary)) == 1, series_by_name(summary)
    is_named = is_a_choice(summary) and summary.sweep.points[0].x is None
    metrics = [metric for metric in summary.metrics if metric.headline]
    return section_of(
        "sweep",
        "Figure by figure" if is_named else f"By {swept(summary.sweep)}",
        "Each point is measured in trials of its own.",
        [
            metric_chart(summary, contenders, m) if is_named else sweep_chart(summary, series, m, advised)
            for m in metrics
        ],
        [] if one_ranking else [sweep_table(summary), limits_table(contenders) if alone else None],
    )


def _point(number: int, place: str, summary: Summary) -> Section:
    contenders = contenders_of(summary)
    tables = [
        ranks_table(summary, contenders),
        limits_table(contenders),
        faults_table(contenders),
        backlog_table(contenders, summary.backlog_unit),
        work_table(contenders),
        operations_table(contenders) if any(trial.statuses for trial in summary.trials) else None,
        phases_table(contenders),
    ]
    return section_of(
        f"point-{number}",
        f"At {place}",
        "",
        [
            *(tail_chart(contenders, operation) for operation in _tails_to_draw(summary, contenders)),
            *_over_time(summary, contenders)[: 1 + len(summary.curves)],
        ],
        [table and replace(table, folded=True) for table in tables],
    )


def _details(summary: Summary, contenders: Sequence[Contender]) -> list[Section]:
    # CPU and memory have charts of their own, and a sweep has drawn the rest as curves.
    costs = [m for m in summary.metrics if m.headline and m.kind in ("work", "cost") and m.key not in ("cpu", "memory")]
    return [
        section_of(
            "tail",
            "Tail latency",
            "Timed from when each request was due. One that timed out or was dropped counts for the time it waited."
            + " An overloaded contender's timeouts are left out." * any(each.flag == OVERLOADED for each in contenders),
            [tail_chart(contenders, operation) for operation in _tails_to_draw(summary, contenders)],
            [operations_table(contenders)],
        ),
        section_of(
            "phases", "Where the time went", "", [], [phases_table(contenders), phases_by_operation_table(contenders)]
        ),
        section_of(
            "time",
            "Over time",
            "",
            _over_time(summary, contenders),
            [faults_table(contenders), backlog_table(contenders, summary.backlog_unit)],
        ),
        section_of(
            "freshness",
            "Freshness",
            "Freshness is how long a write takes to become visible. Probes measure it by polling as a reader would.",
            [freshness_chart(contenders, kind) for kind in kinds_of(contenders)],
            [freshness_table(contenders)],
        ),
        section_of(
            "cost",
            "Work, CPU and memory",
            "",
            [
                cpu_chart(contenders),
                memory_chart(contenders),
                *(metric_chart(summary, contenders, metric) for metric in costs if summary.sweep is None),
            ],
            [work_table(contenders), work_apart_table(contenders)],
        ),
    ]


def _over_time(summary: Summary, contenders: Sequence[Contender]) -> list[Chart | None]:
    return [
        *(progress_chart(contenders, curve) for curve in summary.curves),
        *(spread_chart(contenders, summary, kind) for kind in spread_kinds(contenders, summary.events)),
        timeline_chart(contenders, summary.events, summary.backlog_unit),
    ]


def _tails_to_draw(summary: Summary, contenders: Sequence[Contender]) -> list[str | None]:
    """Picks every operation if they are few, else those that a headline or a limit names. None means all."""
    operations = operations_of(contenders)
    keys = [metric.key for metric in summary.metrics if metric.headline and metric.kind == "latency"]
    keys += [limit.name for trial in shown_trials(contenders) for limit in trial.limits]
    named = {key.rpartition(".")[0] for key in keys}
    few = len(operations) <= _MOST_TAIL_CHARTS
    apart = [operation for operation in operations if few or operation in named][:_MOST_TAIL_CHARTS]
    return [None, *apart] if ALL_OPERATIONS in named or not (few and apart) else [*apart]


def section_of(
    key: str, title: str, lead: str, charts: Iterable[Chart | None], tables: Iterable[Table | None]
) -> Section:
    return Section(key, title, lead, list(filter(None, charts)), list(filter(None, tables)))
