"""Inboxes as blocks of post numbers in one array, so that a post is written to many of them in a few numpy calls.

A write appends, even a late or repeated one. Such an inbox is marked, and is put in order when it is next read.
A block that fills up moves to one of twice the size, up to `inbox_size`, and stays with its reader for good.
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.memory_log.columns import EMPTY_ROW, Column, Row, Users
from fanbench_impls.feed.stores.memory_log.parts import MOST_ITEMS, PART_BYTES, SameInboxes, SavedInboxes
from fanbench_impls.feed.stores.memory_log.posts import PostTable
from fanbench_impls.serving.errors import StoreUnavailable

Slots = NDArray[np.int64]

_MISSING = -(2**62)
_SMALLEST_BLOCK = 4
_SPARE_CELLS = 250_000
_LOADED_AT_ONCE = 100_000


class LocalInboxes:
    def __init__(self, users: Users, posts: PostTable, settings: Settings, check_room: Callable[[], None]) -> None:
        self._users, self._posts, self._check_room = users, posts, check_room
        self._size, self._kept = settings.inbox_size, settings.inbox_kept
        self._numbers = Column("i")
        self._start, self._end, self._limit, self._floor = (users.column("q") for _ in range(4))
        self._last_read_ms = users.column("q", _MISSING)
        self._is_unsorted = users.column("b")
        self._new_tokens = itertools.count(1)
        self.is_loading = False
        self.clear()

    def clear(self) -> None:
        self._numbers.clear()
        self._used = 1
        self._tokens: dict[int, int] = {}
        """The inboxes that are not complete yet, by slot."""
        self._newest: PostId = 0
        """No inbox holds a newer post."""

    def size_bytes(self) -> int:
        return self._numbers.vector.nbytes

    async def read(
        self, reader: UserId, page: Page, now_ms: int, alive_since_ms: int
    ) -> tuple[list[Entry], PostId] | None:
        slot, last_read_ms = self._users.find(reader), self._last_read_ms.cells
        if last_read_ms[slot] < alive_since_ms or slot in self._tokens:
            return None
        last_read_ms[slot] = now_ms
        if self._is_unsorted.cells[slot]:
            self._merge(slot, EMPTY_ROW, self._size)
        before, limit = page
        numbers, start, end = self._numbers.cells, self._start.cells[slot], self._end.cells[slot]
        if before != END_OF_TIME:
            end = bisect_left(numbers, before, start, end, key=self._posts.ids.cells.__getitem__)
        if end - start >= limit:
            found, floor = numbers[end - limit : end].tolist(), 0
        else:
            found, floor = numbers[start:end].tolist(), self._floor.cells[slot]
        found.reverse()
        return self._posts.entries_of(found), floor

    async def add(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> int:
        return self.write(readers, entries, active_since_ms)

    def write(self, readers: Sequence[UserId], entries: Sequence[Entry], active_since_ms: int) -> int:
        """No reader may be named twice."""
        slots = self._users.find_all(readers)
        is_absent = self._last_read_ms.vector.take(slots) < active_since_ms
        if np.count_nonzero(is_absent):
            self._last_read_ms.vector[slots[is_absent]] = _MISSING
            slots = slots[~is_absent]
        if len(entries) != 1:
            numbers = self._numbers_of(entries)
            for slot in slots.tolist():
                self._merge(slot, numbers, self._size)
        elif number := self._posts.numbers.get(entries[0]):
            self._append(slots, number, entries[0][0])
        return len(slots)

    async def last_reads(self, readers: Sequence[UserId]) -> dict[UserId, int]:
        times_ms = self._last_read_ms.vector.take(self._users.find_all(readers))
        has_inbox = times_ms != _MISSING
        return dict(zip(np.asarray(readers)[has_inbox].tolist(), times_ms[has_inbox].tolist(), strict=True))

    async def drop(self, readers: Sequence[UserId]) -> None:
        self._last_read_ms.vector[self._users.find_all(readers)] = _MISSING

    async def begin(self, reader: UserId, now_ms: int, alive_since_ms: int) -> int:
        if self.is_loading:
            # A request that was admitted earlier may have waited for its body until now.
            raise StoreUnavailable("this process is loading a snapshot")
        if not self._users.find(reader):
            self._check_room()
        slot = self._users.claim(reader)
        if self._last_read_ms.cells[slot] < alive_since_ms:
            self._last_read_ms.cells[slot], self._floor.cells[slot] = now_ms, 0
            self._end.cells[slot] = self._start.cells[slot]
            self._tokens[slot] = next(self._new_tokens)
        return self._tokens.get(slot, 0)

    async def complete(self, reader: UserId, token: int, entries: Sequence[Entry]) -> None:
        if self._tokens.get(slot := self._users.find(reader)) == token:
            self._merge(slot, self._numbers_of(entries), self._kept)
            del self._tokens[slot]

    def _numbers_of(self, entries: Sequence[Entry]) -> Row:
        return np.array(self._posts.numbers_of(entries), np.int32)

    def _append(self, slots: Slots, number: int, post_id: PostId) -> None:
        ends = self._end.vector.take(slots)
        if post_id > self._newest:
            self._newest = post_id
        else:
            # For an empty inbox this looks at a neighbour's post, which at worst marks it needlessly.
            last_ids = self._posts.ids.vector.take(self._numbers.vector.take(ends - 1))
            self._is_unsorted.vector[slots[last_ids >= post_id]] = True
        is_full = ends == self._limit.vector.take(slots)
        if np.count_nonzero(is_full):
            if merged := self._make_room(slots[is_full], number):
                slots = slots[~np.isin(slots, merged)]
            ends = self._end.vector.take(slots)
        self._numbers.vector[ends] = number
        ends += 1
        self._end.vector[slots] = ends

    def _make_room(self, full: Slots, number: int) -> list[int]:
        """Returns the inboxes that had to be sorted for a trim, and have taken the post in that way."""
        merged: list[int] = []
        lengths = self._end.vector.take(full) - self._start.vector.take(full)
        for length in sorted(set(lengths.tolist())):
            slots = full[lengths == length]
            if length < self._size:
                old_starts = self._start.vector.take(slots)
                starts = self._allocate(slots, self._block_for(length + 1))
                self._copy(old_starts, starts, length)
                self._end.vector[slots] = starts + length
                continue
            is_unsorted = self._is_unsorted.vector.take(slots) != 0
            for slot in slots[is_unsorted].tolist():
                self._merge(slot, np.array([number], np.int32), self._size)
                merged.append(slot)
            slots = slots[~is_unsorted]
            starts, staying = self._start.vector.take(slots), self._kept - 1
            first_kept = starts + (length - staying)
            self._floor.vector[slots] = self._posts.ids.vector.take(self._numbers.vector.take(first_kept - 1))
            self._copy(first_kept, starts, staying)
            self._end.vector[slots] = starts + staying
        return merged

    def _merge(self, slot: int, more: Row, most: int) -> None:
        start, end = self._start.cells[slot], self._end.cells[slot]
        numbers = np.concatenate([self._numbers.vector[start:end], more])
        ids = self._posts.ids.vector.take(numbers)
        order = ids.argsort(kind="stable")
        ids = ids.take(order)
        is_wanted = ids > self._floor.cells[slot]
        is_wanted[1:] &= ids[1:] != ids[:-1]
        numbers = numbers.take(order[is_wanted])
        if len(numbers) > most:
            self._floor.cells[slot] = self._posts.ids.cells[numbers[-self._kept - 1]]
            numbers = numbers[-self._kept :]
        if start + len(numbers) > self._limit.cells[slot]:
            start = int(self._allocate(np.array([slot]), self._block_for(len(numbers)))[0])
        self._numbers.vector[start : start + len(numbers)] = numbers
        self._end.cells[slot], self._is_unsorted.cells[slot] = start + len(numbers), False
        if len(ids):
            self._newest = max(self._newest, ids.item(-1))

    def _block_for(self, length: int) -> int:
        return min(self._size, max(_SMALLEST_BLOCK, 1 << (length - 1).bit_length()))

    def _allocate(self, slots: Slots, sizes: int | Slots) -> Slots:
        limits: Slots = np.full(len(slots), sizes).cumsum() + self._used
        self._used = limits.item(-1)
        self._numbers.reserve(self._used, min(self._used, _SPARE_CELLS))
        starts = self._start.vector[slots] = limits - sizes
        self._limit.vector[slots] = limits
        return starts

    def _windows(self, length: int) -> NDArray[Any]:
        """Returns a view whose row N is the cells from N on, so that one assignment copies many blocks."""
        cells = self._numbers.vector
        return np.ndarray((len(cells) - length + 1, length), cells.dtype, cells, strides=cells.strides * 2)

    def _copy(self, sources: Slots, targets: Slots, length: int) -> None:
        windows = self._windows(length)
        windows[targets] = windows[sources]

    def saved(self, slot_limit: int, number_limit: int) -> Iterator[SavedInboxes]:
        """Each part is read when it is asked for. Users and posts past the limits are left to the replay of the log."""
        first = 0
        while first < slot_limit:
            slots = np.arange(first, min(first + 2 * MOST_ITEMS, slot_limit))
            cells_so_far = np.cumsum(self._end.vector.take(slots) - self._start.vector.take(slots))
            slots = slots[: cells_so_far.searchsorted(PART_BYTES // 4) + 1]
            first += len(slots)
            slots = slots[(self._last_read_ms.vector.take(slots) != _MISSING) & ~np.isin(slots, list(self._tokens))]
            starts = self._start.vector.take(slots)
            lengths = self._end.vector.take(slots) - starts
            numbers = self._numbers.vector.take(_cells_of(starts, lengths))
            is_later = numbers >= number_limit
            owners = np.cumsum(lengths).searchsorted(np.flatnonzero(is_later), "right")
            lengths -= np.bincount(owners, minlength=len(slots))
            last_read_ms, floors = self._last_read_ms.vector.take(slots), self._floor.vector.take(slots)
            # A write below the floor is noticed only by the post that lies just above it.
            last_read_ms[(floors > 0) & (self._numbers.vector.take(starts) >= number_limit)] = _MISSING
            table = np.stack([slots, last_read_ms, floors, lengths], 1)
            yield SavedInboxes(table.tobytes(), numbers[~is_later].tobytes())

    def load(self, part: SavedInboxes) -> None:
        slots, last_read_ms, floors, lengths = np.frombuffer(part.table, np.int64).reshape(-1, 4).T
        if not len(slots):
            return
        numbers = np.frombuffer(part.cells, np.int32)
        sizes = np.array([max(length, self._block_for(length + 1)) for length in lengths.tolist()])
        starts = self._allocate(slots, sizes)
        self._numbers.vector[_cells_of(starts, lengths)] = numbers
        self._opened(slots, starts + lengths, last_read_ms, floors, numbers)
        ids, ends = self._posts.ids.vector.take(numbers), np.cumsum(lengths)
        falls = np.flatnonzero(ids[1:] <= ids[:-1]) + 1
        owners = ends.searchsorted(falls, "right")
        self._is_unsorted.vector[slots[owners[falls != (ends - lengths)[owners]]]] = True

    def load_same(self, part: SameInboxes) -> None:
        numbers = np.frombuffer(part.cells, np.int32)
        for first in range(part.first, part.end, _LOADED_AT_ONCE):
            slots = np.arange(first, min(first + _LOADED_AT_ONCE, part.end))
            starts = self._allocate(slots, self._block_for(len(numbers) + 1))
            self._windows(len(numbers))[starts] = numbers
            self._opened(slots, starts + len(numbers), part.last_read_ms, part.floor, numbers)

    def _opened(self, slots: Slots, ends: Slots, last_read_ms: int | Slots, floors: int | Slots, numbers: Row) -> None:
        self._end.vector[slots], self._floor.vector[slots] = ends, floors
        self._last_read_ms.vector[slots] = last_read_ms
        self._newest = max(self._newest, int(self._posts.ids.vector.take(numbers).max(initial=0)))


def _cells_of(starts: Slots, lengths: Slots) -> Slots:
    """Returns the index of every cell of these blocks, end to end."""
    cells: Slots = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    return cells
