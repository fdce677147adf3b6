"""The background jobs that keep inboxes and follower groups right. Each may safely run twice."""

from collections.abc import Awaitable, Sequence
from functools import partial

from fanbench_impls.feed.choosing import PushesTo, chosen
from fanbench_impls.feed.pairs import pulled_by
from fanbench_impls.feed.ports import (
    END_OF_TIME,
    Align,
    Compact,
    Entry,
    FanOut,
    FanOutByGroup,
    FanOutInTurns,
    Job,
    Page,
    Refill,
    Relation,
    Store,
    UserId,
)
from fanbench_impls.feed.strategy import Layout, Parts
from fanbench_impls.serving.work import count
from fanbench_impls.serving.worker import Claim, Pace

# A refill writes many entries to each inbox, so it takes fewer inboxes at a time.
_MOVED_AT_ONCE = 100
_Followers = tuple[int, Sequence[UserId]]
"""The next cursor, and a page of followers."""


async def align_followers(store: Store, layout: Layout, reader: UserId, author: UserId) -> bool:
    """Makes the author's side of a follow match the reader's, and says whether the author pushes to the reader."""
    pushed = await _is_pushed(store, layout, reader, author)
    while True:
        await (layout.grouping.join if pushed else layout.grouping.leave)(store.followers, author, reader)
        # Looking again resolves a follow and an unfollow that raced.
        if await _is_pushed(store, layout, reader, author) == pushed:
            return pushed
        pushed = not pushed


async def _is_pushed(store: Store, layout: Layout, reader: UserId, author: UserId) -> bool:
    follows = await store.relations.follows(reader, author)
    if not layout.by_pair or not await store.relations.follows(pulled_by(reader), author):
        return follows
    if not follows:
        # With a job of its own, in case the follow has come back by now.
        await store.relations.change(pulled_by(reader), author, Relation.FOLLOW, False, Align(reader, author))
    return False


class Delivery:
    """Performs the jobs of one fan-out worker."""

    def __init__(self, parts: Parts, layout: Layout, pushes_to: PushesTo | None = None) -> None:
        settings = parts.settings
        self._choose = pushes_to and partial(chosen, parts, pushes_to)
        self._store = parts.store
        self._clock = parts.clock
        self._layout = layout
        self._inbox_size = settings.inbox_size
        self._pace = Pace(settings.delivery_cap)
        self._scan_size, self._batch = settings.scan_size, settings.batch_size
        self._turns_at_once = settings.workers * settings.worker_concurrency if settings.fair_scheduling else 0
        self._active_window_ms = round(settings.active_window_s * 1000)

    async def perform(self, claim: Claim[Job]) -> Sequence[tuple[Job, int]]:
        """Returns the jobs that follow from this one, each with its deliveries."""
        match claim.job:
            case FanOut(entry, group):
                await self._fan_out(claim, entry, [group])
            case FanOutByGroup(entry):
                return await self._split_fan_out(claim, entry)
            case FanOutInTurns() as job:
                return await self._take_turn(claim, job)
            case Align(reader, author):
                if await align_followers(self._store, self._layout, reader, author):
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

    async def _split_fan_out(self, claim: Claim[Job], entry: Entry) -> Sequence[tuple[Job, int]]:
        grouping = self._layout.grouping
        # Most authors then have only group 0, so it is fetched in the same round trip as the sizes.
        scanning = self._scan(entry, 0, 0) if grouping.begins_with_one_group else None
        sizes = {group: size for group, size in (await self._store.followers.groups(entry[1])).sizes.items() if size}
        first_page = None if scanning is None else await scanning
        order = grouping.in_order(sizes)
        if self._turns_at_once and sum(sizes.values()) > self._scan_size:
            shares = [order[first :: self._turns_at_once] for first in range(min(self._turns_at_once, len(order)))]
            turns = [FanOutInTurns(entry, share, sum(sizes[group] for group in share)) for share in shares]
            return [(each, each.deliveries) for each in turns]
        if not grouping.is_one_job(sizes):
            return [(FanOut(entry, group), sizes[group]) for group in order]
        # Most authors are small, and their posts should not go to the back of the queue.
        await self._fan_out(claim, entry, order, first_page)
        return []

    async def _take_turn(self, claim: Claim[Job], job: FanOutInTurns) -> Sequence[tuple[Job, int]]:
        cursor, followers = await self._scan(job.entry, job.groups[0], job.cursor)
        await self._deliver(claim, job.entry, followers, 0)
        groups = job.groups if cursor else job.groups[1:]
        rest = FanOutInTurns(job.entry, groups, job.deliveries - len(followers), cursor)
        return [(rest, rest.deliveries)] if groups else []

    async def _fan_out(
        self, claim: Claim[Job], entry: Entry, groups: Sequence[int], first_of_group_0: _Followers | None = None
    ) -> None:
        unreported = 0
        for group in groups:
            cursor, followers = (first_of_group_0 if group == 0 else None) or await self._scan(entry, group, 0)
            while cursor:
                # The next page comes in the same round trip as the writes of this one.
                scanning = self._scan(entry, group, cursor)
                unreported = await self._deliver(claim, entry, followers, unreported)
                cursor, followers = await scanning
            unreported = await self._deliver(claim, entry, followers, unreported)

    def _scan(self, entry: Entry, group: int, cursor: int) -> Awaitable[_Followers]:
        return self._store.followers.scan(entry[1], group, cursor, self._scan_size)

    async def _deliver(self, claim: Claim[Job], entry: Entry, followers: Sequence[UserId], unreported: int) -> int:
        """Takes and returns the deliveries that the queue has not been told of."""
        count("follows_read", len(followers))
        # A scan returns about as many as asked for; a few more are not worth a batch of their own.
        batches = max(1, round(len(followers) / self._batch))
        for first in range(min(batches, len(followers))):
            reporting = self._store.jobs.progress(claim, unreported) if unreported else None
            readers = followers[first::batches]
            if self._choose is None:
                await self._write(readers, [entry])
            elif wanted := await self._choose(readers, entry):
                await self._write(wanted, [entry])
            if reporting is not None:
                await reporting
            unreported = len(readers)
        return unreported

    async def _write(self, readers: Sequence[UserId], entries: list[Entry]) -> None:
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
        merge = self._layout.grouping.next_merge(await self._store.followers.groups(author))
        return merge and (*merge, capacity)

    async def _merge(self, author: UserId, source: int, target: int, capacity: int) -> None:
        cursor = 0
        while True:
            cursor, followers = await self._store.followers.scan(author, source, cursor, self._scan_size)
            for start in range(0, len(followers), _MOVED_AT_ONCE):
                # A fan-out may have done the target and not yet the source; the refill covers the gap.
                refill = Refill(list(followers[start : start + _MOVED_AT_ONCE]), author)
                await self._store.followers.move(refill, source, target, capacity)
            count("followers_moved", len(followers))
            if not cursor:
                return
