"""Small pieces of text that charts and tables share."""

from fanbench.core.summary import Metric
from fanbench.core.units import format_quantity

NOTHING = "\N{EN DASH}"
MISSES_A_LIMIT = "misses a limit"
TIMES = "\N{MULTIPLICATION SIGN}"


def hover_figure(value: float, metric: Metric, lower_bound: bool = False) -> str:
    """A count has no unit, so its name stands in."""
    return figure(value, metric.unit or metric.label, lower_bound)


def figure(value: float | None, unit: str, lower_bound: bool = False) -> str:
    return NOTHING if value is None else f"{'≥ ' * lower_bound}{format_quantity(value, unit)}"
