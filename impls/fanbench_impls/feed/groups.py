"""Which of an author's groups a follower belongs to."""

from dataclasses import dataclass
from typing import Protocol

from fanbench_impls.feed.ports import Followers, Groups, UserId

_REUSED_BELOW = 0.7
_GOLDEN_RATIO_64 = 0x9E3779B97F4A7C15


class Grouping(Protocol):
    @property
    def capacity(self) -> int | None:
        """The most that a group holds, where groups are counted and can be merged."""

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None: ...

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None: ...

    def split(self, followers: list[UserId]) -> dict[int, list[UserId]]:
        """The groups that result when these join, in this order, and nobody leaves."""


@dataclass(frozen=True)
class HashGroups:
    """No bookkeeping, but even a small author's followers are spread over every group."""

    groups: int
    capacity: None = None

    def _group_of(self, follower: UserId) -> int:
        return (follower * _GOLDEN_RATIO_64 & 0xFFFFFFFFFFFFFFFF) * self.groups >> 64

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.add(author, follower, self._group_of(follower), None)

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.remove(author, follower, self._group_of(follower))

    def split(self, followers: list[UserId]) -> dict[int, list[UserId]]:
        if self.groups == 1:
            return {0: followers}
        groups: dict[int, list[UserId]] = {}
        for follower in followers:
            groups.setdefault(self._group_of(follower), []).append(follower)
        return groups


@dataclass(frozen=True)
class OneGroup(HashGroups):
    groups: int = 1


@dataclass(frozen=True)
class SequentialGroups:
    """Fills one group after another."""

    capacity: int

    async def join(self, followers: Followers, author: UserId, follower: UserId) -> None:
        # Another follow may take the last place between the look and the write.
        while True:
            group = next_group(await followers.groups(author), self.capacity)
            if await followers.add(author, follower, group, self.capacity):
                return

    async def leave(self, followers: Followers, author: UserId, follower: UserId) -> None:
        await followers.remove(author, follower, None)

    def split(self, followers: list[UserId]) -> dict[int, list[UserId]]:
        starts = range(0, len(followers), self.capacity)
        return {group: followers[start : start + self.capacity] for group, start in enumerate(starts)}


def next_group(groups: Groups, capacity: int) -> int:
    """The current group until it is full; then the thinnest one below 70%; else a new one."""
    if groups.sizes.get(groups.current, 0) < capacity:
        return groups.current
    size, thinnest = min((size, group) for group, size in groups.sizes.items())
    return thinnest if size < capacity * _REUSED_BELOW else max(groups.sizes) + 1


def next_merge(groups: Groups, capacity: int) -> tuple[int, int] | None:
    """The two thinnest groups, source first, if together they would still be thin enough to reuse."""
    occupied = sorted((size, group) for group, size in groups.sizes.items() if size)
    if len(occupied) < 2 or occupied[0][0] + occupied[1][0] > capacity * _REUSED_BELOW:
        return None
    return occupied[0][1], occupied[1][1]
