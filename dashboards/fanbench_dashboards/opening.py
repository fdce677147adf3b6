"""Chooses the one chart that shows a run's conclusion."""

from fanbench.analysis.conclusion.shown import as_people_see
from fanbench.analysis.limits import ALL_OPERATIONS, FRESHNESS
from fanbench.analysis.names import with_plain_names
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.overload import OVERLOADED
from fanbench.analysis.reply_alarms import reply_alarms
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.sweeps import is_a_choice
from fanbench.core.conclusion import Conclusion
from fanbench.core.summary import Run
from fanbench_dashboards.charts.chart import Chart
from fanbench_dashboards.charts.metric import metric_chart
from fanbench_dashboards.charts.outcomes import outcomes_chart
from fanbench_dashboards.charts.spread import spread_chart, spread_kinds
from fanbench_dashboards.charts.sustained import sustained_chart
from fanbench_dashboards.charts.sweep import sweep_chart
from fanbench_dashboards.charts.tail import tail_chart
from fanbench_dashboards.contenders import contenders_of, series_by_name
from fanbench_dashboards.rendering import Opening, opening_of


def run_opening(run: Run, conclusion: Conclusion) -> Opening:
    summary = as_people_see(run).summary
    contenders = contenders_of(summary)
    is_in_doubt = any(each.flag for each in contenders) or bool(reply_alarms(summary, run.manifest.workload))
    is_in_doubt |= bool(contenders) and all(each.missed for each in contenders)
    return opening_of(conclusion, _chart(run, conclusion), warnings_of(summary), is_in_doubt)


def advised_values(run: Run, conclusion: Conclusion) -> list[str]:
    """Returns the labels of the points of a sweep that the conclusion recommends."""
    points = run.summary.sweep.points if run.summary.sweep else []
    return [point.label for point in points if point.series.keys() & conclusion.use]


def _chart(run: Run, conclusion: Conclusion) -> Chart | None:
    summary = as_people_see(run).summary
    contenders = contenders_of(summary)
    metric = next((each for each in summary.metrics if each.key == conclusion.metric), None)
    if conclusion.outcome == OVERLOADED and not (summary.sweep and metric):
        return sustained_chart(sustained_of(with_plain_names(run.summary)), contenders)
    if metric is None:
        return outcomes_chart(contenders)
    if summary.sweep and not (is_a_choice(summary) and summary.sweep.points[0].x is None):
        return sweep_chart(summary, series_by_name(summary), metric, advised_values(run, conclusion))
    subject = metric.key.rpartition(".")[0]
    if len(contenders) == 1 and metric.kind == "latency":
        return tail_chart(contenders, None if subject == ALL_OPERATIONS else subject) or tail_chart(contenders)
    if (kind := subject.removeprefix(f"{FRESHNESS}_")) in spread_kinds(contenders, summary.events):
        return spread_chart(contenders, summary, kind)
    return metric_chart(summary, contenders, metric) or outcomes_chart(contenders)
