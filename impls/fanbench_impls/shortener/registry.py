"""The shortener's strategies."""

from fanbench_impls.serving.catalogue import Catalogue
from fanbench_impls.shortener.counter import Counter
from fanbench_impls.shortener.hash import Hash
from fanbench_impls.shortener.pool import Pool
from fanbench_impls.shortener.snowflake import Snowflake
from fanbench_impls.shortener.strategy import Strategy

STRATEGIES: Catalogue[type[Strategy]] = Catalogue(
    "fanbench.shortener_strategies",
    {
        "counter": Counter,
        "hash": Hash,
        "pool": Pool,
        "snowflake": Snowflake,
    },
)
