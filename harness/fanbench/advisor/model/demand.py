"""From work and costs to CPU, to how busy each part is, and to the pace of deliveries."""

import math
from dataclasses import dataclass

from fanbench.advisor.model.costs import API, GENERATOR, SERVING, STORE, WORKER, Costs
from fanbench.advisor.model.scenario import Scenario, Setup
from fanbench.advisor.model.work import Work, cache_miss_factor, wakeups
from fanbench.core.summary import LIMIT_PERCENTILES

_DELIVERING = ("deliveries", "cold_deliveries", "jobs", "worker_calls")
_MOST_BUSY = 0.99
_MOST_PERCENT = 99.99


def amounts_of(work: Work, scenario: Scenario, polls: float = 0) -> dict[str, float]:
    """Everything that has a price in CPU. Polls are reads that find next to nothing."""
    amounts = {name: work.total(name) for name in {*work.reading, *work.posting}}
    requests = work.total("reads") + work.total("posts") + polls
    woken = wakeups(requests, scenario.duration_s, scenario.setup.api_processes)
    return amounts | {"reads": work.total("reads") + polls, "requests": requests, "wakings": woken}


@dataclass(frozen=True)
class DeliveryPace:
    """Seconds for one delivery or job, on cores and stores that serve requests as well."""

    worker_s: float
    store_s: float
    job_s: float
    setup: Setup

    @property
    def slots(self) -> int:
        return self.setup.workers * self.setup.worker_concurrency

    @property
    def alone_per_s(self) -> float:
        """Deliveries of one job that has everything to itself."""
        working_s = self.worker_s + self.store_s + self.setup.write_latency_s
        return min(_inverse(working_s), self.setup.delivery_cap or math.inf, self._links_per_s)

    @property
    def together_per_s(self) -> float:
        setup = self.setup
        return min(
            self.slots * self.alone_per_s,
            setup.workers * min(setup.delivery_cap or math.inf, _inverse(self.worker_s)),
            setup.stores * _inverse(self.store_s),
            (setup.cores or math.inf) * _inverse(self.worker_s + self.store_s),
            self._links_per_s,
        )

    @property
    def link_s(self) -> float:
        return 8 * self.setup.message_bytes / ((self.setup.link_gbit_per_s or math.inf) * 1e9)

    @property
    def _links_per_s(self) -> float:
        return self.setup.group_zones * _inverse(self.link_s)


class CpuLoad:
    """One strategy's CPU in one scenario."""

    def __init__(self, work: Work, scenario: Scenario, setup: Setup, costs: Costs, polls: float = 0) -> None:
        self._work, self._scenario, self._setup, self._costs = work, scenario, setup, costs
        amounts = amounts_of(work, scenario, polls)
        answering = {name: amount for name, amount in amounts.items() if name not in _DELIVERING}
        roles = (*SERVING, GENERATOR)
        self.cores = {role: costs.cpu_s(role, amounts) / scenario.duration_s for role in roles}
        self._answering = {role: costs.cpu_s(role, answering) / scenario.duration_s for role in roles}
        self._requests_per_s = amounts["requests"] / scenario.duration_s

    @property
    def cpu_ms(self) -> float:
        return 1000 * sum(self.cores[role] for role in SERVING) / (self._requests_per_s or math.inf)

    @property
    def pace(self) -> DeliveryPace:
        setup, costs = self._setup, self._costs
        shared = _slowdown(sum(self._answering.values()) / (setup.cores or math.inf))
        misses = cache_miss_factor(self._scenario)
        one = {"deliveries": 1, "cold_deliveries": misses, "worker_calls": 3 / setup.batch_size}
        job = {"jobs": 1, "worker_calls": 3}
        return DeliveryPace(
            costs.cpu_s(WORKER, one) * shared,
            costs.cpu_s(STORE, one) * max(shared, _slowdown(self._answering[STORE] / setup.stores)),
            costs.cpu_s(WORKER, job) + costs.cpu_s(STORE, job),
            setup,
        )

    def busy(self) -> dict[str, float]:
        """The share of each resource that is used, in the long run."""
        setup, pace = self._setup, self.pace
        deliveries_per_s, jobs_per_s = (
            self._work.total(name) / self._scenario.duration_s for name in ("deliveries", "jobs")
        )
        delivering = max(
            deliveries_per_s / pace.together_per_s,
            (deliveries_per_s / pace.alone_per_s + jobs_per_s * pace.job_s) / pace.slots,
        )
        shares = {
            "API processes": self.cores[API] / setup.api_processes,
            "store": self.cores[STORE] / setup.stores,
            "workers": delivering,
        }
        return shares | ({"cores": sum(self.cores.values()) / setup.cores} if setup.cores else {})

    def queueing_ms(self, percentile: str) -> float | None:
        """A read's latency if nothing but other work held it up. None if that work never ends."""
        setup, peak = self._setup, self._scenario.peak_factor
        busy = self.busy()
        del busy["workers"]
        if max(busy.values()) >= 1:
            return None
        beyond = 1 - min(LIMIT_PERCENTILES[percentile], _MOST_PERCENT) / 100
        service_s = (self._answering[API] + self._answering[STORE]) / (self._requests_per_s or math.inf)
        busiest = min(max(busy.values()) * peak, _MOST_BUSY)
        waiting_s = service_s * (_slowdown(busiest) - 1) * -math.log(beyond)
        looks = {"looks": self._work.looks_p99 * (beyond <= 0.01)}
        heavy_s = self._costs.cpu_s(API, looks) + self._costs.cpu_s(STORE, looks)
        delivering = (self.cores[STORE] - self._answering[STORE]) / setup.stores
        behind_batch_s = setup.batch_size * self.pace.store_s * min(1, delivering / beyond / 10)
        return 1000 * (service_s + waiting_s + heavy_s + behind_batch_s)

    def latency_ms(self, percentile: str) -> float | None:
        queueing_ms, factors = self.queueing_ms(percentile), self._costs.latency_factors
        # Only p50 and p99 are calibrated. Between them, the factor is a weighted geometric mean.
        weight = {"p50": 0.0, "p90": 0.5, "p95": 0.65}.get(percentile, 1.0)
        return queueing_ms and queueing_ms * math.pow(factors["p50"], 1 - weight) * math.pow(factors["p99"], weight)


def _inverse(seconds: float) -> float:
    return 1 / seconds if seconds else math.inf


def _slowdown(taken: float) -> float:
    return 1 / (1 - min(taken, _MOST_BUSY))
