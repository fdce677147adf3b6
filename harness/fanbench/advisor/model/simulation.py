"""A discrete-event simulation of the job queue, its workers, the stores and the zones' links."""

import itertools
import math
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import numpy as np
import simpy

from fanbench.advisor.forecast import FanOut
from fanbench.advisor.model.demand import DeliveryPace
from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.scenario import Scenario
from fanbench.advisor.model.work import GROUPED, PULL
from fanbench.core.deployment import CATCH_UP_S
from fanbench.core.summary import PERCENTILES, Percentiles
from fanbench.systems.feed.api.habits import TIERS, tiers_of

# These bound the events, and so the time, whatever the size. Beyond them, steps and posts are aggregated.
_MOST_STEPS, _MOST_GROUPS, _MOST_POSTS = 200_000, 100_000, 10_000
_AGGREGATES_PER_SLOT, _AGGREGATES = 20, (2_000, 10_000)

Process = Generator[simpy.Event, object, None]


@dataclass
class _Post:
    at_s: float
    deliveries: int
    is_burst: bool
    is_aggregate: bool = False
    jobs: int = 0
    worker_s: float = 0
    tiers_done_s: dict[int, float] = field(default_factory=dict)
    left: int = 0

    @property
    def done_s(self) -> float:
        return max(self.tiers_done_s.values(), default=self.at_s)


@dataclass
class _Group:
    left: int
    tier: int = 0
    zone: int | None = None
    """None for followers from all over."""


@dataclass
class _Job:
    post: _Post
    groups: deque[_Group] | None = None
    """None until the post has been split into groups."""
    round_robin: bool = False


def simulate(scenario: Scenario, impl: str, pushed: Floats, pace: DeliveryPace) -> FanOut:
    """`pushed` is the deliveries for one post of each author."""
    return _Simulation(scenario, impl, pushed, pace).run()


