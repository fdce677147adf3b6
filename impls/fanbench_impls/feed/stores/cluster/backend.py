"""Opens, loads and removes one namespace, shard by shard."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, cast

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.redis import Batches, RedisClient, ignored, unchanged
from fanbench_impls.clients.redis_cluster import Cluster
from fanbench_impls.clients.redis_shards import FixedShards
from fanbench_impls.feed.ports import Job, Store
from fanbench_impls.feed.stores.cluster.jobs import ShardedJobs, ShardedMetadata
from fanbench_impls.feed.stores.cluster.routing import (
    Shard,
    ShardedCelebrities,
    ShardedFollowers,
    ShardedInboxes,
    ShardedPages,
    ShardedPosts,
    ShardedRelations,
)
from fanbench_impls.feed.stores.redis.backend import RedisBackend, store_on
from fanbench_impls.feed.stores.redis.cache import cache_over
from fanbench_impls.feed.stores.redis.jobs import RedisJobs
from fanbench_impls.feed.stores.redis.schema import SCRIPTS, Keys

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding

# The first tag of every cluster. Its shard says which the others are.
_HOME = "0"


class ClusterBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        """The URLs are those of a cluster, or of separate servers in the order of their shards."""
        self._cluster = Cluster(urls["redis-cluster"]) if "redis-cluster" in urls else FixedShards(list(urls.values()))
        self._namespace = namespace
        self._settings = settings

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        shards, batches = [], Batches()
        for tag in await self._tags():
            url, relocate = self._cluster.master_of(tag), partial(self._cluster.relocate, tag)
            redis = stack.enter_context(closing(RedisClient(url, SCRIPTS, batches=batches, relocate=relocate)))
            blocking = stack.enter_context(closing(RedisClient(url, relocate=relocate)))
            keys = Keys(self._namespace, tag)
            shards.append(Shard(redis, keys, store_on(redis, blocking, keys, self._settings)))
        return Store(
            ShardedPosts(shards),
            ShardedRelations(shards),
            ShardedFollowers(shards),
            ShardedInboxes(shards),
            ShardedCelebrities(shards),
            ShardedPages(shards),
            ShardedJobs([cast(RedisJobs[Job], shard.store.jobs) for shard in shards]),
            ShardedMetadata([shard.store.metadata for shard in shards]),
            cache=cache_over([shard[:2] for shard in shards], self._settings) if serves_reads else None,
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        shards = await self._shards(record=True)
        for number, shard in enumerate(shards):
            await shard.prepare(seeding, number, len(shards))

    async def amend(self, before: "Seeding", after: "Seeding") -> None:
        shards = await self._shards()
        for number, shard in enumerate(shards):
            await shard.amend(before, after, number, len(shards))

    async def drop_pages(self) -> None:
        for shard in await self._shards():
            await shard.drop_pages()

    async def stored_bytes(self) -> int:
        return sum([await shard.stored_bytes() for shard in await self._shards()])

    async def clean(self) -> None:
        for shard in await self._shards():
            await shard.clean()

    async def _shards(self, record: bool = False) -> list[RedisBackend]:
        return [
            RedisBackend({"redis": self._cluster.master_of(tag)}, self._namespace, self._settings, tag)
            for tag in await self._tags(record)
        ]

    async def _tags(self, record: bool = False) -> list[str]:
        """The tags are recorded with the namespace, so that users stay in their shards when slots move."""
        await self._cluster.discover()
        key, today = Keys(self._namespace, _HOME).prefix + b"shards", self._cluster.tags()
        with closing(RedisClient(self._cluster.master_of(_HOME))) as redis:
            if record:
                await redis.send((b"SET", key, " ".join(today), b"NX"), ignored)
            stored = await redis.send((b"GET", key), unchanged)
        return stored.decode().split() if stored else today
