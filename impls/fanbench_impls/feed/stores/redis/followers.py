"""The author's side of the follow graph."""

import sys
from array import array
from collections.abc import Awaitable

from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import Groups, Refill, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import CHUNK_HEADER, CHUNK_NAME, Keys


def _number(reply: bytes | None) -> int:
    return int(reply or 0)


def _scanned(chunk: bytes | None) -> tuple[int, list[UserId]]:
    if chunk is None:
        return 0, []
    following, width = CHUNK_HEADER.unpack_from(chunk)
    ids = array("I" if width == 4 else "Q", chunk[CHUNK_HEADER.size :])
    if sys.byteorder == "little":
        ids.byteswap()
    return following, ids.tolist()


def _groups(reply: list[bytes]) -> Groups:
    fields = dict(zip(reply[::2], map(int, reply[1::2]), strict=True))
    return Groups({int(name): size for name, size in fields.items() if name.isdigit()}, fields.get(b"current", 0))


class RedisFollowers:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys

    def count(self, author: UserId) -> Awaitable[int]:
        return self._redis.call((b"HGET", self._keys.groups % author, b"total"), _number)

    def groups(self, author: UserId) -> Awaitable[Groups]:
        return self._redis.call((b"HGETALL", self._keys.groups % author), _groups)

    def add(self, author: UserId, follower: UserId, group: int, capacity: int | None) -> Awaitable[bool]:
        command = schema.ADD_FOLLOWER(self._keys_of(author), follower.to_bytes(8), group, capacity or b"")
        return self._redis.call(command, bool)

    def remove(self, author: UserId, follower: UserId, group: int | None) -> Awaitable[None]:
        command = schema.REMOVE_FOLLOWER(self._keys_of(author), follower.to_bytes(8), b"" if group is None else group)
        return self._redis.call(command, ignored)

    def move(self, refill: Refill, source: int, target: int, capacity: int) -> Awaitable[None]:
        touched = (self._keys.jobs, self._keys.backlog, *self._keys_of(refill.author))
        readers = [reader.to_bytes(8) for reader in refill.readers]
        command = schema.MOVE_FOLLOWERS(touched, source, target, capacity, encode_job(refill), *readers)
        return self._redis.call(command, ignored)

    def scan(self, author: UserId, group: int, cursor: int, about: int) -> Awaitable[tuple[int, list[UserId]]]:
        """Returns one chunk. A chunk is split but never removed, so a cursor always names one."""
        return self._redis.call((b"HGET", self._keys.chunks % author, CHUNK_NAME.pack(group, cursor)), _scanned)

    def _keys_of(self, author: UserId) -> tuple[bytes, bytes, bytes]:
        keys = self._keys
        return keys.groups % author, keys.chunks % author, keys.chunk_names % author
