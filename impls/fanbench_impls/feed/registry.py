"""The feed's strategies."""

from fanbench_impls.feed.adaptive import Adaptive
from fanbench_impls.feed.grouped import Grouped
from fanbench_impls.feed.hybrid import Hybrid
from fanbench_impls.feed.pull import Pull
from fanbench_impls.feed.push import Push
from fanbench_impls.feed.strategy import Strategy
from fanbench_impls.serving.strategies import StrategyRegistry

STRATEGIES: StrategyRegistry[type[Strategy]] = StrategyRegistry(
    "fanbench.feed_strategies",
    {
        "push": Push,
        "pull": Pull,
        "hybrid": Hybrid,
        "grouped": Grouped,
        "adaptive": Adaptive,
    },
    needs=("layout", "plan", "candidates"),
    remedy="subclass Push, or another strategy of fanbench_impls.feed",
    never_async=("pushes_to",),
)
