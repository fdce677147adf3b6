"""A workload's limits as lines across a chart of percentiles."""

from collections.abc import Collection, Sequence

from fanbench_dashboards.charts.chart import Spec, plain
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import MUTED
from fanbench_dashboards.wording import figure


def limits_on(contenders: Sequence[Contender], subjects: Collection[str]) -> list[tuple[str, float]]:
    """Pairs of name and milliseconds."""
    limits = {(limit.name, limit.limit_ms) for trial in shown_trials(contenders) for limit in trial.limits}
    return sorted((name, limit_ms) for name, limit_ms in limits if name.rpartition(".")[0] in subjects and limit_ms)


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
