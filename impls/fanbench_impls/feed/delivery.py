"""The background jobs that keep inboxes and follower groups right. Each may safely run twice."""

from collections.abc import Sequence

from fanbench_impls.feed.groups import Grouping, next_merge
from fanbench_impls.feed.ports import (
    END_OF_TIME,
    Align,
    Compact,
    Entry,
    FanOut,
    FanOutByGroup,
    Job,
    Page,
    Refill,
    Store,
    UserId,
)
from fanbench_impls.feed.strategy import Layout, Parts
from fanbench_impls.serving.work import count
from fanbench_impls.serving.worker import Claim, Pace

# A batch holds the store for about a millisecond, during which no read is served.
_BATCH = 500
_LEAST_CAPPED_BATCHES_PER_S = 50
# A refill writes many entries to each inbox, so it takes fewer inboxes at a time.
_MOVED_AT_ONCE = 100


async def align_followers(store: Store, grouping: Grouping, reader: UserId, author: UserId) -> bool:
    """Make the author's side of a follow match the reader's, and say whether the follow stands."""
    follows = await store.relations.follows(reader, author)
    while True:
        await (grouping.join if follows else grouping.leave)(store.followers, author, reader)
        # Looking again settles a follow and an unfollow that raced.
        if await store.relations.follows(reader, author) == follows:
            return follows
        follows = not follows


class Delivery:
    """One worker's jobs."""

    def __init__(self, parts: Parts, layout: Layout) -> None:
        settings = parts.settings
        self._store = parts.store
        self._clock = parts.clock
        self._layout = layout
        self._inbox_size = settings.inbox_size
        self._pace = Pace(settings.delivery_cap)
        self._batch = min(_BATCH, max(1, int(settings.delivery_cap / _LEAST_CAPPED_BATCHES_PER_S)))
        if not settings.delivery_cap:
            self._batch = _BATCH
        self._active_window_ms = round(settings.active_window_s * 1000)

    async def perform(self, claim: Claim[Job]) -> Sequence[tuple[Job, int]]:
        """Returns the jobs that follow from this one, each with its deliveries."""
        match claim.job:
            case FanOut(entry, group):
                await self._fan_out(claim, entry, group)
            case FanOutByGroup(entry):
                groups = await self._store.followers.groups(entry[1])
                jobs = [(FanOut(entry, group), size) for group, size in sorted(groups.sizes.items()) if size]
                if len(jobs) != 1:
                    return jobs
                # Most authors have one group, and it should not go to the back of the queue.
                await self._fan_out(claim, entry, jobs[0][0].group)
            case Align(reader, author):
                if await align_followers(self._store, self._layout.grouping, reader, author):
                    await self._refill([reader], author)
                elif await self._next_merge(author):
                    return [(Compact(author), 1)]
            case Refill(readers, author):
                await self._refill(readers, author)
            case Compact(author):
                if merge := await self._next_merge(author):
                    await self._merge(author, *merge)
                    return [(Compact(author), 1)]
        return []

    async def _fan_out(self, claim: Claim[Job], entry: Entry, group: int) -> None:
        cursor = unreported = 0
        while True:
            cursor, followers = await self._store.followers.scan(entry[1], group, cursor, _BATCH)
            count("follows_read", len(followers))
            # A scan returns about as many as asked for; a few more are not worth a batch of their own.
            batches = max(1, round(len(followers) / self._batch))
            for first in range(min(batches, len(followers))):
                if unreported:
                    await self._store.jobs.progress(claim, unreported)
                readers = followers[first::batches]
                await self._write(readers, [entry])
                unreported = len(readers)
            if not cursor:
                return

    async def _write(self, readers: list[UserId], entries: list[Entry]) -> None:
        await self._pace.spend(len(readers))
        written = await self._store.inboxes.add(readers, entries, self._clock() - self._active_window_ms)
        self._pace.refund(len(readers) - written)
        count("inbox_writes", written * len(entries))
        count("inboxes_skipped", len(readers) - written)

    async def _refill(self, readers: list[UserId], author: UserId) -> None:
        if self._layout.listed_from is not None and await self._store.celebrities.includes(author):
            return
        # One more than fits: the trim then puts the floor above whatever was left out.
        entries = await self._store.posts.by([author], Page(END_OF_TIME, self._inbox_size + 1))
        count("entries_read", len(entries))
        if entries:
            await self._write(readers, entries)

    async def _next_merge(self, author: UserId) -> tuple[int, int, int] | None:
        capacity = self._layout.grouping.capacity
        if capacity is None:
            return None
        merge = next_merge(await self._store.followers.groups(author), capacity)
        return merge and (*merge, capacity)

    async def _merge(self, author: UserId, source: int, target: int, capacity: int) -> None:
        cursor = 0
        while True:
            cursor, followers = await self._store.followers.scan(author, source, cursor, _BATCH)
            for start in range(0, len(followers), _MOVED_AT_ONCE):
                # A fan-out may have done the target and not yet the source; the refill covers the gap.
                refill = Refill(followers[start : start + _MOVED_AT_ONCE], author)
                await self._store.followers.move(refill, source, target, capacity)
            count("followers_moved", len(followers))
            if not cursor:
                return
