"""The author's side of the graph, which each replica derives for itself.

An author's row holds the current group, the number of groups, their names in order, where each ends, and then
the sorted slots of one group after another.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from fanbench_impls.feed.ports import Groups, Refill, UserId
from fanbench_impls.feed.stores.memory_log.columns import EMPTY_ROW, Row, RowTable, Users, place_in, with_slot
from fanbench_impls.feed.stores.memory_log.jobs import LocalJobs
from fanbench_impls.serving.work import current_context

_NO_GROUPS: Row = np.zeros(2, np.int32)


def packed(groups: Mapping[int, Row], current: int) -> Row:
    names = sorted(groups)
    head = np.array([current, len(names), *names, *accumulate(len(groups[name]) for name in names)], np.int32)
    return np.concatenate([head, *(groups[name] for name in names)], dtype=np.int32)


def _unpacked(row: Row) -> tuple[dict[int, Row], int]:
    current, groups = row[:2].tolist()
    names, ends = row[2 : 2 + 2 * groups].reshape(2, groups).tolist()
    members = row[2 + 2 * groups :]
    return {name: members[start:end] for name, start, end in zip(names, [0, *ends], ends, strict=False)}, current


def _group_of(groups: Mapping[int, Row], slot: int) -> int | None:
    return next((name for name, members in groups.items() if place_in(members, slot)[1]), None)


class LocalFollowers:
    def __init__(self, users: Users, jobs: LocalJobs) -> None:
        self._users = users
        self._jobs = jobs
        self.table = RowTable()

    def _row(self, author: UserId) -> Row:
        return self.table.rows.get(author, _NO_GROUPS)

    def total(self, author: UserId) -> int:
        row = self._row(author)
        return len(row) - 2 - 2 * row.item(1)

    async def count(self, author: UserId) -> int:
        return self.total(author)

    async def groups(self, author: UserId) -> Groups:
        groups, current = _unpacked(self._row(author))
        return Groups({name: len(members) for name, members in groups.items()}, current)

    async def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> bool:
        (groups, current), slot = _unpacked(self._row(author)), self._users.claim(follower)
        if _group_of(groups, slot) is None:
            members = groups.get(group, EMPTY_ROW)
            if capacity is not None:
                if len(members) >= capacity:
                    return False
                current = group
            self.table.put(author, packed(groups | {group: with_slot(members, slot, True)}, current))
        return True

    async def remove(self, author: UserId, follower: UserId, group: int | None) -> None:
        (groups, current), slot = _unpacked(self._row(author)), self._users.find(follower)
        if (found := _group_of(groups, slot)) is not None:
            self.table.put(author, packed(groups | {found: with_slot(groups[found], slot, False)}, current))

    async def move(self, refill: Refill, source: int, target: int, capacity: int) -> None:
        groups, current = _unpacked(self._row(refill.author))
        leaving, joined = groups.get(source, EMPTY_ROW), groups.get(target, EMPTY_ROW)
        moved = np.intersect1d(leaving, self._users.find_all(refill.readers))[: max(0, capacity - len(joined))]
        groups |= {source: np.setdiff1d(leaving, moved), target: np.union1d(joined, moved)}
        self.table.put(refill.author, packed(groups, current))
        self._jobs.put(refill, current_context().operation, len(refill.readers))

    async def scan(self, author: UserId, group: int, cursor: int, about: int) -> tuple[int, Sequence[UserId]]:
        """The cursor is the next slot."""
        row = self._row(author)
        cells = row.data
        groups = cells[1]
        at = bisect_left(cells, group, 2, 2 + groups)
        if at == 2 + groups or cells[at] != group:
            return 0, []
        first = 2 + 2 * groups
        start, end = first + (cells[at + groups - 1] if at > 2 else 0), first + cells[at + groups]
        if cursor:
            start = bisect_left(cells, cursor, start, end)
        stop = min(start + about, end)
        return cells[stop] if stop < end else 0, self._users.ids_of(row[start:stop])
