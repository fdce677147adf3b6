"""How long a post takes to reach its last follower."""

import itertools
import math

import numpy as np

from fanbench.advisor.forecast import FanOut
from fanbench.advisor.model.demand import WORKERS, CpuLoad
from fanbench.advisor.model.work import GROUPED, groups_of, largest_group, takes_turns
from fanbench.systems.feed.api.habits import ACTIVE, TIERS, tiers_of

# Jobs queue for the store before it is full. The higher this power, the more sharply one bound gives way to the other.
_SHARPNESS = 1.5
_LEAST_SHARE = 1e-6


class Spreading:
    """Posts that are made at one moment, each given by its deliveries."""

    def __init__(self, load: CpuLoad, posts: list[float], to_active: float = 1) -> None:
        impl, setup, pace = load.work.impl, load.work.setup, load.pace(to_active)
        posts = [deliveries for deliveries in posts if deliveries]
        groups, in_jobs = (each.tolist() for each in groups_of(np.array(posts), impl, setup))
        groups = [max(1, count) for count in groups]
        self.deliveries, in_turns = sum(posts), takes_turns(impl, setup)
        self.jobs = len(posts) + sum(
            (size > setup.scan_size) * count * math.ceil(size / count / setup.scan_size) if in_turns else own * count
            for size, count, own in zip(posts, groups, in_jobs, strict=True)
        )
        self.worker_s = self.deliveries / pace.alone_per_s
        at_once = min(setup.slots, sum(groups))
        self.holds_others_up = at_once == setup.slots and not in_turns
        # A last round that few workers share takes as long as a full one.
        rounds = math.ceil(sum(groups) / setup.slots)
        largest = largest_group(max(posts, default=0), impl, setup)
        in_series = max(rounds * self.deliveries / (sum(groups) or 1), largest)
        own_s = in_series / pace.unhindered_per_s
        if at_once > 1 and not setup.is_replicated:
            own_s = (own_s**_SHARPNESS + (self.deliveries / pace.shared_per_s) ** _SHARPNESS) ** (1 / _SHARPNESS)
        queued_s = max(own_s, self.deliveries / pace.by_cpu_per_s)
        ordinary_per_s = float(load.work.delivering.get("deliveries", 0)) / setup.replicas / load.scenario.duration_s
        if self.holds_others_up:
            ordinary_per_s = 0
        # Ordinary posts take their share of whatever the burst fills.
        by_rule_s = self.deliveries / pace.by_rule_per_s / _left(ordinary_per_s / pace.by_rule_per_s)
        of_slots = load.busy[WORKERS] * (at_once == setup.slots and in_turns)
        queued_s /= _left(max(ordinary_per_s / pace.by_cpu_per_s, of_slots))
        self.seconds: float = max(queued_s, by_rule_s, in_series / pace.alone_per_s)


def _left(taken: float) -> float:
    return max(1 - taken, _LEAST_SHARE)


def fan_out_of(load: CpuLoad) -> FanOut:
    """Of the scenario's bursts. One that comes while another is being delivered shares the workers with it."""
    work, scenario = load.work, load.scenario
    passive, pushed = scenario.population.authors.passive, work.pushed
    spreadings, completion_s, free_at_s = [], 0.0, 0.0
    for at_s, bursts in itertools.groupby(sorted(scenario.bursts), key=lambda burst: burst.at_s):
        authors = [burst.author for burst in bursts]
        to_active = max(0, 1 - float(passive[authors].sum() / (pushed[authors].sum() or 1)))
        spreadings.append(spreading := Spreading(load, pushed[authors].tolist(), to_active))
        shared_s = spreading.deliveries / min((pace := load.pace(to_active)).by_cpu_per_s, pace.by_rule_per_s)
        free_at_s = max(free_at_s, at_s) + shared_s
        completion_s = max(completion_s, spreading.seconds, (free_at_s - at_s) * bool(spreading.deliveries))
    deliveries = round(sum(each.deliveries for each in spreadings))
    return FanOut(
        deliveries=deliveries,
        jobs=round(sum(each.jobs for each in spreadings)),
        completion_s=round(completion_s, 6),
        tiers_done_s=_tiers_done_s(load, completion_s),
        worker_s=round(sum(each.worker_s for each in spreadings), 3),
        sent_bytes=deliveries * work.setup.message_bytes,
        holds_others_s=round(completion_s, 6) * any(each.holds_others_up for each in spreadings),
    )


def _tiers_done_s(load: CpuLoad, completion_s: float) -> dict[str, float]:
    """Grouped delivers tier after tier."""
    population, work = load.scenario.population, load.work
    if not work.setup.group_tiers or work.impl != GROUPED:
        return {}
    tiers = tiers_of(population.readers.habit, 1 / population.users)
    readers = np.bincount(tiers, population.readers.many, len(TIERS)).astype(np.float64)
    readers[ACTIVE] += population.passive_users
    done_s = (completion_s * np.cumsum(readers) / readers.sum()).tolist()
    return {tier: round(at_s, 6) for tier, at_s, count in zip(TIERS, done_s, readers, strict=True) if count}
