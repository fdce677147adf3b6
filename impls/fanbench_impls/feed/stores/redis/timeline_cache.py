"""The ids of authors' newest posts, in the API process, in arrays that a read merges without a loop in Python."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.redis.row_index import BYTES_PER_ROW, RowIndex
from fanbench_impls.serving.work import count

# In place of an author's latest post. Every post's id is above both.
_UNKNOWN, _NO_POSTS = 0, 1


class TimelineCache:
    """An author's id is the index of the author's row until an id is too large for that.

    From then on an index gives the rows out as authors are first asked for, until none is left.
    """

    def __init__(self, capacity: int, depth: int) -> None:
        self.depth = depth
        self._index: RowIndex | None = None
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        self._capacity = capacity
        # The last element stays unknown, and stands for all authors without a row. Rows take memory once written.
        self._latest = np.zeros(capacity + 1, np.int64)
        self._rows = np.zeros((capacity, self.depth), np.int64)
        """Each row is newest first, and padded with zeros."""

    def admit(self, authors: list[UserId]) -> list[UserId]:
        """Returns those of the authors for whom there is a row. If it empties the cache, it returns at least one."""
        if self._index is None:
            if max(authors, default=0) < self._capacity:
                return authors
            row_bytes = 8 * (self.depth + 1)
            self._allocate(max(1, self._capacity * row_bytes // (row_bytes + BYTES_PER_ROW)))
            self._index = RowIndex(self._capacity)
        if not self._index.is_full:
            for author in authors:
                self._index.add(author)
        return list(compress(authors, (self._index.rows_of(np.array(authors, np.int64)) < self._capacity).tolist()))

    def fill(self, authors: Sequence[UserId], entries: list[Entry]) -> None:
        """`entries` has the newest `depth` posts of each author, newest first."""
        rows: dict[UserId, list[PostId]] = {author: [] for author in authors}
        for post_id, author in entries:
            rows[author].append(post_id)
        for author, row in rows.items():
            # The index may have taken over since this author was admitted.
            if (at := self._row_of(author)) < self._capacity:
                self._rows[at] = row + [0] * (self.depth - len(row))
                self._latest[at] = row[0] if row else _NO_POSTS

    def published(self, post_id: PostId, author: UserId, body: bytes) -> None:
        at = self._row_of(author)
        if self._latest[at] and post_id not in (row := self._rows[at].tolist()):
            # Another process may have stored a later id first.
            row = sorted([post_id, *row], reverse=True)
            self._rows[at], self._latest[at] = row[:-1], row[0]

    def deleted(self, post_id: PostId, author: UserId) -> None:
        self._latest[self._row_of(author)] = _UNKNOWN

    def clear(self) -> None:
        self._latest = np.zeros(self._capacity + 1, np.int64)

    def newest(self, sources: Sequence[UserId], page: Page, floor: PostId) -> tuple[list[Entry], list[UserId]] | None:
        """Returns a page above `floor` and the authors whose rows end too soon, or None if a source is unknown."""
        before, limit = page
        authors = np.array(sources, np.int64)
        indexes = authors if self._index is None else self._index.rows_of(authors)
        latest = self._latest.take(indexes, mode="clip")
        order = latest.argsort()
        latest = latest[order]
        if latest.item(0) == _UNKNOWN:
            return None
        is_first = before == END_OF_TIME
        # The latest posts of `limit` authors below the cursor fill the page, so nothing older can be on it.
        unopened = max(0, (len(latest) if is_first else int(latest.searchsorted(before))) - limit)
        after = max(floor, latest.item(unopened - 1)) if unopened else floor
        opened = authors[order[unopened:]]
        rows = self._rows.take(opened if indexes is authors else indexes[order[unopened:]], axis=0)
        fits = rows > after if is_first else (rows > after) & (rows < before)
        entries = list(zip(rows[fits].tolist(), opened[fits.nonzero()[0]].tolist(), strict=True))
        count("entries_read", len(latest) - int(latest.searchsorted(_NO_POSTS + 1)) + len(entries))
        entries.sort(reverse=True)
        del entries[limit:]
        if is_first and limit <= self.depth:
            return entries, []
        oldest = entries[-1][0] if len(entries) == limit else after
        return entries, opened[rows[:, -1] > oldest].tolist()

    def split(self, sources: Sequence[UserId]) -> tuple[list[UserId], list[UserId]]:
        """Returns the sources that are known, and the others."""
        authors = np.array(sources, np.int64)
        indexes = authors if self._index is None else self._index.rows_of(authors)
        is_known = self._latest.take(indexes, mode="clip") != _UNKNOWN
        return authors[is_known].tolist(), authors[~is_known].tolist()

    def _row_of(self, author: UserId) -> int:
        return min(author, self._capacity) if self._index is None else self._index.row_of(author)
