"""Arrays that grow, the slots by which users index them, and rows of slots."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fanbench_impls.feed.ports import UserId
from fanbench_impls.feed.stores.memory_log.parts import Rows, rows_parts

Row = NDArray[np.int32]
EMPTY_ROW: Row = np.zeros(0, np.int32)
# An array's header, its key and its place in a dictionary.
_ROW_OVERHEAD_BYTES = 200
_OTHER_USER_BYTES = 100
_SPARE_SLOTS = 1_024


class Column:
    """One block of memory, seen two ways: `cells` is quick for one element, and `vector` for many."""

    __slots__ = ("_fill", "cells", "vector")

    def __init__(self, code: str, fill: int = 0) -> None:
        self._fill = array(code, [fill])
        self.clear()

    def clear(self) -> None:
        """Element 0 stands for nobody and nothing, and always keeps the fill."""
        self.cells: array[int] = self._fill * 1
        self.vector: NDArray[Any] = np.frombuffer(self.cells, self.cells.typecode)

    def reserve(self, length: int, spare: int) -> None:
        """No view of `vector` may be alive, because the block can move."""
        if length > len(self.cells):
            del self.vector
            self.cells.extend(self._fill * (length + spare - len(self.cells)))
            self.vector = np.frombuffer(self.cells, self.cells.typecode)


class Users:
    """Gives each user a slot. The dataset's ids are their own slots, and any other gets the next free one."""

    def __init__(self) -> None:
        self._columns: list[Column] = []
        self.clear()

    def clear(self, dense: int = 1) -> None:
        self.dense = dense
        self.others: list[UserId] = []
        self._slots: dict[UserId, int] = {}
        for column in self._columns:
            column.clear()
            column.reserve(dense, 0)

    def __len__(self) -> int:
        return self.dense + len(self.others)

    def column(self, code: str, fill: int = 0) -> Column:
        """Returns a new column with an element for each slot."""
        self._columns.append(Column(code, fill))
        return self._columns[-1]

    def find(self, user: UserId) -> int:
        """Returns 0 for a user who has no slot."""
        return user if 0 < user < self.dense else self._slots.get(user, 0)

    def claim(self, user: UserId) -> int:
        if not (slot := self.find(user)):
            slot = self._slots[user] = len(self)
            self.others.append(user)
            for column in self._columns:
                column.reserve(slot + 1, _SPARE_SLOTS)
        return slot

    def find_all(self, users: Sequence[UserId]) -> NDArray[np.int64]:
        ids = np.asarray(users, np.int64)
        if not len(ids) or ids[ids.argmax()] < self.dense:
            return ids
        return np.array([self.find(user) for user in ids.tolist()], np.int64)

    def ids_of(self, slots: Row) -> Sequence[UserId]:
        """The slots are in ascending order. The result is a view, which numpy takes back without a copy."""
        if not self.others or not len(slots) or slots[-1] < self.dense:
            return slots.data
        dense, others = self.dense, self.others
        first, ids = slots.searchsorted(np.int32(dense)), slots.astype(np.int64)
        ids[first:] = [others[slot - dense] for slot in slots[first:].tolist()]
        return ids.data

    def size_bytes(self) -> int:
        return self.dense * self._slot_bytes() + self.others_bytes()

    def others_bytes(self) -> int:
        return len(self.others) * (self._slot_bytes() + _OTHER_USER_BYTES)

    def _slot_bytes(self) -> int:
        return sum(column.cells.itemsize for column in self._columns)


class RowTable:
    """A row for each user. Rows are replaced and never changed, so a copy of the dictionary is a snapshot."""

    def __init__(self) -> None:
        self.rows: dict[UserId, Row] = {}
        self._loading: list[bytes] = []
        self._cells = 0

    def clear(self) -> None:
        self.rows.clear()
        self._loading.clear()
        self._cells = 0

    def put(self, user: UserId, row: Row) -> None:
        self._cells += len(row) - len(self.rows.get(user, EMPTY_ROW))
        self.rows[user] = row

    def load(self, part: Rows) -> None:
        self._loading.append(part.cells)
        if not part.users:
            return
        cells, start = np.frombuffer(b"".join(self._loading), np.int32), 0
        self._loading.clear()
        for user, end in zip(part.users, part.ends, strict=True):
            self.put(user, cells[start:end])
            start = end

    def saved(self, kind: type[Rows]) -> Iterator[Rows]:
        frozen: Iterable[tuple[UserId, Row]] = self.rows.copy().items()
        return rows_parts(kind, frozen)

    def size_bytes(self) -> int:
        return 4 * self._cells + _ROW_OVERHEAD_BYTES * len(self.rows)


def place_in(row: Row, slot: int) -> tuple[int, bool]:
    """Returns where the slot belongs in a sorted row, and whether it is there."""
    # With a plain int, numpy would first convert the whole row to 64 bits.
    at = int(row.searchsorted(np.int32(slot)))
    return at, at < len(row) and bool(row[at] == slot)


def with_slot(row: Row, slot: int, wanted: bool) -> Row:
    """Returns the sorted row with or without the slot."""
    at, found = place_in(row, slot)
    if found == wanted:
        return row
    return np.concatenate([row[:at], np.array([slot] * wanted, np.int32), row[at + found :]])
