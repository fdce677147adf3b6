"""What each piece of work costs. The costs that come with fanbench are from `benchmarks/model_accuracy.py`."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec

from fanbench.advisor.forecast import Accuracy

API, STORE, WORKER, GENERATOR = "api", "store", "worker", "generator"
SERVING = (API, STORE, WORKER)
REFERENCE_FILE = "reference.json"

Prices = dict[str, float]


class Costs(msgspec.Struct, frozen=True, kw_only=True):
    store: str
    cpu_us: dict[str, Prices]
    """By role, for one of each amount of work."""
    memory_bytes: Prices
    latency_factors: dict[str, float]
    """From what queueing alone would make of a read's p50 and p99, to what they were measured at."""

    def cpu_s(self, role: str, amounts: Mapping[str, float]) -> float:
        return priced(self.cpu_us.get(role, {}), amounts) / 1e6


class Calibration(msgspec.Struct, frozen=True):
    costs: Costs
    accuracy: Accuracy
    warnings: list[str] = []
    """Every answer that rests on these costs carries them."""


FREE = Costs(store="", cpu_us={}, memory_bytes={}, latency_factors={"p50": 1, "p99": 1})


def priced(prices: Prices, amounts: Mapping[str, float]) -> float:
    return float(sum(price * amounts.get(name, 0) for name, price in prices.items()))


@cache
def reference() -> Calibration:
    return msgspec.json.decode((files(__package__) / REFERENCE_FILE).read_bytes(), type=Calibration)
