"""The Redis clients that a cache can use.

Each sends commands in order on one connection, many at a time, and none twice.
"""

from collections.abc import Awaitable, Sequence
from typing import Any, Protocol

from fanbench_impls.serving.redis_client import Command, RedisClient, Script, unchanged

# The store has to answer in what is left of a request's time.
TIMEOUT_S = 2.0


class CacheClient(Protocol):
    def call(self, command: Command) -> Awaitable[Any]:
        """GET, SET, DEL or EVALSHA. Raises StoreUnavailable."""

    async def close(self) -> None: ...


class _Hiredis:
    def __init__(self, url: str, scripts: Sequence[Script]) -> None:
        self._redis = RedisClient(url, scripts, TIMEOUT_S)

    def call(self, command: Command) -> Awaitable[Any]:
        return self._redis.call(command, unchanged)

    async def close(self) -> None:
        self._redis.close()


def cache_client(name: str, url: str, scripts: Sequence[Script]) -> CacheClient:
    """Only the chosen library is imported, so that no other adds to the process's memory."""
    if name == "redis-py":
        from fanbench_impls.codes.cache.redis_py import RedisPy

        return RedisPy(url, scripts)
    if name == "asyncio-redis":
        from fanbench_impls.codes.cache.asyncio_redis import AsyncioRedis

        return AsyncioRedis(url, scripts)
    return _Hiredis(url, scripts)
