"""Which of a reader's follows are pulled, and the reviews that move them from one side to the other."""

from collections import Counter
from typing import NamedTuple

from fanbench.core.ids import ID_EPOCH_MS, TIME_SHIFT
from fanbench_impls.feed.ports import END_OF_TIME, Align, Page, Relation, UserId
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.serving.work import REVIEW, UNCOUNTED, charged_to, count, current_context

# A pair moves only when it is this many times past the line, so that chance does not move it to and fro.
_HYSTERESIS = 2
_MOST_READERS_COUNTED = _MOST_POSTS_COUNTED = 1_000_000


def pulled_by(reader: UserId) -> UserId:
    """Returns the id under which a reader's pulled follows are kept. No user has it, so any store can hold them."""
    return -reader


class _Views(NamedTuple):
    since_ms: int
    seen: int


class Reviews:
    """Counts the views that one API process serves."""

    def __init__(self, parts: Parts) -> None:
        self._store, self._clock, self._settings = parts.store, parts.clock, parts.settings
        self._views: dict[UserId, _Views] = {}

    def is_due_after_view(self, reader: UserId) -> bool:
        # The warm-up and the probes repeat a few readers' reads, which says nothing of those readers' habits.
        if current_context().operation == UNCOUNTED:
            return False
        if (views := self._views.get(reader)) is None:
            if len(self._views) == _MOST_READERS_COUNTED:
                self._views.clear()
            views = _Views(self._clock(), -1)
        self._views[reader] = _Views(views.since_ms, views.seen + 1)
        return views.seen + 1 >= self._settings.review_after_views

    async def review(self, reader: UserId) -> None:
        """Compares the reader's views since the last review with each author's posts in the same time."""
        since_ms, seen = self._views[reader]
        self._views[reader] = _Views(self._clock(), 0)
        views, push_cost = seen * self._settings.api_processes, self._settings.push_cost
        with charged_to(REVIEW), self._store.up_to_date():
            count("reviews")
            if not (sources := await self._store.relations.sources(reader)):
                return
            pulled = set(await self._store.relations.sources(pulled_by(reader)))
            enough = min(int(_HYSTERESIS * views / push_cost) + 1, _MOST_POSTS_COUNTED) if push_cost else 1
            first_id = max(0, since_ms - ID_EPOCH_MS) << TIME_SHIFT
            recent = await self._store.posts.by(sources, Page(END_OF_TIME, enough), max(0, first_id - 1))
            count("follows_read", len(sources) + len(pulled))
            count("entries_read", len(recent))
            posts = Counter(author for _, author in recent)
            for author in sources:
                cost_of_pushing = push_cost * posts[author]
                if author in pulled and cost_of_pushing * _HYSTERESIS < views:
                    await self._fill_inbox(reader, author)
                    await self._set(reader, author, pulled=False)
                elif author not in pulled and cost_of_pushing > _HYSTERESIS * views:
                    await self._set(reader, author, pulled=True)

    async def _fill_inbox(self, reader: UserId, author: UserId) -> None:
        """This runs before the pulling stops, so that no post is missing while the job waits."""
        entries = await self._store.posts.by([author], Page(END_OF_TIME, self._settings.inbox_size + 1))
        if entries:
            count("inbox_writes", len(entries) * await self._store.inboxes.add([reader], entries, 0))

    async def _set(self, reader: UserId, author: UserId, pulled: bool) -> None:
        count("pairs_moved")
        await self._store.relations.change(pulled_by(reader), author, Relation.FOLLOW, pulled, Align(reader, author))
