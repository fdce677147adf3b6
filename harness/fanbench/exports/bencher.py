"""Figures in the Bencher Metric Format."""

from collections.abc import Sequence

from fanbench.analysis.figures import SECONDS_IN, Figure
from fanbench.core.summary import Metric
from fanbench.core.units import NS_PER_S

_MEASURES = {"MB": "megabytes", "B": "bytes", "%": "percent"}


def as_bencher(name: str, figures: Sequence[Figure]) -> dict[str, dict[str, dict[str, float]]]:
    document = {}
    for figure in figures:
        measure, scale = _measure(figure.metric)
        found = figure.estimate
        values = {"value": found.value, "lower_value": found.low, "upper_value": found.high}
        document[" ".join(f"{name}: {figure.contender}: {figure.metric.key}".split())] = {
            measure: {key: value * scale for key, value in values.items() if value is not None}
        }
    return document


def _measure(metric: Metric) -> tuple[str, float]:
    """Bencher's own `latency` is in nanoseconds."""
    if metric.unit in SECONDS_IN:
        return "latency", SECONDS_IN[metric.unit] * NS_PER_S
    return "throughput" if metric.kind == "goodput" else _MEASURES.get(metric.unit, "count"), 1
