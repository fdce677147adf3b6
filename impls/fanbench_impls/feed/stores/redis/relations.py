"""The reader's side of the follow graph."""

from collections.abc import Awaitable, Sequence

from fanbench_impls.clients.redis import RedisClient, ignored, unchanged
from fanbench_impls.feed.ports import Job, Relation, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import Keys


def _users(reply: list[bytes]) -> list[UserId]:
    return list(map(int, reply))


class RedisRelations:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys

    def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> Awaitable[None]:
        keys = self._keys
        touched = (keys.jobs, keys.backlog, keys.sources % reader, keys.hidden % reader)
        return self._redis.call(
            schema.CHANGE_RELATION(touched, author, relation.value, int(on), encode_job(job)), ignored
        )

    def follows(self, reader: UserId, author: UserId) -> Awaitable[bool]:
        keys = (self._keys.sources % reader, self._keys.hidden % reader)
        return self._redis.call(schema.FOLLOWS(keys, author), bool)

    def sources(self, reader: UserId) -> Awaitable[list[UserId]]:
        return self._redis.call((b"SMEMBERS", self._keys.sources % reader), _users)

    def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Awaitable[Sequence[int]]:
        return self._redis.call((b"SMISMEMBER", self._keys.sources % reader, *authors), unchanged)
