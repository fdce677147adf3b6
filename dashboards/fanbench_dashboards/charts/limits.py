"""A workload's limits as lines across a chart of percentiles."""

from collections.abc import Collection, Sequence

from fanbench.analysis.limits import FRESHNESS
from fanbench.core.summary import Metric
from fanbench_dashboards.charts.chart import Spec, plain
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import MUTED
from fanbench_dashboards.wording import figure


def limits_on(contenders: Sequence[Contender], subjects: Collection[str]) -> list[tuple[str, float]]:
    """Pairs of name and milliseconds."""
    limits = {(limit.name, limit.limit_ms) for trial in shown_trials(contenders) for limit in trial.limits}
    return sorted((name, limit_ms) for name, limit_ms in limits if name.rpartition(".")[0] in subjects and limit_ms)


def limits_of(contenders: Sequence[Contender], metric: Metric) -> list[tuple[str, float]]:
    """A limit on freshness holds for every kind of write."""
    subject, _, percentile = metric.key.rpartition(".")
    subjects = [subject, FRESHNESS] if metric.kind == "freshness" else [subject]
    return [limit for limit in limits_on(contenders, subjects) if limit[0].endswith(f".{percentile}")]


def is_over_a_limit(contender: Contender, metric: Metric) -> bool:
    values = [trial.metrics.get(metric.key) or 0 for trial in contender.shown]
    return any(name in contender.missed and max(values) > limit_ms for name, limit_ms in limits_of([contender], metric))


def upright_limit_lines(limits: Sequence[tuple[str, float]]) -> list[Spec]:
    """For a chart whose values run from left to right."""
    label = {"textposition": "end", "xanchor": "right", "yanchor": "top", "textangle": 0}
    place = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1}
    return [
        each | place | {"x0": each["y0"], "x1": each["y0"], "label": each["label"] | label}
        for each in limit_lines(limits)
    ]


def limit_lines(limits: Sequence[tuple[str, float]]) -> list[Spec]:
    return [
        {
            "type": "line",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": limit_ms,
            "y1": limit_ms,
            "line": {"color": MUTED, "width": 1.2, "dash": "dash"},
            "label": {
                "text": plain(f"limit: {name} ≤ {figure(limit_ms, 'ms')}"),
                "textposition": "start",
                "yanchor": "top",
                "font": {"size": 11, "color": MUTED},
            },
        }
        for name, limit_ms in limits
    ]
