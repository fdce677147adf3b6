"""What an API process keeps of one Redis or of several shards, held exact by their change feeds."""

import os
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import END_OF_TIME, Entry, Page, PostId, UserId
from fanbench_impls.feed.stores.redis.changes import ChangeFeed, Listener
from fanbench_impls.feed.stores.redis.joined import Joined
from fanbench_impls.feed.stores.redis.post_cache import PostCache
from fanbench_impls.feed.stores.redis.posts import timelines_command, unpack_entries
from fanbench_impls.feed.stores.redis.schema import Keys
from fanbench_impls.serving.work import count, current_context

if TYPE_CHECKING:
    from fanbench_impls.feed.stores.redis.timeline_cache import TimelineCache

Server = tuple[RedisClient, Keys]


def cache_over(shards: Sequence[Server], settings: Settings) -> "RedisCache | None":
    return RedisCache(shards, settings) if settings.post_cache_bytes or settings.timeline_cache_bytes else None


class RedisCache:
    def __init__(self, shards: Sequence[Server], settings: Settings) -> None:
        self._shards = shards
        self._settings = settings
        self._posts = PostCache(settings.post_cache_bytes)
        self._timelines: TimelineCache | None = None
        self._fetching: dict[UserId, Awaitable[int]] = {}
        self._listeners: list[Listener] = [self._posts]
        self._feeds = [ChangeFeed(redis, keys, self._listeners) for redis, keys in shards]

    def hold_timelines(self) -> None:
        if self._timelines is None and self._settings.timeline_cache_bytes:
            # Only strategies that pull pay for importing numpy. Its threads would spin on cores that others need.
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            from fanbench_impls.feed.stores.redis.timeline_cache import TimelineCache

            self._timelines = TimelineCache(self._settings.cached_timelines, self._settings.page_size + 1)
            self._listeners.append(self._timelines)

    def catch_up(self) -> Awaitable[object]:
        feeds = self._feeds
        return feeds[0].catch_up() if len(feeds) == 1 else Joined([feed.catch_up() for feed in feeds], ignored)

    def may_hide(self, reader: UserId) -> bool:
        return self._feeds[reader % len(self._feeds)].is_filtered(reader)

    async def bodies(self, entries: Sequence[Entry]) -> list[bytes | None]:
        held, counters = self._posts.bodies, current_context().counters
        counters["post_cache_lookups"] += len(entries)
        try:
            found: list[bytes | None] = [held[post_id] for post_id, _ in entries]
        except KeyError:
            return await self._fetch_bodies(entries)
        counters["post_cache_hits"] += len(entries)
        return found

    async def _fetch_bodies(self, entries: Sequence[Entry]) -> list[bytes | None]:
        held = self._posts.bodies
        found = {post_id: held.get(post_id) for post_id, _ in entries}
        missing: dict[int, list[PostId]] = {}
        for post_id, author in entries:
            if found[post_id] is None:
                missing.setdefault(author % len(self._shards), []).append(post_id)
        count("post_cache_hits", len(entries) - sum(map(len, missing.values())))

        def keep(post_ids: list[PostId], bodies: list[bytes | None]) -> None:
            found.update(zip(post_ids, bodies, strict=True))
            if self._settings.post_cache_bytes:
                for post_id, body in zip(post_ids, bodies, strict=True):
                    self._posts.put(post_id, body or b"")

        calls = []
        for shard, post_ids in missing.items():
            redis, keys = self._shards[shard]
            calls.append(redis.call((b"HMGET", keys.posts, *post_ids), partial(keep, post_ids)))
        await Joined(calls, ignored)
        return [found[post_id] for post_id, _ in entries]

    async def newest(
        self, sources: Sequence[UserId], page: Page, floor: PostId
    ) -> tuple[list[Entry], Sequence[UserId]]:
        timelines = self._timelines
        if timelines is None:
            return [], sources
        count("timeline_cache_lookups", len(sources))
        if (found := timelines.newest(sources, page, floor)) is not None:
            count("timeline_cache_hits", len(sources) - len(found[1]))
            return found
        known, others = timelines.split(sources)
        count("timeline_cache_hits", len(known))
        if missing := timelines.admit(others):
            await self._fetch_timelines(timelines, missing)
            # The admission, or a delete meanwhile, may have made an author unknown again.
            known, others = timelines.split(sources)
        entries, too_short = (known and timelines.newest(known, page, floor)) or ([], [])
        return entries, others + too_short

    async def _fetch_timelines(self, timelines: "TimelineCache", authors: list[UserId]) -> None:
        """Reads share what is in flight, or a cold process under load would fetch each timeline many times."""
        fetching = self._fetching

        def keep(share: list[UserId], packed: bytes) -> int:
            timelines.fill(share, entries := unpack_entries(packed))
            return len(entries)

        def forget(share: list[UserId], _: object) -> None:
            for author in share:
                del fetching[author]

        shared = {fetching[author] for author in authors if author in fetching}
        shares: dict[int, list[UserId]] = {}
        for author in authors:
            if author not in fetching:
                shares.setdefault(author % len(self._shards), []).append(author)
        own = []
        for shard, share in shares.items():
            redis, keys = self._shards[shard]
            command = timelines_command(keys, share, Page(END_OF_TIME, timelines.depth), 0)
            own.append(call := redis.call(command, partial(keep, share)))
            fetching.update(dict.fromkeys(share, call))
            call.add_done_callback(partial(forget, share))
        count("entries_read", await Joined(own, sum))
        await Joined(list(shared), ignored)
