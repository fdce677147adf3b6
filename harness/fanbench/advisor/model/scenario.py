"""One question for the model: who the users are, what they do, and what serves them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from fanbench.advisor.forecast import Choice
from fanbench.advisor.model.costs import MEMORY_LOG, REDIS
from fanbench.advisor.model.population import Population
from fanbench.core.units import Count, Duration, Rate, Size
from fanbench.core.workload import Workload
from fanbench.inputs.tables import keys_of, read_table
from fanbench.systems.feed.api.settings import CACHED_STORES, Settings
from fanbench.systems.feed.dataset import views_and_posts
from fanbench.systems.feed.spec import Operation

MOST_PROCESSES = 100_000
LONG_RUN_S = 600
Many = Annotated[Count, Meta(ge=1, le=MOST_PROCESSES)]
RARE_BURST_AT = 0.2
"""As a share of the duration."""


class _Settable(Settings, frozen=True, kw_only=True):
    """The feed's settings, for a deployment of any size."""

    api_processes: Many = 1
    workers: Many = 4
    stores: Many = 1
    """Shards, over which the data is spread evenly, each using one core."""
    cores: Annotated[Count, Meta(ge=0, le=1_000_000)] = 0
    """That all processes share; 0 gives each its own."""
    write_latency_s: Duration = msgspec.field(name="write_latency", default=0.0)
    """What a worker waits for each inbox, beyond the CPU that it takes."""
    message_bytes: Size = msgspec.field(name="message", default=0)
    link_gbit_per_s: Rate = 0.0
    """Each zone's link, over which a message goes to each follower; 0 is no limit."""


SETUP_KEYS = keys_of(_Settable)


class Setup(_Settable, frozen=True, kw_only=True):
    """The settings, with what the workload says of its store."""

    store: str = REDIS
    rtt_s: float = 0

    @property
    def is_replicated(self) -> bool:
        """Whether each API process holds all the data and repeats the fan-out."""
        return self.store == MEMORY_LOG

    @property
    def replicas(self) -> int:
        return self.api_processes if self.is_replicated else 1

    @property
    def has_caches(self) -> bool:
        return self.store in CACHED_STORES and bool(self.post_cache_bytes or self.timeline_cache_bytes)

    @property
    def slots(self) -> int:
        """Jobs that can be under way at once."""
        return self.workers * self.worker_concurrency

    def on(self, store: str) -> "Setup":
        return msgspec.structs.replace(self, store=store, stores=1 if store == MEMORY_LOG else self.stores)

    def for_choice(self, choice: Choice) -> "Setup":
        return msgspec.structs.replace(self, **choice.settings).on(choice.store or self.store)


class Burst(NamedTuple):
    at_s: float
    author: int
    """A row of the population's authors."""
    is_rare: bool = False
    """It is held to the limits, and adds nothing to the long-run work."""
    spreads_s: float = 0
    """How long it takes to reach the last follower."""

    def seen_s(self, until_s: float) -> float:
        """For how long the average follower has had the post by then."""
        since_s = max(0, until_s - self.at_s)
        return since_s - self.spreads_s / 2 if since_s >= self.spreads_s else since_s**2 / self.spreads_s / 2


@dataclass(frozen=True, kw_only=True)
class Scenario:
    population: Population
    setup: Setup
    reads_per_s: float
    posts_per_s: float
    duration_s: float
    warmup_s: float = 0
    bursts: tuple[Burst, ...] = ()
    surge_reads: float = 0
    """On top of the steady ones, in all."""
    peak_factor: float = 1
    limits_s: Mapping[str, float] = field(default_factory=dict)
    memory_limit_bytes: int | None = None

    @property
    def reads(self) -> float:
        return self.reads_per_s * self.duration_s + self.surge_reads

    @property
    def posts(self) -> float:
        """Without the bursts."""
        return self.posts_per_s * self.duration_s

    @property
    def regular_bursts(self) -> list[Burst]:
        return [burst for burst in self.bursts if not burst.is_rare]

    def on(self, store: str) -> "Scenario":
        return replace(self, setup=self.setup.on(store))

    def with_rare_burst(self) -> "Scenario":
        """The top account posts, unless a celebrity does anyway."""
        rare = Burst(self.duration_s * RARE_BURST_AT, self.population.top_celebrity, is_rare=True)
        return replace(self, bursts=self.bursts or (rare,))

    def with_bursts_spreading(self, seconds: float) -> "Scenario":
        return replace(self, bursts=tuple(burst._replace(spreads_s=seconds) for burst in self.bursts))

    def at_rates(self, reads_per_s: float, posts_per_s: float) -> "Scenario":
        surge_reads = self.surge_reads * reads_per_s / (self.reads_per_s or 1)
        return replace(self, reads_per_s=reads_per_s, posts_per_s=posts_per_s, surge_reads=surge_reads)


def setup_of(settings: Mapping[str, Any], store: str) -> Setup:
    given = read_table(dict(settings), _Settable, "settings")
    return Setup(**msgspec.structs.asdict(given)).on(store.strip().lower())


def scenario_of(workload: Workload, population: Population, setup: Setup) -> Scenario:
    load, events = workload.load, workload.traffic_events.values()
    ramp = (load.ramp.start + load.ramp.end) / 2 if load.ramp else 1
    reads_per_s, posts_per_s = (ramp * rate for rate in views_and_posts(load))
    surges = [(event.read_surge, event.at_s) for event in events if event.read_surge]
    surge_s = sum((surge.factor - 1) * min(surge.lasting_s, load.duration_s - at_s) for surge, at_s in surges)
    celebrities, store = population.celebrities, workload.store
    setup = msgspec.structs.replace(setup, rtt_s=store.rtt_s, stores=store.shards or setup.stores).on(setup.store)
    return Scenario(
        population=population,
        setup=setup,
        reads_per_s=reads_per_s,
        posts_per_s=posts_per_s,
        duration_s=load.duration_s,
        warmup_s=load.warmup_s,
        bursts=tuple(
            Burst(event.at_s, celebrities[min(number, len(celebrities)) - 1])
            for event in events
            if event.kind == "celebrity_post"
            for number in event.celebrities
        ),
        surge_reads=surge_s * ramp * load.per_second.get(Operation.read_feed.name, 0),
        peak_factor=max((surge.factor for surge, _ in surges), default=1),
        limits_s=workload.limits,
    )


def left_out(workload: Workload, setup: Setup) -> list[str]:
    """What the workload has, and the model does not."""
    modelled = (Operation.read_feed.name, Operation.publish.name)
    features = {
        "page_cache": setup.page_cache_s,
        "skip_inactive_after": setup.skip_inactive_after_s,
        "replica_lag": setup.replica_lag_s,
        "faults": workload.faults,
        "a ramp": workload.load.ramp,
    }
    operations = [name for name, rate in workload.load.per_second.items() if rate and name not in modelled]
    return [*operations, *(name for name, is_on in features.items() if is_on)]
