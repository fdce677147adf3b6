"""The pastebin's strategies."""

from fanbench_impls.pastebin.inline import Inline
from fanbench_impls.pastebin.kv import KeyValue
from fanbench_impls.pastebin.object import Object
from fanbench_impls.pastebin.strategy import Strategy
from fanbench_impls.serving.catalogue import Catalogue

STRATEGIES: Catalogue[type[Strategy]] = Catalogue(
    "fanbench.pastebin_strategies",
    {
        "inline": Inline,
        "object": Object,
        "kv": KeyValue,
    },
)
