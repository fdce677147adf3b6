"""The news feed. These names are public, for strategies of your own; all else is private."""

from fanbench.core.units import Count, Duration, Size
from fanbench_impls.feed.adaptive import Adaptive
from fanbench_impls.feed.choosing import Follower
from fanbench_impls.feed.grouped import Grouped
from fanbench_impls.feed.hybrid import Hybrid
from fanbench_impls.feed.ports import Entry, Page
from fanbench_impls.feed.pull import Pull
from fanbench_impls.feed.push import Push
from fanbench_impls.feed.strategy import Plan

__all__ = [
    "Adaptive",
    "Count",
    "Duration",
    "Entry",
    "Follower",
    "Grouped",
    "Hybrid",
    "Page",
    "Plan",
    "Pull",
    "Push",
    "Size",
]
