"""The feed's operations, the same for every strategy."""

import struct
from collections.abc import Awaitable, Callable
from itertools import compress
from typing import cast

from fanbench.systems.feed.api.contract import NewPost
from fanbench_impls.feed.delivery import align_followers
from fanbench_impls.feed.inboxes import InboxReader
from fanbench_impls.feed.ports import END_OF_TIME, Align, Entry, Page, PostId, Relation, UserId
from fanbench_impls.feed.rendering import render_page, render_post
from fanbench_impls.feed.strategy import Parts, Strategy
from fanbench_impls.serving.errors import RequestError
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.serving.work import count

# A cached page begins with its deadline and its limit.
_CACHE_STAMP = struct.Struct(">qH")
_MOST_CANDIDATES = 1_001


class Feed:
    def __init__(self, parts: Parts, strategy: type[Strategy], ids: Snowflakes) -> None:
        self._store = parts.store
        self._clock = parts.clock
        self._page_life_ms = round(parts.settings.page_cache_s * 1000)
        self._strategy = strategy(parts)
        self._layout = strategy.layout(parts.settings)
        self._inboxes = InboxReader(parts)
        self._ids = ids
        self._cache = parts.store.cache
        self._first_page = Page(END_OF_TIME, parts.settings.page_size)
        self._first_candidates = Page(END_OF_TIME, parts.settings.page_size + 1)

    async def publish(self, author: UserId, post: NewPost) -> PostId:
        entry = (self._ids.next(), author)
        job, listed = await self._strategy.plan(entry)
        await self._store.posts.publish(entry, render_post(entry, post), job, listed)
        return entry[0]

    async def delete(self, author: UserId, post_id: PostId) -> None:
        entry = (post_id, author)
        if not await self._store.posts.delete(entry):
            exists = await self._store.posts.exists(post_id)
            raise (
                RequestError(403, "only its author may delete a post") if exists else RequestError(404, "no such post")
            )

    async def relate(self, reader: UserId, author: UserId, relation: Relation, on: bool) -> None:
        if reader == author:
            if on:
                raise RequestError(400, "user_id must be somebody else")
            return
        is_follow = relation is Relation.FOLLOW
        # Muting and blocking are filters alone. Lifting one brings back posts that a rebuild left out.
        needs_job = self._layout.inboxes and (is_follow or not on)
        if needs_job and is_follow and on:
            await self._inboxes.rebuild(reader)
        await self._store.relations.change(reader, author, relation, on, Align(reader, author) if needs_job else None)
        if needs_job and is_follow:
            # The job would do this too, but the author's next post should already count this follower.
            await align_followers(self._store, self._layout, reader, author)
        if self._page_life_ms:
            await self._store.pages.drop(reader)

    def read(self, reader: UserId, page: Page) -> Awaitable[bytes]:
        if self._page_life_ms and page.before == END_OF_TIME:
            return self._read_through_cache(reader, page)
        return self._fill(self._strategy.candidates, reader, page, self._layout.inboxes)

    def posts_of(self, author: UserId, page: Page) -> Awaitable[bytes]:
        return self._fill(self._timeline, author, page, False)

    async def _timeline(self, author: UserId, page: Page) -> list[Entry]:
        entries = await self._store.posts.by([author], page)
        count("entries_read", len(entries))
        return entries

    async def _read_through_cache(self, reader: UserId, page: Page) -> bytes:
        now_ms = self._clock()
        cached = await self._store.pages.get(reader)
        count("page_lookups")
        if cached is not None:
            deadline_ms, limit = _CACHE_STAMP.unpack_from(cached)
            if now_ms < deadline_ms and limit == page.limit:
                count("page_hits")
                return cached[_CACHE_STAMP.size :]
        body = await self._fill(self._strategy.candidates, reader, page, self._layout.inboxes)
        # The life runs from before the read, so that a slow read cannot stretch the staleness.
        stamp = _CACHE_STAMP.pack(now_ms + self._page_life_ms, page.limit)
        await self._store.pages.put(reader, stamp + body, self._page_life_ms)
        return body

    async def _fill(
        self,
        candidates: Callable[[UserId, Page], Awaitable[list[Entry]]],
        user: UserId,
        page: Page,
        may_be_hidden: bool,
    ) -> bytes:
        """Takes candidates until the page is full and one more shows that the feed goes on."""
        before, limit = page
        asked, cache = limit + 1, self._cache
        # Begun first, so that it shares the round trip of the candidates.
        caught_up = None if cache is None else cache.catch_up()
        entries = await candidates(user, self._first_candidates if page == self._first_page else Page(before, asked))
        if caught_up is not None:
            await caught_up
        shown: list[Entry] = []
        bodies: list[bytes] = []
        while entries:
            if cache is None or (may_be_hidden and cache.may_hide(user)):
                found = await self._visible_bodies(user, entries, may_be_hidden)
            else:
                found = await cache.bodies(entries)
            count("posts_read", len(entries))
            if not all(found):
                shown += compress(entries, found)
                bodies += filter(None, found)
            elif not shown and len(entries) > limit:
                return render_page(cast("list[bytes]", found[:limit]), entries[limit - 1][0])
            else:
                shown += entries
                bodies += cast("list[bytes]", found)
            if len(shown) > limit:
                return render_page(bodies[:limit], shown[limit - 1][0])
            if len(entries) < asked or entries[-1][0] >= before:
                break
            # A few were filtered, as a rule; a long run of hidden posts makes the steps grow.
            before = entries[-1][0]
            asked = 2 * (limit + 1 - len(shown)) if asked == limit + 1 and shown else 2 * asked + 1
            asked = min(asked, _MOST_CANDIDATES)
            entries = await candidates(user, Page(before, asked))
        return render_page(bodies, None)

    async def _visible_bodies(self, reader: UserId, entries: list[Entry], may_be_hidden: bool) -> list[bytes | None]:
        """A post that is deleted, or whose author is hidden from the reader, has no body."""
        posts, relations = self._store.posts, self._store.relations
        if not may_be_hidden:
            return await posts.bodies(entries)
        authors = [author for _, author in entries]
        # The call that is made first is on its way while the other is awaited.
        if self._cache is None:
            fetching = posts.bodies(entries)
            allowed, found = await relations.are_sources(reader, authors), await fetching
        else:
            asking = relations.are_sources(reader, authors)
            found, allowed = await self._cache.bodies(entries), await asking
        return found if all(allowed) else [body if ok else None for body, ok in zip(found, allowed, strict=True)]
