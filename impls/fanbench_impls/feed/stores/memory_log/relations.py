"""The reader's side of the graph: a sorted row of slots for each reader's sources."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from fanbench_impls.feed.ports import Relation, UserId
from fanbench_impls.feed.stores.memory_log.columns import EMPTY_ROW, Row, RowTable, Users, place_in, with_slot
from fanbench_impls.feed.stores.memory_log.parts import Hidden, Rows, SameSources, SourceRows, slices

_FOLLOW = Relation.FOLLOW.value
# What the dictionaries take for a reader who has a key in `hidden`, and for each of that reader's relations.
_HIDING_READER_BYTES, _HIDDEN_BYTES = 300, 70


class RelationTable:
    def __init__(self, users: Users) -> None:
        self._users = users
        self.table = RowTable()
        self._same: list[SameSources] = []
        self._hidden_count = 0
        self.hidden: dict[UserId, dict[UserId, int]] = {}
        """The relations that include a mute or a block.

        Whoever has had one, or has ended a follow, has a key here. Nobody else's inbox can hold a post to be hidden.
        """

    def clear(self) -> None:
        self.table.clear()
        self._same.clear()
        self.hidden.clear()
        self._hidden_count = 0

    def size_bytes(self) -> int:
        return self.table.size_bytes() + _HIDING_READER_BYTES * len(self.hidden) + _HIDDEN_BYTES * self._hidden_count

    def sources(self, reader: UserId) -> Row:
        if (row := self.table.rows.get(reader)) is not None:
            return row
        for same in self._same:
            if same.first <= reader < same.end:
                return np.frombuffer(same.cells, np.int32)
        return EMPTY_ROW

    def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> list[bool]:
        if not len(row := self.sources(reader)):
            return [False] * len(authors)
        slots = self._users.find_all(authors).astype(np.int32)
        found: list[bool] = (row.take(row.searchsorted(slots), mode="clip") == slots).tolist()
        return found

    def between(self, reader: UserId, author: UserId) -> int:
        if reader in self.hidden and author in self.hidden[reader]:
            return self.hidden[reader][author]
        return _FOLLOW * place_in(self.sources(reader), self._users.find(author))[1]

    def change(self, reader: UserId, author: UserId, relation: int, on: bool) -> bool:
        """Says whether anything changed."""
        before = self.between(reader, author)
        after = before | relation if on else before & ~relation
        if after == before:
            return False
        self.table.put(reader, with_slot(self.sources(reader), self._users.claim(author), after == _FOLLOW))
        if before or after != _FOLLOW:
            # A new dictionary, because a snapshot may hold the old one.
            theirs = self.hidden[reader] = {**self.hidden.get(reader, {}), author: after}
            if not after & ~_FOLLOW:
                del theirs[author]
            self._hidden_count += (after > _FOLLOW) - (before > _FOLLOW)
        return True

    def saved(self) -> Iterator[Rows | SameSources | Hidden]:
        return chain(self.table.saved(SourceRows), self._same[:], map(Hidden, slices(list(self.hidden.items()))))

    def load(self, part: SourceRows | SameSources | Hidden) -> None:
        if isinstance(part, SourceRows):
            self.table.load(part)
        elif isinstance(part, SameSources):
            self._same.append(part)
        else:
            self.hidden.update(part.readers)
            self._hidden_count += sum(len(theirs) for _, theirs in part.readers)
