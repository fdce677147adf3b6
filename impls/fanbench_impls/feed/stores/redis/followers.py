"""The author's side of the follow graph."""

from collections.abc import Awaitable
from typing import Any

from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import Groups, Refill, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import Keys


def _number(reply: bytes | None) -> int:
    return int(reply or 0)


def _users(reply: list[bytes]) -> list[UserId]:
    return list(map(int, reply))


def _scanned(reply: list[Any]) -> tuple[int, list[UserId]]:
    return int(reply[0]), _users(reply[1])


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
        keys = self._keys
        touched = (
            keys.groups % author,
            keys.group_of % author,
            keys.group % (author, 0),
            keys.group % (author, group),
        )
        return self._redis.call(schema.ADD_FOLLOWER(touched, follower, group, capacity or b""), bool)

    async def remove(self, author: UserId, follower: UserId, group: int | None) -> None:
        keys, remembered = self._keys, group is None
        while True:
            if group is None:
                group = await self._redis.call((b"HGET", keys.group_of % author, follower), _number)
            touched = (keys.groups % author, keys.group_of % author, keys.group % (author, group))
            if await self._redis.call(schema.REMOVE_FOLLOWER(touched, follower, group, int(remembered)), bool):
                return
            group = None

    def move(self, refill: Refill, source: int, target: int, capacity: int) -> Awaitable[None]:
        keys, author = self._keys, refill.author
        touched = (keys.jobs, keys.backlog, keys.groups % author, keys.group_of % author)
        members = (keys.group % (author, source), keys.group % (author, target))
        command = schema.MOVE_FOLLOWERS(
            touched + members, source, target, capacity, encode_job(refill), *refill.readers
        )
        return self._redis.call(command, ignored)

    def scan(self, author: UserId, group: int, cursor: int, about: int) -> Awaitable[tuple[int, list[UserId]]]:
        return self._redis.call((b"SSCAN", self._keys.group % (author, group), cursor, b"COUNT", about), _scanned)
