"""The URL shortener. These names are public, for strategies of your own; all else is private."""

from fanbench.core.units import Count, Duration, Size
from fanbench_impls.shortener.strategy import Strategy

__all__ = ["Count", "Duration", "Size", "Strategy"]
