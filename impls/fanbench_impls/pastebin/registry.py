"""The pastebin's strategies."""

from fanbench_impls.pastebin.inline import Inline
from fanbench_impls.pastebin.kv import KeyValue
from fanbench_impls.pastebin.object import Object
from fanbench_impls.pastebin.strategy import Strategy
from fanbench_impls.serving.strategies import StrategyRegistry

STRATEGIES: StrategyRegistry[type[Strategy]] = StrategyRegistry(
    "fanbench.pastebin_strategies",
    {
        "inline": Inline,
        "object": Object,
        "kv": KeyValue,
    },
    needs=("services", "records_in", "uses_cache"),
    remedy="subclass fanbench_impls.pastebin.Strategy, and write services and records_in",
)
