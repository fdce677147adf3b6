"""Opens, loads and removes one namespace."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients import BULK_TIMEOUT_S
from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.clients.redis_namespace import (
    RedisMetadata,
    check_version,
    remove_under,
    send_all,
    used_memory,
)
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.jobs import claim_of
from fanbench_impls.feed.stores.redis.cache import cache_over
from fanbench_impls.feed.stores.redis.celebrities import RedisCelebrities
from fanbench_impls.feed.stores.redis.followers import RedisFollowers
from fanbench_impls.feed.stores.redis.inboxes import RedisInboxes
from fanbench_impls.feed.stores.redis.jobs import RedisJobs, create_queue
from fanbench_impls.feed.stores.redis.pages import RedisPages
from fanbench_impls.feed.stores.redis.posts import RedisPosts
from fanbench_impls.feed.stores.redis.relations import RedisRelations
from fanbench_impls.feed.stores.redis.schema import SCRIPTS, Keys

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


def store_on(redis: RedisClient, blocking: RedisClient, keys: Keys, settings: Settings) -> Store:
    return Store(
        RedisPosts(redis, keys),
        RedisRelations(redis, keys),
        RedisFollowers(redis, keys),
        RedisInboxes(redis, keys, settings),
        RedisCelebrities(redis, keys),
        RedisPages(redis, keys),
        RedisJobs(redis, blocking, keys, settings.job_lease_s, claim_of),
        RedisMetadata(redis, keys.prefix),
    )


class RedisBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings, tag: str = "") -> None:
        self._url = urls["redis"]
        self.keys = Keys(namespace, tag)
        self._settings = settings

    def clients(self, stack: AsyncExitStack) -> tuple[RedisClient, RedisClient]:
        """Opens one client for commands, and one for blocking reads."""
        return (
            stack.enter_context(closing(RedisClient(self._url, SCRIPTS))),
            stack.enter_context(closing(RedisClient(self._url))),
        )

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        redis, blocking = self.clients(stack)
        cache = cache_over([(redis, self.keys)], self._settings) if serves_reads else None
        return replace(store_on(redis, blocking, self.keys, self._settings), cache=cache)

    async def prepare(self, seeding: "Seeding | None", shard: int = 0, shards: int = 1) -> None:
        with self._connect() as redis:
            await check_version(redis)
            await create_queue(redis, self.keys)
            if seeding is not None:
                from fanbench_impls.feed.stores.redis.bulk import seed_commands

                await send_all(redis, seed_commands(seeding, self.keys, self._settings, shard, shards))

    async def amend(self, before: "Seeding", after: "Seeding", shard: int = 0, shards: int = 1) -> None:
        from fanbench_impls.feed.stores.redis.bulk import amending_commands

        with self._connect() as redis:
            await send_all(redis, amending_commands(before, after, self.keys, self._settings, shard, shards))

    async def drop_pages(self) -> None:
        with self._connect() as redis:
            await remove_under(redis, self.keys.page.removesuffix(b"%d"))

    async def stored_bytes(self) -> int:
        with self._connect() as redis:
            return await used_memory(redis)

    async def clean(self) -> None:
        with self._connect() as redis:
            await remove_under(redis, self.keys.prefix)

    def _connect(self) -> closing[RedisClient]:
        return closing(RedisClient(self._url, timeout_s=BULK_TIMEOUT_S))
