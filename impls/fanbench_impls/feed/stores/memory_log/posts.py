"""Posts, numbered in the order of the log, and each author's timeline of those numbers in the order of their ids."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.memory_log.columns import Column, Users
from fanbench_impls.feed.stores.memory_log.parts import SavedPosts, posts_parts

# What the objects, the lists and the dictionary take for one post, beside its text.
POST_OVERHEAD_BYTES = 280
_SPARE_POSTS = 16_384
_NO_POSTS = array("i")
# A merge takes this many of an author's posts in one step, and opens the timeline only if it needs more.
_CHAIN = 8
_NO_CHAIN = array("i", [0]) * _CHAIN


class PostTable:
    """Number 0 is no post. A deleted post keeps its number and its entry, since inboxes may hold it."""

    def __init__(self, users: Users) -> None:
        self._users = users
        self.ids = Column("q")
        self._chains = Column("i")
        """For each post, its own number and then those of the same author's posts before it."""
        self._latest = users.column("i")
        self.clear()

    def clear(self) -> None:
        self.ids.clear()
        self._chains.clear()
        self._chains.reserve(_CHAIN, 0)
        self._last_read: tuple[Callable[[list[Any]], Iterable[Any]], list[Entry]] = _picker([]), []
        self.entries: list[Entry] = [(0, 0)]
        self.bodies: list[bytes | None] = [None]
        # Not by id alone: the low bits of ids are all alike, and make a dictionary twice as slow.
        self.numbers: dict[Entry, int] = {}
        self._timelines: dict[UserId, array[int]] = {}
        self.size_bytes = 0

    def add(self, entry: Entry, body: bytes | None) -> None:
        post_id, author = entry
        number = self.numbers[entry] = len(self.entries)
        self.entries.append(entry)
        self.bodies.append(body)
        self.size_bytes += POST_OVERHEAD_BYTES + len(body or b"")
        if number == len(self.ids.cells):
            self.ids.reserve(number + 1, _SPARE_POSTS)
            self._chains.reserve(_CHAIN * len(self.ids.cells), 0)
        ids = self.ids.cells
        ids[number] = post_id
        if body is None:
            return
        if (timeline := self._timelines.get(author)) is None:
            timeline = self._timelines[author] = array("i")
        at = len(timeline)
        if at and ids[timeline[-1]] > post_id:
            at = bisect_left(timeline, post_id, key=ids.__getitem__)
        timeline.insert(at, number)
        self._link(author, timeline, at)

    def is_by(self, entry: Entry) -> bool:
        return self.bodies[self.numbers.get(entry, 0)] is not None

    def exists(self, post_id: PostId) -> bool:
        """This looks through every id, since only a delete that has been refused asks."""
        found = np.flatnonzero(self.ids.vector == post_id).tolist()
        return any(self.bodies[number] is not None for number in found)

    def numbers_of(self, entries: Sequence[Entry]) -> list[int]:
        """An unknown post is number 0, which has no body and is below every floor."""
        return list(map(self.numbers.get, map(tuple, entries), repeat(0)))  # type: ignore[arg-type]

    def delete(self, entry: Entry) -> bool:
        if not self.is_by(entry):
            return False
        post_id, author = entry
        timeline = self._timelines[author]
        at = bisect_left(timeline, post_id, key=self.ids.cells.__getitem__)
        number = timeline.pop(at)
        self.size_bytes -= len(self.bodies[number] or b"")
        self.bodies[number] = None
        self._link(author, timeline, at)
        return True

    def _link(self, author: UserId, timeline: "array[int]", changed: int) -> None:
        for at in range(changed, min(changed + _CHAIN, len(timeline))):
            chain, start = timeline[at : at - _CHAIN if at >= _CHAIN else None : -1], _CHAIN * timeline[at]
            self._chains.cells[start : start + _CHAIN] = chain + _NO_CHAIN[len(chain) :]
        slot = self._users.claim(author)
        self._latest.cells[slot] = timeline[-1] if timeline else 0

    def latest(self, author: UserId) -> int:
        return self._latest.cells[self._users.find(author)]

    def by(self, author: UserId, before: PostId, limit: int, after: PostId) -> "array[int]":
        """Returns the numbers of the author's newest posts between two ids, oldest first."""
        timeline, id_of = self._timelines.get(author, _NO_POSTS), self.ids.cells.__getitem__
        end = len(timeline) if before == END_OF_TIME else bisect_left(timeline, before, key=id_of)
        start = end - limit if end > limit else 0
        return timeline[bisect_right(timeline, after, start, end, key=id_of) if after else start : end]

    def merged(self, authors: NDArray[np.integer], page: Page, after: PostId) -> tuple[list[int], int]:
        """Returns the numbers of a page of these slots' posts, newest first, and how many entries it looked at."""
        before, limit = page
        heads = self._latest.vector.take(authors)
        ids = self.ids.vector.take(heads)
        if before != END_OF_TIME:
            for at in np.flatnonzero(ids >= before).tolist():
                older = self.by(self.entries[heads[at]][1], before, 1, 0)
                heads[at] = older[0] if older else 0
            ids = self.ids.vector.take(heads)
        # The latest posts of `limit` authors fill the page, so no other author's can be on it.
        top = ids.argsort()[-limit:]
        if after:
            top = top[ids.take(top).searchsorted(after, "right") :]
        numbers = self._chains.vector.reshape(-1, _CHAIN).take(heads.take(top), 0).ravel()
        ids = self.ids.vector.take(numbers)
        order = ids.argsort()[: -limit - 1 : -1]
        least = max(after, ids.item(order[-1])) if len(order) == limit else after
        if np.count_nonzero(goes_on := ids[_CHAIN - 1 :: _CHAIN] > least):
            ends = [self.entries[number] for number in numbers[_CHAIN - 1 :: _CHAIN][goes_on].tolist()]
            numbers = np.concatenate([numbers, *(self.by(author, end, limit, least) for end, author in ends)])
            ids = self.ids.vector.take(numbers)
            order = ids.argsort()[: -limit - 1 : -1]
        if len(order) and ids.item(order[-1]) <= after:
            order = order[ids.take(order) > after]
        return numbers.take(order).tolist(), len(authors) + int(np.count_nonzero(numbers))

    def entries_of(self, numbers: list[int]) -> list[Entry]:
        """Remembers the answer, because a read asks for the bodies of the same posts next."""
        pick = _picker(numbers)
        self._last_read = pick, list(pick(self.entries))
        return self._last_read[1][:]

    def bodies_of(self, entries: Sequence[Entry]) -> list[bytes | None]:
        pick, last_entries = self._last_read
        if entries != last_entries:
            pick = _picker(self.numbers_of(entries))
        return list(pick(self.bodies))

    def saved(self) -> Iterator[SavedPosts]:
        """A post that is deleted meanwhile may be saved either way, since the log has the delete."""
        entries, bodies = self.entries, self.bodies
        return posts_parts((entries[number], bodies[number] or b"") for number in range(1, len(entries)))

    def load(self, part: SavedPosts) -> None:
        for entry, body in zip(part.entries, part.bodies, strict=True):
            self.add(entry, body)


def _picker(numbers: list[int]) -> Callable[[list[Any]], Iterable[Any]]:
    """A loop in C lets the processor wait for several cache misses at once."""
    return itemgetter(*numbers) if len(numbers) > 1 else lambda items: [items[number] for number in numbers]
