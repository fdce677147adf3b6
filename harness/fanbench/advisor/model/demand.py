"""From work and costs to CPU and memory, to how busy each part is, and to the pace of deliveries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fanbench.advisor.model.costs import API, GENERATOR, SERVING, STORE, WORKER, Costs, priced
from fanbench.advisor.model.scenario import Scenario, Setup
from fanbench.advisor.model.work import PULL, Work, shared, takes_turns

Totals = dict[str, float]

API_PROCESSES, SHARDS, WORKERS, CORES = "API processes", "store", "workers", "cores"
# A process that has slept is slow to start. Requests that come within this time of each other wake it only once.
_WAKING_S = 0.0005
# Code that has not run for about this long has left the processor's caches.
_COOLING_S = 0.03
_EVICTING_READS = 5
# A job is taken, its followers are fetched, and it is finished. Each batch of writes takes one more.
_TRIPS_OF_A_JOB = 3
_WARM_USERS = 10_000
_MOST_BUSY = 0.99
_SATURATION_STEPS = 8
_IDLING = ("api_seconds", "worker_seconds")
_WAKINGS = ("api_wakings", "store_wakings", "cold_reads", "cold_posts", "cold_jobs")


def answering_amounts(work: Work, scenario: Scenario, polls: float = 0) -> Totals:
    """What requests take. Polls are reads that find next to nothing."""
    setup, duration_s = work.setup, scenario.duration_s
    amounts = {name: float(amount) for name, amount in work.answering.items()}
    amounts["reads"] += polls
    amounts["requests"] = amounts["reads"] + amounts["posts"]
    # A post among many reads finds that they have pushed its code and data out of the processor's caches.
    between = amounts["reads"] / (amounts["reads"] + _EVICTING_READS * amounts["posts"] or 1)
    amounts["posts_among_reads"] = between * amounts["posts"]
    amounts["jobs_among_reads"] = between * float(work.delivering.get("posts_queued", 0))
    amounts["api_seconds"] = setup.api_processes * duration_s
    amounts["worker_seconds"] = setup.workers * duration_s * _has_workers(work)
    return amounts | _wakings(amounts, work, duration_s, 1)


def _wakings(amounts: Mapping[str, float], work: Work, duration_s: float, times: float) -> Totals:
    """If the load were so many `times` as high. They grow more slowly than it does."""
    setup, requests = work.setup, amounts["requests"]
    trips = amounts["posts"] if setup.is_replicated else requests + amounts["other_shards"]
    jobs, workers = work.delivering.get("posts_queued", 0), setup.replicas if setup.is_replicated else setup.workers
    each = (
        (requests, setup.api_processes, _WAKING_S),
        (trips, setup.stores, _WAKING_S),
        (amounts["reads"], setup.api_processes, _COOLING_S),
        (amounts["posts"], setup.api_processes, _COOLING_S),
        (jobs, workers, _COOLING_S),
    )
    return {
        name: shared(times * float(events), duration_s * processes, window_s)
        for name, (events, processes, window_s) in zip(_WAKINGS, each, strict=True)
    }


def delivering_amounts(counts: Mapping[str, float], scenario: Scenario, setup: Setup) -> Totals:
    amounts = {name: float(counts.get(name, 0)) for name in ("posts_queued", "splits", "jobs", "batches", "deliveries")}
    # The more inboxes a server holds, the more often a write misses the processor's caches.
    misses = math.log10(1 + scenario.population.users / setup.stores / _WARM_USERS)
    active = float(counts.get("deliveries_to_active", 0))
    # A batch of writes is split among the shards of its followers.
    size = amounts["deliveries"] / (amounts["batches"] or 1)
    further = amounts["batches"] * max(0, setup.stores * (1 - (1 - 1 / setup.stores) ** size) - 1)
    return amounts | {"deliveries_to_active": active, "cold_deliveries": active * misses, "shard_writes": further}


def amounts_of(work: Work, scenario: Scenario, polls: float = 0) -> Totals:
    """Everything that has a price in CPU."""
    steady, bursts = (delivering_amounts(each, scenario, work.setup) for each in (work.delivering, work.bursting))
    return answering_amounts(work, scenario, polls) | {name: steady[name] + bursts[name] for name in steady}


def held_by_role(work: Work) -> dict[str, Totals]:
    setup, held = work.setup, {name: float(amount) for name, amount in work.held.items()}
    copies = {API: setup.api_processes, STORE: 1 + held["second_snapshots"], WORKER: 0}
    processes = {API: setup.api_processes, STORE: setup.stores, WORKER: setup.workers * _has_workers(work)}
    return {
        role: {name: amount * copies[role] for name, amount in held.items()} | {"processes": processes[role]}
        for role in SERVING
    }


def memory_by_role(work: Work, costs: Costs) -> Totals:
    return {role: priced(costs.memory_bytes.get(role, {}), held) for role, held in held_by_role(work).items()}


def _has_workers(work: Work) -> bool:
    return work.impl != PULL and not work.setup.is_replicated


@dataclass(frozen=True)
class DeliveryPace:
    """Seconds for one delivery of a large fan-out, on cores and stores that serve requests as well."""

    worker_s: float
    store_s: float
    waiting_s: float
    cores_s: float
    """Of the cores that all share, if they do."""
    setup: Setup

    @property
    def alone_per_s(self) -> float:
        """Deliveries of one job that has everything to itself."""
        return min(self.unhindered_per_s, self.setup.delivery_cap or math.inf)

    @property
    def unhindered_per_s(self) -> float:
        return _inverse(self.worker_s + self.store_s + self.waiting_s)

    @property
    def shared_per_s(self) -> float:
        """What the stores and the shared cores allow, for which separate workers queue."""
        return min(self.setup.stores * _inverse(self.store_s), _inverse(self.cores_s))

    @property
    def by_cpu_per_s(self) -> float:
        """What the workers' and the stores' cores allow to all jobs together."""
        setup = self.setup
        processes = 1 if setup.is_replicated else setup.workers
        return min(processes * _inverse(self.worker_s), self.shared_per_s)

    @property
    def by_rule_per_s(self) -> float:
        """What the caps and the links allow."""
        setup = self.setup
        link_s = 8 * setup.message_bytes / ((setup.link_gbit_per_s or math.inf) * 1e9)
        return min(setup.workers * (setup.delivery_cap or math.inf), setup.group_zones * _inverse(link_s))


class CpuLoad:
    """One strategy's CPU in one scenario."""

    def __init__(self, work: Work, scenario: Scenario, costs: Costs, polls: float = 0) -> None:
        self.work, self.scenario, self.costs, self._setup = work, scenario, costs, work.setup
        self._amounts = answering_amounts(work, scenario, polls)
        self.answering = self._cores(self._amounts)
        self._delivering = self._cores(delivering_amounts(work.delivering, scenario, work.setup))
        self.steady = {role: cores + self._delivering[role] for role, cores in self.answering.items()}
        self.cores = self.steady
        """By role. This has the bursts that are not rare, and `steady` has none."""
        if work.bursting.get("jobs"):
            bursts = self._cores(delivering_amounts(work.bursting, scenario, work.setup))
            self.cores = {role: cores + bursts[role] for role, cores in self.steady.items()}
        self.requests_per_s = self._amounts["requests"] / scenario.duration_s
        self.busy = self._busy(self.steady, 1)
        """The share of each resource that the steady load uses."""

    def _cores(self, amounts: Mapping[str, float]) -> Totals:
        return {role: self.costs.cpu_s(role, amounts) / self.scenario.duration_s for role in (*SERVING, GENERATOR)}

    @property
    def cpu_ms(self) -> float:
        return 1000 * sum(self.cores[role] for role in SERVING) / (self.requests_per_s or math.inf)

    def pace(self, to_active: float = 1) -> DeliveryPace:
        """`to_active` is the share of the followers who are not passive."""
        setup, costs, answering = self._setup, self.costs, self.answering
        batches, jobs = 1 / setup.batch_size, takes_turns(self.work.impl, setup) / setup.scan_size
        counts = {"deliveries": 1, "deliveries_to_active": to_active, "batches": batches, "jobs": jobs}
        one = delivering_amounts(counts, self.scenario, setup)
        worker_s, store_s = (costs.fan_out_factor * costs.cpu_s(role, one) for role in (WORKER, STORE))
        waiting_s = setup.write_latency_s
        if setup.is_replicated:
            worker_s = costs.fan_out_factor * costs.cpu_s(API, one)
        else:
            waiting_s += setup.rtt_s * (batches + _TRIPS_OF_A_JOB * jobs)
        taken = sum(answering.values()) / (setup.cores or math.inf)
        return DeliveryPace(
            worker_s * _slowdown(answering[API] / setup.api_processes * setup.is_replicated),
            store_s * _slowdown(answering[STORE] / setup.stores),
            waiting_s,
            setup.replicas * (worker_s + store_s) * _slowdown(taken) / (setup.cores or math.inf),
            setup,
        )

    def _busy(self, cores: Mapping[str, float], times: float) -> Totals:
        setup, counts = self._setup, self.work.delivering
        per_s = times / setup.replicas / self.scenario.duration_s
        deliveries = per_s * float(counts.get("deliveries", 0))
        trips = per_s * float(_TRIPS_OF_A_JOB * counts.get("jobs", 0) + counts.get("batches", 0))
        under_way = deliveries * setup.write_latency_s
        if _has_workers(self.work):
            under_way += trips * setup.rtt_s + cores[WORKER] + times * self._delivering[STORE]
        allowed_per_s = DeliveryPace(0, 0, 0, 0, setup).by_rule_per_s
        shares = {
            API_PROCESSES: cores[API] / setup.api_processes,
            SHARDS: cores[STORE] / setup.stores,
            WORKERS: max(under_way / setup.slots, cores[WORKER] / setup.workers, deliveries / allowed_per_s),
        }
        return shares | ({CORES: sum(cores.values()) / setup.cores} if setup.cores else {})

    def busy_at(self, times: float) -> Totals:
        """If the steady load were so many `times` as high."""
        if times == 1:
            return self.busy
        waking = self._cores(_wakings(self._amounts, self.work, self.scenario.duration_s, times))
        idle, growing = self._idle_and_growing
        return self._busy({role: idle[role] + times * growing[role] + waking[role] for role in waking}, times)

    @cached_property
    def _idle_and_growing(self) -> tuple[Totals, Totals]:
        idle, woken = (self._cores({name: self._amounts[name] for name in names}) for names in (_IDLING, _WAKINGS))
        return idle, {role: cores - idle[role] - woken[role] for role, cores in self.steady.items()}

    def saturates_at_per_s(self) -> float | None:
        """Requests a second, in the same mix. It is found by the secant method, on logarithms."""
        if not self.requests_per_s or not (busiest := max(self.busy.values())):
            return None
        times, power = 1.0, 1.0
        for _ in range(_SATURATION_STEPS):
            if abs(busiest - 1) < 0.01:
                break
            step = busiest ** (-1 / power)
            times *= step
            before, busiest = busiest, max(self.busy_at(times).values())
            power = max(0.4, math.log(busiest / before) / math.log(step))
        return times / busiest * self.requests_per_s


def _inverse(seconds: float) -> float:
    return 1 / seconds if seconds else math.inf


def _slowdown(taken: float) -> float:
    return 1 / (1 - min(taken, _MOST_BUSY))
