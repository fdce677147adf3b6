"""The authors who are pulled, and the versions of their timelines."""

from collections.abc import Awaitable, Sequence
from typing import Any

from fanbench_impls.clients.redis import RedisClient
from fanbench_impls.feed.ports import UserId
from fanbench_impls.feed.stores.redis.relations import unpack_sources
from fanbench_impls.feed.stores.redis.schema import Keys

Mirror = dict[UserId, tuple[UserId, int]]
"""Every celebrity, with the pair of author and version."""


def mirrored(mirror: Mirror, sources: Sequence[UserId]) -> list[tuple[UserId, int]]:
    return list(filter(None, map(mirror.get, sources))) if mirror else []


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
                self._mirror[author] = (author, version)
                self._newest = max(self._newest, version)


class RedisCelebrities:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._mirror: Mirror = {}
        self._versions = Versions(redis, keys, self._mirror)

    def includes(self, author: UserId) -> Awaitable[bool]:
        return self._redis.call((b"SISMEMBER", self._keys.celebrities, author), bool)

    def among_sources(self, reader: UserId) -> Awaitable[list[tuple[UserId, int]]]:
        # Replies come in order, so the mirror is up to date by the time it is read.
        self._versions.refresh()
        return self._redis.call((b"GET", self._keys.sources % reader), self._mirrored)

    def _mirrored(self, packed: bytes | None) -> list[tuple[UserId, int]]:
        return mirrored(self._mirror, unpack_sources(packed))
