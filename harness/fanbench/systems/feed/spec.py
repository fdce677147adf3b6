"""The `[dataset]` table of a feed workload, and the feed's operations."""

from enum import IntEnum
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from fanbench.core.units import Count, Rate, Share
from fanbench.inputs.tables import FileName
from fanbench.systems.feed.graph.graph import MAX_PASSIVE_USERS, MAX_USERS


class Operation(IntEnum):
    read_feed = 0
    read_more = 1
    publish = 2
    delete = 3
    follow = 4
    unfollow = 5
    mute = 6
    block = 7


class DatasetSpec(Struct, frozen=True, kw_only=True):
    users: Annotated[Count, Meta(ge=2, le=MAX_USERS)] = 10_000
    passive_users: Annotated[Count, Meta(ge=0, le=MAX_PASSIVE_USERS)] = 0
    """Further users, who make no traffic and follow nobody but celebrities. A graph file has none."""
    mean_followers: Rate = 200.0
    celebrities: Annotated[list[Annotated[Count, Meta(ge=1)]], Meta(max_length=100)] = []
    """Their follower counts. With a graph file, as many of its most followed accounts take their place."""
    followers_checked: Literal["sample", "all"] = "sample"
    """Which of the celebrities' followers have their feeds read after the drain."""
    heavy_reader_share: Share = 0.001
    heavy_reader_follows: Annotated[Count, Meta(ge=1)] = 2_000
    dormant_share: Share = 0.3
    activity_by_degree: Annotated[float, Meta(ge=-2, le=2)] = 0.0
    """Posting goes with followers, and reading with followees, to this power."""
    history_days: Annotated[float, Meta(ge=0, le=365)] = 3.0
    posts_per_day: Rate = 0.5
    loads_per_day: Annotated[float, Meta(gt=0, le=100_000)] = 10.0
    graph: FileName | None = None
    undirected: bool = False
    columns: str | UnsetType = UNSET
    """The graph file's FOLLOWER,FOLLOWEE. Unset, it is left out of a saved workload, which so equals older ones."""

    @property
    def active_followers(self) -> list[int]:
        """Each celebrity has the same share of the active users as of the passive ones."""
        share = self.users / (self.users + self.passive_users)
        return [min(round(followers * share), self.users - 1) for followers in self.celebrities]

    @property
    def passive_followers(self) -> list[int]:
        if not self.passive_users or self.graph is not None:
            return [0] * len(self.celebrities)
        return [total - active for total, active in zip(self.celebrities, self.active_followers, strict=True)]
