"""The authors who are pulled, and the versions of their timelines."""

from collections.abc import Awaitable, Sequence
from typing import Any

from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.feed.ports import UserId
from fanbench_impls.feed.stores.redis.relations import unpack_sources
from fanbench_impls.feed.stores.redis.schema import Keys


class Mirror:
    """Every celebrity's version."""

    def __init__(self) -> None:
        self._pairs: dict[UserId, tuple[UserId, int]] = {}
        # A set goes through a reader's follows in about half the time that the dict would take.
        self._authors: set[UserId] = set()

    def put(self, author: UserId, version: int) -> None:
        self._pairs[author] = (author, version)
        self._authors.add(author)

    def among(self, sources: Sequence[UserId]) -> list[tuple[UserId, int]]:
        return list(map(self._pairs.__getitem__, self._authors.intersection(sources))) if self._authors else []


class Versions:
    """Mirrors celebrities' versions, and asks only for what changed, once for all the reads that are sent together."""

    _asking: Awaitable[None]

    def __init__(self, redis: RedisClient, keys: Keys, mirror: Mirror) -> None:
        self._redis = redis
        self._key = keys.versions
        self._mirror = mirror
        self._newest = -1
        self._asked_in_write = -1

    def refresh(self) -> Awaitable[None]:
        if self._asked_in_write != self._redis.write_number:
            self._asked_in_write = self._redis.write_number
            changes = (b"ZRANGEBYSCORE", self._key, b"(%d" % self._newest, b"+inf", b"WITHSCORES")
            self._asking = self._redis.call(changes, self._update)
        return self._asking

    def _update(self, changes: list[Any]) -> None:
        if changes:
            for author, version in zip(map(int, changes[::2]), map(int, changes[1::2]), strict=True):
                self._mirror.put(author, version)
                self._newest = max(self._newest, version)


class RedisCelebrities:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._mirror = Mirror()
        self._versions = Versions(redis, keys, self._mirror)

    def includes(self, author: UserId) -> Awaitable[bool]:
        return self._redis.call((b"SISMEMBER", self._keys.celebrities, author), bool)

    def among_sources(self, reader: UserId) -> Awaitable[list[tuple[UserId, int]]]:
        # Replies come in order, so the mirror is up to date by the time it is read.
        self._versions.refresh()
        return self._redis.call((b"GET", self._keys.sources % reader), self._mirrored)

    def _mirrored(self, packed: bytes | None) -> list[tuple[UserId, int]]:
        return self._mirror.among(unpack_sources(packed))
