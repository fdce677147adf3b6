"""The feed's settings. Every contender in a run gets the same ones."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from fanbench.core.units import SECONDS_PER_DAY, Count, Duration, Rate, Size
from fanbench.systems.feed.api.contract import MAX_PAGE_SIZE

Positive = Annotated[Count, Meta(ge=1)]
CacheSize = Annotated[int, Meta(ge=0, le=4_000_000_000, extra={"unit": "size"})]
MAX_ZONES = 100
CACHED_STORES = ("redis", "redis-cluster")
"""The stores on which `post_cache` and `timeline_cache` apply."""
_LEAST_CAPPED_BATCHES_PER_S = 50


class Settings(Struct, frozen=True, kw_only=True):
    celebrity_threshold: Positive = 10_000
    celebrity_list_size: Annotated[Count, Meta(ge=1, le=10_000)] = 100
    celebrity_list_life_s: Duration = field(name="celebrity_list_life", default=7.0 * SECONDS_PER_DAY)
    group_size: Positive = 10_000
    group_assignment: Literal["sequential", "hash"] = "sequential"
    hash_groups: Annotated[Count, Meta(ge=1, le=10_000)] = 16
    group_tiers: bool = False
    group_zones: Annotated[Count, Meta(ge=1, le=MAX_ZONES)] = 1
    fair_scheduling: bool = True
    push_cost: Annotated[float, Meta(ge=0, le=1e6)] = 3.0
    """What pushing one post to a reader costs the adaptive strategy, in reads of one pulled author."""
    review_after_views: Annotated[Count, Meta(ge=1, le=10_000)] = 100
    inbox_size: Annotated[Count, Meta(ge=1, le=100_000)] = 1_000
    inbox_life_s: Duration = field(name="inbox_life", default=3.0 * SECONDS_PER_DAY)
    skip_inactive_after_s: Duration = field(name="skip_inactive_after", default=0.0)
    page_size: Annotated[Count, Meta(ge=1, le=MAX_PAGE_SIZE)] = 20
    page_cache_s: Duration = field(name="page_cache", default=0.0)
    post_cache_bytes: CacheSize = field(name="post_cache", default=64_000_000)
    timeline_cache_bytes: CacheSize = field(name="timeline_cache", default=64_000_000)
    """On Redis, what each API process may keep of posts' bodies, and of authors' timelines; 0 is no cache."""
    api_processes: Annotated[Count, Meta(ge=1, le=256)] = 1
    workers: Annotated[Count, Meta(ge=1, le=256)] = 4
    worker_concurrency: Annotated[Count, Meta(ge=1, le=256)] = 1
    delivery_cap: Rate = 0.0
    """Deliveries a second for each worker; 0 is no cap."""
    job_lease_s: Duration = field(name="job_lease", default=10.0)
    db_connections: Annotated[Count, Meta(ge=1, le=256)] = 8
    """The connections to PostgreSQL of each API process."""
    replica_lag_s: Duration = field(name="replica_lag", default=0.0)
    """PostgreSQL's replica serves feed reads while it is no further behind than this; 0 is no replica."""
    post_memory_bytes: Size = field(name="post_memory", default=2_000_000_000)
    """memory-log refuses new posts once they take this much of each API process."""
    graph_memory_bytes: Size = field(name="graph_memory", default=5_000_000_000)
    """memory-log refuses new follows, mutes, blocks and readers once they take this much of each API process."""
    snapshot_every: Positive = 100_000
    """memory-log saves a snapshot, and trims its log, after this many writes."""

    def __post_init__(self) -> None:
        if self.group_assignment == "hash" and (self.group_tiers or self.group_zones > 1):
            raise ValueError('group_tiers and group_zones need group_assignment = "sequential"')
        if self.job_lease_s < 0.1:
            raise ValueError("job_lease must be at least 100ms, or workers take each other's jobs")
        if 0 < self.replica_lag_s < 0.25:
            raise ValueError("replica_lag must be 0 or at least 250ms, since the lag is measured only so finely")

    @property
    def active_window_s(self) -> float:
        """An inbox takes writes for this long after its last read."""
        return min(self.skip_inactive_after_s or self.inbox_life_s, self.inbox_life_s)

    @property
    def read_grain_ms(self) -> int:
        """Where noting a read is a write of its own, reads this close to the last noted one are not noted."""
        return round(self.active_window_s * 10)

    @property
    def staleness_s(self) -> float:
        """How far behind the acknowledged writes a read may be."""
        return self.page_cache_s + self.replica_lag_s

    @property
    def scan_size(self) -> int:
        """Followers that a worker fetches at a time. Writing to them holds the store for about a millisecond."""
        return 500

    @property
    def batch_size(self) -> int:
        """Inboxes that are written at a time. Under a cap they are fewer, so that deliveries flow evenly."""
        return min(self.scan_size, max(1, int(self.delivery_cap / _LEAST_CAPPED_BATCHES_PER_S or self.scan_size)))

    @property
    def cached_timelines(self) -> int:
        """Each takes 8 bytes for each post that a first page asks for, and 8 more for its latest post."""
        return self.timeline_cache_bytes // (8 * (self.page_size + 2))

    @property
    def inbox_kept(self) -> int:
        """A full inbox is cut back to this many entries, so that not every write pays for a trim."""
        return max(1, self.inbox_size * 4 // 5)
