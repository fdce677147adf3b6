"""How many API processes, workers and shards one choice needs. Each of them has a core to itself."""

import math
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from fanbench.advisor.forecast import Demand, Forecast
from fanbench.advisor.model.costs import STORE
from fanbench.advisor.model.demand import API_PROCESSES, SHARDS, WORKERS
from fanbench.advisor.model.scenario import MOST_PROCESSES, Setup
from fanbench.advisor.model.work import PULL
from fanbench.analysis.limits import FRESHNESS

BUSY = 0.5
MOST_MB_PER_PROCESS = 25_000

_RESOURCES = {"api_processes": API_PROCESSES, "stores": SHARDS, "workers": WORKERS}
# With one worker, every post would wait behind a large one.
_LEAST = {"api_processes": 1, "stores": 1, "workers": 2}
_ROUNDS, _HALVINGS = 6, 5
# Processes are added until this share of the freshness limit is used, and only while they gain this much.
_FRESHNESS_USED, _LEAST_GAIN = 0.8, 0.9

_ForecastAt = Callable[[Setup], Forecast]


class Sized(NamedTuple):
    forecast: Forecast
    setup: Setup
    reserve: int = 0
    """The processes that a limit needs, beyond those that the load needs."""


def processes_of(setup: Setup, impl: str) -> int:
    has_workers = impl != PULL and not setup.is_replicated
    return setup.api_processes + setup.stores + setup.workers * has_workers


def smallest(setup: Setup, to_size: Collection[str]) -> Setup:
    return replace(setup, **{key: _LEAST[key] for key in to_size})


def sized(forecast_at: _ForecastAt, least: Sized, to_size: Collection[str]) -> Sized:
    """Grows the `least` deployment until no part is more than half busy, and then for the limits."""
    at = cache(lambda setup: least.forecast if setup == least.setup else forecast_at(setup))
    keys = [key for key in to_size if key != "stores" or not least.setup.is_replicated]

    def among(*names: str) -> list[str]:
        return [name for name in names if name in keys]

    # An overloaded store slows the workers, so they come after it.
    for_load = _for_load(at, _for_load(at, least.setup, among("api_processes", "stores")), among("workers"))
    # More workers hold up reads for longer, so latency comes last.
    setup = _for_latency(at, _for_freshness(at, for_load, among("stores", "workers")), among("api_processes", "stores"))
    impl = least.forecast.choice.impl
    return Sized(at(setup), setup, processes_of(setup, impl) - processes_of(for_load, impl))


def worst_use(demand: Demand) -> float:
    """The share of the limit that may be used, allowing for the model's error."""
    return demand.high / demand.limit if demand.high is not None and demand.limit else math.inf


def _for_load(at: _ForecastAt, setup: Setup, keys: Collection[str]) -> Setup:
    for _ in range(_ROUNDS):
        factors = {key: factor for key in keys if (factor := _overload(at(setup), setup, key)) > 1}
        larger = _scaled(setup, factors)
        # Every replica repeats the fan-out, so there more processes may gain nothing.
        is_useless = setup.is_replicated and any(
            _overload(at(larger), larger, key) > max(1, _LEAST_GAIN * factor) for key, factor in factors.items()
        )
        if is_useless or larger == setup:
            break
        setup = larger
    return setup


def _overload(each: Forecast, setup: Setup, key: str) -> float:
    """Above 1 if these processes are more than half busy, or hold too much."""
    busy = next(demand.use for demand in each.demands if demand.name == _RESOURCES[key])
    held = each.memory_by_role_mb[STORE] / setup.stores / MOST_MB_PER_PROCESS
    return max(busy / BUSY, held if key == "stores" else 0)


def _for_latency(at: _ForecastAt, setup: Setup, keys: Collection[str]) -> Setup:
    def is_open(each: Forecast) -> bool:
        delays = [demand for demand in each.demands if demand.unit == "ms" and not demand.name.startswith(FRESHNESS)]
        return any(demand.verdict != "meets" for demand in delays)

    if keys and is_open(at(setup)) and not at(setup).falls_behind:
        for factors in [*({key: 1.5} for key in keys), *(dict.fromkeys(keys, factor) for factor in (1.5, 3))]:
            if not is_open(at(larger := _scaled(setup, factors))):
                return larger
    return setup


def _for_freshness(at: _ForecastAt, least: Setup, keys: Collection[str]) -> Setup:
    """Grows workers and shards together, and then takes back what is not needed of each."""
    setup = least
    for _ in range(_ROUNDS):
        if not _FRESHNESS_USED < (used := _freshness_used(at(setup))) < math.inf:
            break
        larger = _scaled(setup, dict.fromkeys(keys, used / _FRESHNESS_USED / _LEAST_GAIN))
        if _freshness_used(at(larger)) > max(_FRESHNESS_USED, _LEAST_GAIN * used):
            break
        setup = larger
    if setup == least or (reached := _freshness_used(at(setup))) > 1:
        return least
    allowed = min(1, max(_FRESHNESS_USED, reached / _LEAST_GAIN * (reached > _FRESHNESS_USED)))
    for key in keys:
        too_few = count = getattr(least, key)
        for _ in range(_HALVINGS + 1):
            if _freshness_used(at(fewer := replace(setup, **{key: count}))) <= allowed:
                setup = fewer
            else:
                too_few = count
            count = math.ceil(math.sqrt(too_few * getattr(setup, key)))
    return setup


def _freshness_used(each: Forecast) -> float:
    return max((worst_use(demand) for demand in each.demands if demand.name.startswith(FRESHNESS)), default=0)


def _scaled(setup: Setup, factors: dict[str, float]) -> Setup:
    counts = {key: math.ceil(min(MOST_PROCESSES, getattr(setup, key) * factor)) for key, factor in factors.items()}
    return replace(setup, **counts)
