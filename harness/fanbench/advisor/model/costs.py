"""What each piece of work costs. The costs that come with fanbench are from `benchmarks/model_accuracy.py`."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec

from fanbench.advisor.forecast import Accuracy, ModelError

API, STORE, WORKER, GENERATOR = "api", "store", "worker", "generator"
SERVING = (API, STORE, WORKER)
BUNDLED_STORES = REDIS, MEMORY_LOG = ("redis", "memory-log")

Prices = dict[str, float]


class Costs(msgspec.Struct, frozen=True, kw_only=True):
    store: str
    cpu_us: dict[str, Prices]
    """By role, for one of each amount of work."""
    memory_bytes: dict[str, Prices]
    """By role, for one of each thing that is held."""
    fan_out_factor: float = 1
    """From the CPU of a burst's deliveries to the time that they were measured to take."""
    largest: dict[str, float] = {}
    """How far the trials went, in each respect in which a question may go further."""

    def cpu_s(self, role: str, amounts: Mapping[str, float]) -> float:
        return priced(self.cpu_us.get(role, {}), amounts) / 1e6


class Calibration(msgspec.Struct, frozen=True):
    costs: Costs
    accuracy: Accuracy


FREE = Calibration(Costs(store="", cpu_us={}, memory_bytes={}), Accuracy("", "", []))
"""For a question whose settings state all that takes time."""


def priced(prices: Prices, amounts: Mapping[str, float]) -> float:
    return float(sum([price * amounts.get(name, 0) for name, price in prices.items()]))


def reference_file(store: str) -> str:
    return f"reference-{store}.json"


@cache
def reference(store: str = REDIS) -> Calibration:
    return msgspec.json.decode((files(__package__) / reference_file(store)).read_bytes(), type=Calibration)


@cache
def bundled_error(figure: str) -> ModelError:
    """That of the store on which it is larger."""
    errors = [error for store in BUNDLED_STORES for error in reference(store).accuracy.misses if error.figure == figure]
    return max(errors, key=lambda error: error.worst)
