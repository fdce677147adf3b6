"""A polite crawler with a frontier in Redis, and a search over what it has fetched."""

from fanbench.core.units import Count, Duration, Size
from fanbench_impls.crawler.frontier_order import Fifo, Order, Priority

__all__ = ["Count", "Duration", "Fifo", "Order", "Priority", "Size"]
