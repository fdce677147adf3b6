"""Cached pages."""

from collections.abc import Awaitable

from fanbench_impls.clients.redis import RedisClient, ignored, unchanged
from fanbench_impls.feed.ports import UserId
from fanbench_impls.feed.stores.redis.schema import Keys


class RedisPages:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._page = keys.page

    def get(self, reader: UserId) -> Awaitable[bytes | None]:
        return self._redis.call((b"GET", self._page % reader), unchanged)

    def put(self, reader: UserId, page: bytes, reclaim_after_ms: int) -> Awaitable[None]:
        return self._redis.call((b"SET", self._page % reader, page, b"PX", reclaim_after_ms), ignored)

    def drop(self, reader: UserId) -> Awaitable[None]:
        return self._redis.call((b"DEL", self._page % reader), ignored)
