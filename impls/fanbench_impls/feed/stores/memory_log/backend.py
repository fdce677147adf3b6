"""Opens, loads and removes one namespace."""

from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack, closing
from typing import TYPE_CHECKING, cast

from fanbench.core.errors import InputError
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients import BULK_TIMEOUT_S
from fanbench_impls.clients.redis import RedisClient, ignored, unchanged
from fanbench_impls.clients.redis_namespace import check_version, remove_under, used_memory
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.memory_log import adapters
from fanbench_impls.feed.stores.memory_log.parts import SavedPosts
from fanbench_impls.feed.stores.memory_log.posts import POST_OVERHEAD_BYTES
from fanbench_impls.feed.stores.memory_log.records import Batch, DropPages, encode_batch
from fanbench_impls.feed.stores.memory_log.replica import Replica
from fanbench_impls.feed.stores.memory_log.schema import APPEND, REPLICA, SCRIPTS, Keys
from fanbench_impls.feed.stores.memory_log.snapshots import encode_part, new_name

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding


class MemoryLogBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._url = urls["redis"]
        self._keys = Keys(namespace)
        self._settings = settings

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        redis = stack.enter_context(closing(RedisClient(self._url, SCRIPTS)))
        blocking = stack.enter_context(closing(RedisClient(self._url)))
        replica = Replica(redis, blocking, self._keys, self._settings)
        stack.push_async_callback(replica.close)
        await replica.open()
        state, posts = replica.state, adapters.LoggedPosts(replica, self._settings.post_memory_bytes)
        return Store(
            posts,
            adapters.LoggedRelations(replica),
            state.followers,
            state.inboxes,
            adapters.LocalCelebrities(replica),
            state.pages,
            adapters.ReplicatedJobs(replica),
            adapters.ReplicaMetadata(redis, self._keys.prefix, replica),
            cache=posts,
            replica=replica,
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        keys = self._keys
        with self._connect() as redis:
            await check_version(redis)
            if seeding is not None:
                from fanbench_impls.feed.stores.memory_log.bulk import seed_parts

                await redis.send((b"DEL", keys.head, keys.log, keys.settled, keys.replicas, keys.snapshot), ignored)
                await self._add_to_snapshot(redis, seed_parts(seeding))

    async def amend(self, before: "Seeding", after: "Seeding") -> None:
        from fanbench_impls.feed.stores.memory_log.bulk import follow_parts

        with self._connect() as redis:
            is_lifted = before.celebrities() != after.celebrities()
            await self._add_to_snapshot(redis, follow_parts(after, with_passive=is_lifted))

    async def drop_pages(self) -> None:
        batch = encode_batch(Batch(b"", 0, [("", DropPages())]))
        with self._connect() as redis:
            await redis.send(APPEND([self._keys.head, self._keys.log], batch), ignored)

    async def stored_bytes(self) -> int:
        """Counts the snapshot and the log, and what each replica says that it holds."""
        with self._connect() as redis:
            replicas = await redis.send((b"HVALS", self._keys.replicas), unchanged)
            return await used_memory(redis) + sum(int(REPLICA.unpack(each)[-1]) for each in replicas)

    async def clean(self) -> None:
        with self._connect() as redis:
            await remove_under(redis, self._keys.prefix)

    async def _add_to_snapshot(self, redis: RedisClient, parts: Iterable[object]) -> None:
        keys, room_bytes = self._keys, self._settings.post_memory_bytes
        for part in parts:
            if isinstance(part, SavedPosts):
                room_bytes -= sum(POST_OVERHEAD_BYTES + len(body) for body in cast("list[bytes]", part.bodies))
                if room_bytes < 0:
                    reason = adapters.too_many_posts(self._settings.post_memory_bytes)
                    raise InputError(f"memory-log cannot hold the dataset: {reason}")
            await redis.send((b"RPUSH", keys.snapshot, encode_part(part)), ignored)
        length = await redis.send((b"LLEN", keys.snapshot), int)
        await redis.send((b"HSET", keys.head, b"epoch", new_name(), b"parts", length), ignored)

    def _connect(self) -> closing[RedisClient]:
        return closing(RedisClient(self._url, [APPEND], BULK_TIMEOUT_S))
