"""Which of an author's groups a follower belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

from fanbench.systems.feed.api.habits import ACTIVE, TIERS
from fanbench_impls.feed.ports import Followers, Groups, UserId

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Ids = NDArray[np.int32]
    Tiers = NDArray[np.int8]

_REUSED_BELOW = 0.7
_GOLDEN_RATIO_64 = 0x9E3779B97F4A7C15


class Grouping(Protocol):
    @property
    def capacity(self) -> int | None:
        """The most followers that a group holds, or None if groups are not counted and never merged."""

    @property
    def begins_with_one_group(self) -> bool:
        """Whether a small author's followers are all in group 0."""

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None: ...

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None: ...

    def split(self, followers: "Ids", tiers: "Tiers") -> dict[int, "Ids"]:
        """Returns the groups that result when these followers join in this order. `tiers` is indexed by user id."""

    def in_order(self, groups: Iterable[int]) -> list[int]:
        """Sorts groups into the order of delivery."""

    def is_one_job(self, sizes: dict[int, int]) -> bool:
        """Says whether one worker should take all of these occupied groups."""

    def next_merge(self, groups: Groups) -> tuple[int, int] | None:
        """Returns two small groups to merge, the source first."""


def _hashed(follower: UserId, places: int) -> int:
    return (follower * _GOLDEN_RATIO_64 & 0xFFFFFFFFFFFFFFFF) * places >> 64


def _all_hashed(followers: "Ids", places: int) -> "NDArray[np.uint16]":
    """Does what `_hashed` does, in halves, since an array has no product of 128 bits."""
    high = followers.astype("u8")
    high *= _GOLDEN_RATIO_64
    low = high & 0xFFFFFFFF
    low *= places
    low >>= 32
    high >>= 32
    high *= places
    high += low
    high >>= 32
    return high.astype("u2")


def _by_label(followers: "Ids", labels: "NDArray[np.uint16]") -> dict[int, "Ids"]:
    order = labels.argsort(kind="stable")
    followers, labels = followers[order], labels[order]
    starts = [0, *((labels[1:] != labels[:-1]).nonzero()[0] + 1).tolist(), len(labels)]
    return {int(labels[start]): followers[start:end] for start, end in pairwise(starts) if start < end}


@dataclass(frozen=True)
class HashGroups:
    """Hashing needs no state, but it spreads even a small author's followers over every group."""

    groups: int
    capacity: None = None

    @property
    def begins_with_one_group(self) -> bool:
        return self.groups == 1

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.add(author, follower, _hashed(follower, self.groups), None)

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.remove(author, follower, _hashed(follower, self.groups))

    def split(self, followers: "Ids", tiers: "Tiers") -> dict[int, "Ids"]:
        return {0: followers} if self.groups == 1 else _by_label(followers, _all_hashed(followers, self.groups))

    def in_order(self, groups: Iterable[int]) -> list[int]:
        return sorted(groups)

    def is_one_job(self, sizes: dict[int, int]) -> bool:
        return len(sizes) == 1

    def next_merge(self, groups: Groups) -> None:
        return None


@dataclass(frozen=True)
class OneGroup(HashGroups):
    groups: int = 1


@dataclass(frozen=True)
class SequentialGroups:
    """Fills one group after another, in each lane. A lane is one tier in one zone; its groups are numbered in steps."""

    capacity: int
    by_tier: bool = False
    zones: int = 1

    @property
    def lanes(self) -> int:
        return self.zones * (len(TIERS) if self.by_tier else 1)

    @property
    def begins_with_one_group(self) -> bool:
        return self.lanes == 1

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None:
        # Nothing is known of a new follower's habits.
        lane = self._lane_of(follower, ACTIVE)
        # Another follow may take the last place between the read and the write.
        while True:
            place = next_group(self._within(await followers.groups(author), lane), self.capacity)
            if await followers.add(author, follower, place * self.lanes + lane, self.capacity):
                return

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.remove(author, follower, None)

    def split(self, followers: "Ids", tiers: "Tiers") -> dict[int, "Ids"]:
        lanes = {0: followers}
        if self.lanes > 1:
            labels = _all_hashed(followers, self.zones)
            labels += tiers[followers].astype("u2") * (self.by_tier * self.zones)
            lanes = _by_label(followers, labels)
        return {
            place * self.lanes + lane: members[start : start + self.capacity]
            for lane, members in lanes.items()
            for place, start in enumerate(range(0, len(members), self.capacity))
        }

    def in_order(self, groups: Iterable[int]) -> list[int]:
        return sorted(groups, key=lambda group: (group % self.lanes // self.zones, group))

    def is_one_job(self, sizes: dict[int, int]) -> bool:
        # Lanes must not turn a small author's post into many jobs.
        return len(sizes) == 1 or (self.lanes > 1 and sum(sizes.values()) <= self.capacity)

    def next_merge(self, groups: Groups) -> tuple[int, int] | None:
        for lane in sorted({group % self.lanes for group in groups.sizes}):
            if merge := next_merge(self._within(groups, lane), self.capacity):
                return merge[0] * self.lanes + lane, merge[1] * self.lanes + lane
        return None

    def _lane_of(self, follower: UserId, tier: int) -> int:
        return tier * self.by_tier * self.zones + _hashed(follower, self.zones)

    def _within(self, groups: Groups, lane: int) -> Groups:
        """Returns the groups of one lane, numbered by their places in it."""
        sizes = {group // self.lanes: size for group, size in groups.sizes.items() if group % self.lanes == lane}
        place, current_lane = divmod(groups.current, self.lanes)
        return Groups(sizes, place if current_lane == lane else max(sizes, default=0))


def next_group(groups: Groups, capacity: int) -> int:
    """Picks the current group until it is full, then the smallest one below 70%, and otherwise a new one."""
    if groups.sizes.get(groups.current, 0) < capacity:
        return groups.current
    size, thinnest = min((size, group) for group, size in groups.sizes.items())
    return thinnest if size < capacity * _REUSED_BELOW else max(groups.sizes) + 1


def next_merge(groups: Groups, capacity: int) -> tuple[int, int] | None:
    """Returns the two smallest groups, the source first, if together they would still be small enough to reuse."""
    occupied = sorted((size, group) for group, size in groups.sizes.items() if size)
    if len(occupied) < 2 or occupied[0][0] + occupied[1][0] > capacity * _REUSED_BELOW:
        return None
    return occupied[0][1], occupied[1][1]
