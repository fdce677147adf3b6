"""The ids of authors' newest posts, in the API process, in arrays that a read merges without a loop in Python."""

from collections.abc import Sequence

import numpy as np

from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.serving.work import count

# In place of an author's latest post. Every post's id is above both.
_UNKNOWN, _NO_POSTS = 0, 1


class TimelineCache:
    """An author's id is the index of the author's row, so it holds only authors whose ids are below `id_limit`."""

    def __init__(self, id_limit: int, depth: int) -> None:
        self.depth = depth
        self.id_limit = id_limit
        # Larger ids are clipped to the last element, which stays unknown. Memory is taken as rows are written.
        self._latest = np.zeros(self.id_limit + 1, np.int64)
        self._rows = np.zeros((self.id_limit, depth), np.int64)
        """Each row is newest first, and padded with zeros."""

    def fill(self, authors: Sequence[UserId], entries: list[Entry]) -> None:
        """`entries` has the newest `depth` posts of each author, newest first."""
        rows: dict[UserId, list[PostId]] = {author: [] for author in authors}
        for post_id, author in entries:
            rows[author].append(post_id)
        for author, row in rows.items():
            self._rows[author] = row + [0] * (self.depth - len(row))
            self._latest[author] = row[0] if row else _NO_POSTS

    def published(self, post_id: PostId, author: UserId, body: bytes) -> None:
        if author < self.id_limit and self._latest[author] and post_id not in (row := self._rows[author].tolist()):
            # Another process may have stored a later id first.
            row = sorted([post_id, *row], reverse=True)
            self._rows[author], self._latest[author] = row[:-1], row[0]

    def deleted(self, post_id: PostId, author: UserId) -> None:
        if author < self.id_limit:
            self._latest[author] = _UNKNOWN

    def clear(self) -> None:
        self._latest = np.zeros(self.id_limit + 1, np.int64)

    def newest(self, sources: Sequence[UserId], page: Page, floor: PostId) -> tuple[list[Entry], list[UserId]] | None:
        """Returns a page above `floor` and the authors whose rows end too soon, or None if a source is unknown."""
        before, limit = page
        authors = np.array(sources, np.int64)
        latest = self._latest.take(authors, mode="clip")
        order = latest.argsort()
        latest = latest[order]
        if latest.item(0) == _UNKNOWN:
            return None
        is_first = before == END_OF_TIME
        # The latest posts of `limit` authors below the cursor fill the page, so nothing older can be on it.
        unopened = max(0, (len(latest) if is_first else int(latest.searchsorted(before))) - limit)
        after = max(floor, latest.item(unopened - 1)) if unopened else floor
        opened = authors[order[unopened:]]
        rows = self._rows.take(opened, axis=0)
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
        is_known = self._latest.take(authors, mode="clip") != _UNKNOWN
        return authors[is_known].tolist(), authors[~is_known].tolist()
