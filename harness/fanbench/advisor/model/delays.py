"""Bounds on the latency of requests and on the freshness of posts. Only a long fan-out has a modelled value."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fanbench.advisor.forecast import LEAST_TIMED_MS, FanOut
from fanbench.advisor.model.costs import API, STORE
from fanbench.advisor.model.demand import WORKERS, CpuLoad
from fanbench.advisor.model.fan_out import Spreading
from fanbench.analysis.limits import FRESHNESS
from fanbench.core.summary import LIMIT_PERCENTILES
from fanbench.systems.feed.probing import CELEBRITY, ORDINARY
from fanbench.systems.feed.spec import Operation

# `benchmarks/model_accuracy.py` holds every trial against the bounds that these give.
_WELL_BELOW_SATURATION = 0.85
_SLOW_REQUEST = 10
"""A slow request takes up to this many times what its own work and its turn in the queue explain."""
_STALL_MS = {50.0: 1, 90.0: 10, 95.0: 15, 99.0: 25, 99.9: 100, 100.0: 250}
"""By percentile, what the scheduler, the garbage collector and the store's other commands may add."""
_MOST_TRIPS = 4
_QUICKEST_SHARE = 0.2
"""Of the mean CPU of a request, which has the cost of waking."""
_POLLING_MS = 100
"""What probes may add, since they share a limited rate of polls."""


class Delay(NamedTuple):
    value_ms: float | None
    low_ms: float
    high_ms: float


_WITHOUT_END = Delay(None, math.inf, math.inf)


class Delays:
    def __init__(self, load: CpuLoad, fan_out: FanOut | None, cpu_factor: float, fan_out_factor: float) -> None:
        self._load, self._fan_out, self._cpu_factor, self._factor = load, fan_out, cpu_factor, fan_out_factor
        self._serving, self._at_peak = (
            max(share for name, share in load.busy_at(times).items() if name != WORKERS)
            for times in (1, load.scenario.peak_factor)
        )
        self._busiest = max(load.busy.values())

    def of(self, limit_name: str) -> Delay:
        subject, _, percentile = limit_name.rpartition(".")
        percent = LIMIT_PERCENTILES[percentile]
        return (
            self._of_posts(subject, percent) if subject.startswith(FRESHNESS) else self._of_requests(subject, percent)
        )

    def _of_requests(self, subject: str, percent: float) -> Delay:
        load, setup = self._load, self._load.work.setup
        if self._serving / self._cpu_factor >= 1:
            return _WITHOUT_END
        service_ms = 1000 * (load.answering[API] + load.answering[STORE]) / (load.requests_per_s or math.inf)
        is_local = setup.is_replicated and subject != Operation.publish.name
        low_ms = _QUICKEST_SHARE * service_ms / self._cpu_factor + 1000 * setup.rtt_s * (not is_local)
        busy = self._cpu_factor * self._at_peak
        if busy > _WELL_BELOW_SATURATION:
            return Delay(None, low_ms, math.inf)
        keen_ms = 1000 * sum(load.costs.cpu_s(role, load.work.keen_read) for role in (API, STORE))
        own_ms = _SLOW_REQUEST * self._cpu_factor * (service_ms / (1 - busy) + keen_ms)
        trips = 0 if is_local and subject == Operation.read_feed.name else _MOST_TRIPS
        return Delay(None, low_ms, own_ms + self._behind_batches_ms + 1000 * setup.rtt_s * trips + _STALL_MS[percent])

    @cached_property
    def _behind_batches_ms(self) -> float:
        """In a large fan-out, each trip to a shard may wait behind a batch of every job that is under way."""
        load, setup = self._load, self._load.work.setup
        jobs = min(setup.slots, max(1, self._largest.jobs - 1, self._fan_out.jobs - 1 if self._fan_out else 0))
        return (
            2000
            * self._factor
            * jobs
            / setup.stores
            * min(setup.batch_size, self._largest.deliveries)
            * load.pace().store_s
        )

    def _of_posts(self, subject: str, percent: float) -> Delay:
        """A limit on all posts is held against the largest author that is pushed, however seldom that one posts."""
        if self._busiest / self._cpu_factor >= 1:
            return _WITHOUT_END
        # Followers are reached evenly over the time of a fan-out.
        share, fan_out = percent / 100, self._fan_out
        if subject == f"{FRESHNESS}_{ORDINARY}":
            held_s = fan_out.holds_others_s if fan_out else 0
            value_s, most_s = 0.0, held_s + self._largest.seconds
            least_s = held_s / self._factor - (1 - share) * self._load.scenario.duration_s
        else:
            most_s = self._celebrity_s if subject == f"{FRESHNESS}_{CELEBRITY}" else self.slowest_post_s
            # While several groups are under way, the first followers are reached sooner than evenly.
            value_s, least_s = share * most_s, share**2 * most_s / self._factor
        seen_ms = _POLLING_MS + self._of_requests("", min(percent, 99.0)).high_ms
        high_ms = 1000 * most_s * self._factor + seen_ms if self._busiest * self._cpu_factor < 1 else math.inf
        if self._busiest >= 1:
            return Delay(None, 0, high_ms)
        value_ms, low_ms = (1000 * each if 1000 * each >= LEAST_TIMED_MS else 0 for each in (value_s, least_s))
        return Delay(value_ms or None, low_ms, high_ms)

    @cached_property
    def slowest_post_s(self) -> float:
        return max(self._celebrity_s, self._largest.seconds)

    @cached_property
    def _celebrity_s(self) -> float:
        if self._fan_out is not None:
            return self._fan_out.completion_s
        celebrities = list(self._load.scenario.population.celebrities)
        return Spreading(self._load, [float(self._load.work.pushed[celebrities].max())]).seconds

    @cached_property
    def _largest(self) -> Spreading:
        """The largest post that is not one of the bursts."""
        authors = self._load.scenario.population.authors
        largest = self._load.work.pushed * (authors.most_followers / np.maximum(authors.followers, 1e-9))
        largest[[burst.author for burst in self._load.scenario.bursts]] = 0
        largest[authors.passive > 0] = 0
        return Spreading(self._load, [float(largest.max())])
