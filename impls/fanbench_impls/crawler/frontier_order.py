"""The crawler's strategies, each of which is an order in which the frontier gives out URLs."""

from typing import Protocol

from fanbench_impls.serving.strategies import StrategyRegistry

_DUPLICATE_WEIGHT = 0.1


class Order(Protocol):
    def vote(self, links: int, is_duplicate: bool) -> float | None:
        """Returns what a page adds to the priority of each of its links. None puts a new URL at the back."""


class Fifo:
    """Fetch each host's URLs in the order in which they were found."""

    def vote(self, links: int, is_duplicate: bool) -> float | None:
        return None


class Priority:
    """Each fetched page shares one vote among its links, and the URL with the most goes first.

    A near-duplicate has a tenth of a vote.
    """

    def vote(self, links: int, is_duplicate: bool) -> float | None:
        return (_DUPLICATE_WEIGHT if is_duplicate else 1) / max(1, links)


STRATEGIES: StrategyRegistry[type[Order]] = StrategyRegistry(
    "fanbench.crawler_strategies",
    {"fifo": Fifo, "priority": Priority},
    needs=("vote",),
    remedy="write it like fanbench_impls.crawler.Priority",
    never_async=("vote",),
)
