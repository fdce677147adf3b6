"""The pastebin. These names are public, for strategies of your own; all else is private."""

from fanbench.core.units import Count, Duration, Size
from fanbench_impls.codes.entry import Entry
from fanbench_impls.pastebin.strategy import Strategy

__all__ = ["Count", "Duration", "Entry", "Size", "Strategy"]