class _Simulation:
    def __init__(self, scenario: Scenario, impl: str, pushed: Floats, pace: DeliveryPace) -> None:
        self._scenario, self._impl, self._pushed, self._pace, self._setup = scenario, impl, pushed, pace, pace.setup
        self._random = np.random.default_rng(0)
        env = self._env = simpy.Environment()
        self._queue = simpy.Store(env)
        self._stores = simpy.Resource(env, self._setup.stores)
        self._cores = simpy.Resource(env, self._setup.cores) if self._setup.cores else None
        self._link_free_s = [0.0] * self._setup.group_zones
        self._paced_until_s = [0.0] * self._setup.workers
        self._bursts = [_Post(burst.at_s, round(pushed[burst.author]), True) for burst in scenario.bursts]
        self._ordinary: list[_Post] = []
        self._open = 0
        self._finished = env.event()
        posts = min(scenario.posts, _MOST_POSTS)
        deliveries = sum(post.deliveries for post in self._bursts) + posts * self._mean_deliveries()
        self._step = max(self._setup.batch_size, math.ceil(deliveries / _MOST_STEPS))
        self._tier_shares = self._shares_of_tiers() if self._setup.group_tiers else np.ones(1)

    def run(self) -> FanOut:
        for slot in range(self._pace.slots):
            self._env.process(self._work(slot % self._setup.workers))
        self._open = len(self._bursts) + 1
        for post in self._bursts:
            self._env.process(self._publish_at(post))
        self._env.process(self._post_steadily())
        self._env.run(self._finished)
        tiers = {tier: post.tiers_done_s[tier] - post.at_s for post in self._bursts[:1] for tier in post.tiers_done_s}
        deliveries = sum(post.deliveries for post in self._bursts)
        return FanOut(
            deliveries=deliveries,
            jobs=sum(post.jobs for post in self._bursts),
            completion_s=round(max((post.done_s - post.at_s for post in self._bursts), default=0), 6),
            tiers_done_s={TIERS[tier]: round(tiers[tier], 6) for tier in sorted(tiers) if len(self._tier_shares) > 1},
            worker_s=round(sum(post.worker_s for post in self._bursts), 3),
            sent_bytes=deliveries * self._setup.message_bytes,
            ordinary_ms=Percentiles(**{name: self._ordinary_ms(percent) for name, percent in PERCENTILES.items()}),
            ordinary_p95_ms=self._ordinary_ms(95),
        )

    def _publish_at(self, post: _Post) -> Process:
        yield self._env.timeout(post.at_s)
        self._publish(post)

    def _publish(self, post: _Post) -> None:
        post.left = post.deliveries
        if post.deliveries:
            self._queue.put(_Job(post))
        elif post.is_burst:
            self._close()

    def _close(self) -> None:
        self._open -= 1
        if not self._open:
            self._finished.succeed()

    def _post_steadily(self) -> Process:
        """Posts are timed from the first burst on, if they are too many to time them all."""
        scenario, env = self._scenario, self._env
        if self._impl != PULL and scenario.posts_per_s:
            timed_s = min(scenario.duration_s, _MOST_POSTS / scenario.posts_per_s)
            yield env.timeout(min([scenario.duration_s - timed_s, *(post.at_s for post in self._bursts)]))
            for deliveries in self._sizes(round(timed_s * scenario.posts_per_s)):
                yield env.timeout(self._random.exponential(1 / scenario.posts_per_s))
                self._ordinary.append(post := _Post(env.now, deliveries, False))
                self._open += bool(deliveries)
                self._publish(post)
            env.process(self._post_aggregates())
        self._close()

    def _post_aggregates(self) -> Process:
        """Keeps up the steady load for as long as a burst lasts. Aggregated posts are not timed, and grow over time."""
        per_s, env = self._scenario.posts_per_s * self._mean_deliveries(), self._env
        began_s, parts = env.now, np.clip(_AGGREGATES_PER_SLOT * self._pace.slots, *_AGGREGATES)
        while per_s:
            size = max(self._step, int(per_s * (env.now - began_s) / parts))
            yield env.timeout(size / per_s)
            self._queue.put(_Job(_Post(env.now, size, False, is_aggregate=True), deque([_Group(size)])))

    def _work(self, worker: int) -> Process:
        env = self._env
        while True:
            job = yield self._queue.get()
            assert isinstance(job, _Job)
            job.post.jobs += 1
            began_s = env.now
            if self._pace.job_s:
                yield env.timeout(self._pace.job_s)
            if job.groups is None:
                job.groups = self._split_into_jobs(job.post)
            while job.groups:
                yield from self._deliver(worker, job.post, job.groups[0])
                if not job.groups[0].left:
                    job.groups.popleft()
                if job.round_robin and job.groups:
                    self._queue.put(job)
                    break
            job.post.worker_s += env.now - began_s

    def _split_into_jobs(self, post: _Post) -> deque[_Group]:
        """Queues the jobs that follow, and returns what this one delivers itself."""
        setup = self._setup
        round_robin = self._impl == GROUPED and setup.fair_scheduling and post.deliveries > setup.scan_size
        is_small = setup.group_assignment == "sequential" and post.deliveries <= setup.group_size
        if self._impl != GROUPED or (is_small and not round_robin):
            return deque([_Group(post.deliveries)])
        groups = list(self._groups(post.deliveries))
        jobs = min(self._pace.slots, len(groups)) if round_robin else len(groups)
        for first in range(jobs):
            self._queue.put(_Job(post, deque(groups[first::jobs]), round_robin))
        return deque()

    def _groups(self, followers: int) -> Iterator[_Group]:
        """Yields tier after tier, and the zones of each tier in rotation."""
        setup = self._setup
        size = max(setup.group_size, math.ceil(followers / _MOST_GROUPS))
        if setup.group_assignment == "hash":
            size = math.ceil(followers / setup.hash_groups)
        for tier, in_tier in enumerate(_split(followers, self._tier_shares)):
            zones = _split(in_tier, np.full(setup.group_zones, 1 / setup.group_zones))
            for start, (zone, in_zone) in itertools.product(range(0, max(zones), size), enumerate(zones)):
                if start < in_zone:
                    yield _Group(min(size, in_zone - start), tier, zone)

    def _deliver(self, worker: int, post: _Post, group: _Group) -> Process:
        env, pace, setup = self._env, self._pace, self._setup
        least = setup.scan_size if self._impl == GROUPED and setup.fair_scheduling else 0
        step = max(self._step, least, post.deliveries // _MOST_STEPS)
        count = group.left if post.is_aggregate else min(group.left, step)
        if setup.delivery_cap:
            until_s = max(self._paced_until_s[worker], env.now - CATCH_UP_S, post.at_s) + count / setup.delivery_cap
            self._paced_until_s[worker] = until_s
            yield env.timeout(max(0, until_s - env.now))
        if pace.worker_s:
            yield from self._on_a_core(count * pace.worker_s)
        if pace.store_s:
            with self._stores.request() as request:
                yield request
                yield from self._on_a_core(count * pace.store_s)
        if setup.write_latency_s:
            yield env.timeout(count * setup.write_latency_s)
        group.left -= count
        post.tiers_done_s[group.tier] = max(post.tiers_done_s.get(group.tier, 0), self._sent(count, group.zone))
        post.left -= count
        if not post.left:
            self._close()

    def _on_a_core(self, seconds: float) -> Process:
        if self._cores is None:
            yield self._env.timeout(seconds)
        else:
            with self._cores.request() as request:
                yield request
                yield self._env.timeout(seconds)

    def _sent(self, count: int, zone: int | None) -> float:
        """When the last of these messages has left. A link sends them in the order in which they came."""
        if not self._pace.link_s:
            return float(self._env.now)
        zones = range(len(self._link_free_s)) if zone is None else [zone]
        for each in zones:
            self._link_free_s[each] = (
                max(self._link_free_s[each], self._env.now) + count / len(zones) * self._pace.link_s
            )
        return max(self._link_free_s[each] for each in zones)

    def _ordinary_ms(self, percent: float) -> float | None:
        delays_ms = [1000 * (post.done_s - post.at_s) for post in self._ordinary]
        return round(float(np.percentile(delays_ms, percent, method="inverted_cdf")), 3) if delays_ms else None

    def _mean_deliveries(self) -> float:
        authors = self._scenario.population.authors
        return float((authors.many * authors.share) @ self._pushed)

    def _sizes(self, posts: int) -> list[int]:
        """At even quantiles, so that the tail does not depend on luck."""
        authors, order = self._scenario.population.authors, np.argsort(self._pushed)
        running = np.cumsum((authors.many * authors.share)[order])
        rows = order[np.searchsorted(running, (np.arange(posts) + 0.5) / max(1, posts) * running[-1])]
        return [round(size) for size in self._random.permutation(self._pushed[rows]).tolist()]

    def _shares_of_tiers(self) -> Floats:
        population = self._scenario.population
        tiers = tiers_of(population.readers.habit, 1 / population.users)
        return np.bincount(tiers, population.readers.many, len(TIERS)) / float(population.readers.many.sum())


def _split(total: int, shares: Floats) -> list[int]:
    return [int(part) for part in np.diff(np.rint(np.cumsum(shares) * total), prepend=0)]
