"""Opens, loads and removes one keyspace, and its keys in Redis."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.cassandra import Keyspace
from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.clients.redis_namespace import RedisMetadata
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.cassandra import cql
from fanbench_impls.feed.stores.cassandra.content import CassandraCelebrities, CassandraPosts, CassandraRelations
from fanbench_impls.feed.stores.cassandra.followers import CassandraFollowers
from fanbench_impls.feed.stores.cassandra.inboxes import CassandraInboxes
from fanbench_impls.feed.stores.cassandra.outbox import Move, Outbox, Publish, Relate, Write
from fanbench_impls.feed.stores.jobs import claim_of
from fanbench_impls.feed.stores.redis.backend import RedisBackend
from fanbench_impls.feed.stores.redis.jobs import RedisJobs
from fanbench_impls.feed.stores.redis.pages import RedisPages

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class _Metadata(RedisMetadata):
    def __init__(self, redis: RedisClient, prefix: bytes, keyspace: Keyspace) -> None:
        super().__init__(redis, prefix)
        self._keyspace = keyspace

    async def ping(self) -> None:
        await super().ping()
        await self._keyspace.send(self._keyspace.bound(cql.CELEBRITY, 0))


class CassandraBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._urls = urls
        self._namespace = namespace
        self._settings = settings

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        keyspace = await stack.enter_async_context(self._keyspace())
        await keyspace.prepare(cql.QUERIES)
        beside = self._redis()
        redis, blocking = beside.clients(stack)
        keys, lease_s = beside.keys, self._settings.job_lease_s

        async def apply(write: Write) -> int:
            match write:
                case Publish((_, author)):
                    await posts.apply(write)
                    return await followers.count(author)
                case Move(refill):
                    await followers.apply(write)
                    return len(refill.readers)
                case Relate():
                    await relations.apply(write)
            return 1

        outbox = Outbox(
            keyspace, apply, RedisJobs(redis, blocking, keys, lease_s, claim_of), redis, keys.prefix, lease_s
        )
        posts, relations = CassandraPosts(keyspace, outbox), CassandraRelations(keyspace, outbox)
        followers = CassandraFollowers(keyspace, outbox)
        return Store(
            posts,
            relations,
            followers,
            CassandraInboxes(keyspace, self._settings),
            CassandraCelebrities(keyspace),
            RedisPages(redis, keys),
            outbox,
            _Metadata(redis, keys.prefix, keyspace),
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        await self._redis().prepare(None)
        async with self._keyspace() as keyspace:
            await keyspace.create(cql.TABLES)
            if seeding is not None:
                from fanbench_impls.feed.stores.cassandra.bulk import seed_statements

                await keyspace.prepare(cql.QUERIES)
                await keyspace.load(seed_statements(keyspace, seeding))

    async def drop_pages(self) -> None:
        await self._redis().drop_pages()

    async def stored_bytes(self) -> None:
        """A trial's data is mostly in memtables and the commit log, whose size says nothing of its size at rest."""
        if "redis" in self._urls:
            await self._redis().stored_bytes()
        if "cassandra" in self._urls:
            async with self._keyspace():
                pass

    async def clean(self) -> None:
        try:
            async with self._keyspace() as keyspace:
                await keyspace.remove()
        finally:
            await self._redis().clean()

    def _keyspace(self) -> Keyspace:
        return Keyspace(self._urls["cassandra"], self._namespace)

    def _redis(self) -> RedisBackend:
        return RedisBackend(self._urls, self._namespace, self._settings)
