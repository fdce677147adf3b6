"""The reader's side of the follow graph.

A reader's sources are one string of little-endian ids in no order, so that reading them costs one copy. The ids have
4 bytes each until one needs 8. Then all have 8, and one more byte at the end says so.
"""

from array import array
from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING

from fanbench_impls.clients.redis import RedisClient, ignored
from fanbench_impls.feed.ports import Job, Relation, UserId
from fanbench_impls.feed.stores.jobs import encode_job
from fanbench_impls.feed.stores.redis import schema
from fanbench_impls.feed.stores.redis.schema import FILTER_BITS, Keys

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def pack_sources(authors: "NDArray[np.int32]") -> bytes:
    return authors.astype("<u4").tobytes()


def unpack_sources(packed: bytes | None) -> Sequence[UserId]:
    if packed and len(packed) & 1:
        return array("Q", packed[:-1])
    return array("I", packed or b"")


class RedisRelations:
    def __init__(self, redis: RedisClient, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys

    def change(self, reader: UserId, author: UserId, relation: Relation, on: bool, job: Job | None) -> Awaitable[None]:
        keys = self._keys
        touched = (keys.jobs, keys.backlog, keys.sources % reader, keys.hidden % reader, keys.filtered, keys.changes)
        # An id below 0 names a list of a strategy's own, and no reader with an inbox.
        filter_bit = reader % FILTER_BITS if reader > 0 else b""
        arguments = (author, author.to_bytes(8, "little"), relation.value, int(on), encode_job(job), filter_bit)
        return self._redis.call(schema.CHANGE_RELATION(touched, *arguments), ignored)

    def follows(self, reader: UserId, author: UserId) -> Awaitable[bool]:
        keys = (self._keys.sources % reader, self._keys.hidden % reader)
        return self._redis.call(schema.FOLLOWS(keys, author, author.to_bytes(8, "little")), bool)

    def sources(self, reader: UserId) -> Awaitable[Sequence[UserId]]:
        return self._redis.call((b"GET", self._keys.sources % reader), unpack_sources)

    def are_sources(self, reader: UserId, authors: Sequence[UserId]) -> Awaitable[Sequence[int]]:
        def among(packed: bytes | None) -> list[bool]:
            return list(map(set(authors).intersection(unpack_sources(packed)).__contains__, authors))

        return self._redis.call((b"GET", self._keys.sources % reader), among)
