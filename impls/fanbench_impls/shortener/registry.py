"""The shortener's strategies."""

from fanbench_impls.serving.strategies import StrategyRegistry
from fanbench_impls.shortener.counter import Counter
from fanbench_impls.shortener.hash import Hash
from fanbench_impls.shortener.pool import Pool
from fanbench_impls.shortener.snowflake import Snowflake
from fanbench_impls.shortener.strategy import Strategy

STRATEGIES: StrategyRegistry[type[Strategy]] = StrategyRegistry(
    "fanbench.shortener_strategies",
    {
        "counter": Counter,
        "hash": Hash,
        "pool": Pool,
        "snowflake": Snowflake,
    },
    needs=("propose", "start", "settle"),
    remedy="subclass fanbench_impls.shortener.Strategy, and write propose",
)
