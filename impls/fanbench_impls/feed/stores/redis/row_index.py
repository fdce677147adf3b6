"""Gives out the rows of an array to users with ids of any size."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from fanbench_impls.feed.ports import UserId

# For each row: its owner, four slots, and the dict's share when one user in eight finds the slot taken.
BYTES_PER_ROW = 40
_SLOTS_PER_ROW = 4


class RowIndex:
    """A hash table that numpy searches for many users at once, several times as fast as a dict.

    Only the users whose slot was taken are in a dict. Whoever has no row gets `size`, which is past the last one.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._used = 0
        # An odd number, so that ids whose low bits are all alike still spread.
        self._slots = np.full(_SLOTS_PER_ROW * size + 1, size, np.int32)
        self._owners = np.zeros(size + 1, np.int64)
        self._displaced: dict[UserId, int] = {}

    @property
    def is_full(self) -> bool:
        return self._used == self.size

    def add(self, user: UserId) -> None:
        if self.is_full or self.row_of(user) < self.size:
            return
        if self._slots[slot := user % len(self._slots)] == self.size:
            self._slots[slot] = self._used
        else:
            self._displaced[user] = self._used
        self._owners[self._used] = user
        self._used += 1

    def row_of(self, user: UserId) -> int:
        row = int(self._slots[user % len(self._slots)])
        return row if self._owners[row] == user else self._displaced.get(user, self.size)

    def rows_of(self, users: NDArray[np.int64]) -> NDArray[np.int32]:
        rows = self._slots.take(users % len(self._slots))
        others = (self._owners.take(rows) != users).nonzero()[0]
        if len(others):
            rows[others] = list(map(self._displaced.get, users[others].tolist(), repeat(self.size)))
        return rows
