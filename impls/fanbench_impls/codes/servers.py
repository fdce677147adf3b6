"""The servers of one deployment, each narrowed to its namespace. Only the libraries that are needed get imported."""

from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fanbench.systems.codes.api.settings import CodeSettings
from fanbench_impls.codes.cache.clients import cache_client
from fanbench_impls.codes.cache.memory import MemoryShelf
from fanbench_impls.codes.cache.redis import KEYS_BEGIN, SCRIPTS, RedisShelf
from fanbench_impls.codes.entry import Entry
from fanbench_impls.serving.errors import SILENCE_S
from fanbench_impls.serving.housekeeping import Housekeeping, MemoryHousekeeping
from fanbench_impls.serving.redis_client import RedisClient, Script
from fanbench_impls.serving.redis_space import (
    BULK_TIMEOUT_S,
    RedisHousekeeping,
    check_version,
    keys_under,
    prefix_of,
    remove_under,
    send_all,
)

if TYPE_CHECKING:
    from fanbench_impls.serving.bucket import Bucket
    from fanbench_impls.serving.postgres import Database


class Servers(AsyncExitStack):
    """With no URLs, the cache and the housekeeping are in this process."""

    def __init__(self, urls: Mapping[str, str], namespace: str, settings: CodeSettings) -> None:
        super().__init__()
        self._urls = urls
        self._namespace = namespace
        self._settings = settings
        self._prefix = prefix_of(namespace)
        self.data_prefix = self._prefix + b"data:"
        """Redis keys under this count as stored; the cache's do not."""
        self.in_process: dict[str, Any] = {}
        """Where a memory store keeps itself."""

    @cached_property
    def database(self) -> "Database":
        from fanbench_impls.serving.postgres import Database

        database = Database(self._urls["postgres"], self._namespace)
        self.push_async_callback(database.close)
        return database

    @cached_property
    def bucket(self) -> "Bucket":
        from fanbench_impls.serving.bucket import Bucket

        return Bucket(self._urls["s3"], self._namespace)

    def redis(self, scripts: Iterable[Script] = (), timeout_s: float = SILENCE_S) -> RedisClient:
        redis = RedisClient(self._urls["redis"], list(scripts), timeout_s)
        self.callback(redis.close)
        return redis

    @cached_property
    def shelf(self) -> RedisShelf | MemoryShelf | None:
        settings = self._settings
        if not settings.cache:
            return None
        if not self._urls:
            return MemoryShelf(settings.cache_size)
        client = cache_client(settings.cache_client, self._urls["redis"], SCRIPTS)
        self.push_async_callback(client.close)
        return RedisShelf(client, self._prefix, settings.cache_size)

    @cached_property
    def housekeeping(self) -> Housekeeping:
        if "postgres" in self._urls:
            from fanbench_impls.serving.postgres import PostgresHousekeeping

            return PostgresHousekeeping(self.database)
        return RedisHousekeeping(self.redis(), self._prefix) if self._urls else MemoryHousekeeping()

    async def connect(self, db_connections: int) -> None:
        if "postgres" in self._urls:
            await self.database.open(db_connections)

    async def warm(self, entries: Iterable[tuple[str, Entry]]) -> None:
        """The least recently read first."""
        if isinstance(self.shelf, RedisShelf):
            await send_all(self.redis(SCRIPTS, BULK_TIMEOUT_S), self.shelf.warming(entries))
        elif self.shelf is not None:
            await self.shelf.warm(entries)

    async def drop_cache(self) -> None:
        await remove_under(self.redis(timeout_s=BULK_TIMEOUT_S), self._prefix + KEYS_BEGIN)

    async def stored_bytes(self) -> int:
        stored = 0
        if "postgres" in self._urls:
            stored += await self.database.stored_bytes()
        if "s3" in self._urls:
            stored += await self.bucket.stored_bytes()
        if "redis" in self._urls:
            await check_version(redis := self.redis(timeout_s=BULK_TIMEOUT_S))
            async for keys in keys_under(redis, self.data_prefix):
                sizes = [redis.send((b"MEMORY", b"USAGE", key), lambda size: size or 0) for key in keys]
                stored += sum([await size for size in sizes])
        return stored

    async def remove(self) -> None:
        # A server that is down must not keep the others from being cleaned.
        async with AsyncExitStack() as steps:
            if "postgres" in self._urls:
                steps.push_async_callback(self.database.remove)
            if "s3" in self._urls:
                steps.push_async_callback(self.bucket.remove)
            if "redis" in self._urls:
                steps.push_async_callback(remove_under, self.redis(timeout_s=BULK_TIMEOUT_S), self._prefix)
