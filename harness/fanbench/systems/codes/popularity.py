"""Chooses items to read by a Zipf law, with the exponent at which the hot items take their share of the traffic."""

import numpy as np
from numpy.typing import NDArray

from fanbench.generator.arrivals import draw_weighted

_STEEPEST = 20.0


def zipf_exponent(items: int, hot_share: float, hot_traffic: float) -> float:
    # SciPy is slow to import, so only a command that prepares a workload pays for it.
    from scipy.optimize import brentq

    ranks, hot = np.arange(1, items + 1, dtype=np.float64), max(1, round(items * hot_share))

    def excess(exponent: float) -> float:
        weights = ranks**-exponent
        return float(weights[:hot].sum() / weights.sum()) - hot_traffic

    # A handful of items cannot be split as asked, and comes as near as it can.
    if excess(0) >= 0:
        return 0.0
    return _STEEPEST if excess(_STEEPEST) <= 0 else round(float(brentq(excess, 0, _STEEPEST, xtol=1e-5)), 4)


class Popularity:
    def __init__(self, items: int, hot_share: float, hot_traffic: float, random: np.random.Generator) -> None:
        self.exponent = zipf_exponent(items, hot_share, hot_traffic)
        self._weights = np.arange(1, items + 1, dtype=np.float64) ** -self.exponent
        self._running = np.cumsum(self._weights)
        # Hot items lie scattered, as they do in a real table.
        self._by_rank = random.permutation(items)
        # In a steady state, the time since an item was last read is exponential in its rate.
        self.last_read: NDArray[np.int64] = self._by_rank[np.argsort(random.exponential(size=items) / self._weights)]

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        return np.asarray(self._by_rank[draw_weighted(self._running, count, random)], np.int64)
